import {
  anomalyRows,
  button,
  expect,
  follow,
  history,
  notice,
  railCount,
  reportDrop,
  sync,
  test,
  watchReloads,
} from "../fixtures/index.ts";

test("a bad sync and a teammate's review show without a reload", async ({ api, signIn }) => {
  await api.report(history("shop"));
  const page = await signIn("editor");
  const teammate = await signIn("viewer");
  const reloaded = watchReloads(page);
  const teammateReloaded = watchReloads(teammate);
  await expect(railCount(page)).toHaveText("0");

  await api.call("POST", "/syncs", sync("shop", [{ name: "orders", rows: 412 }]));
  for (const each of [page, teammate]) {
    await expect(railCount(each)).toHaveText("1");
    await expect(anomalyRows(each)).toContainText("orders loaded 412 rows");
  }
  expect(reloaded()).toBe(false);

  await follow(anomalyRows(page).getByRole("link", { name: "orders loaded 412 rows" }));
  const reloadedByReview = watchReloads(page);
  await button(page, "Acknowledge").click();
  await expect(railCount(page)).toHaveText("0");
  await expect(railCount(teammate)).toHaveText("0");
  await expect(anomalyRows(teammate)).toHaveCount(0);
  expect([reloadedByReview(), teammateReloaded()]).toEqual([false, false]);
});

test("a teammate's comment arrives without wiping the one being typed", async ({ api, signIn }) => {
  const { url } = await reportDrop(api);
  const page = await signIn("editor", url);
  const teammate = await signIn("operator", url);
  await page.getByLabel("Comment").fill("Half a thou");

  await teammate.getByLabel("Comment").fill("The export was cut short");
  await button(teammate, "Add comment").click();
  await expect(page.locator("#timeline")).toContainText("The export was cut short");
  await expect(page.getByLabel("Comment")).toHaveValue("Half a thou");
});

test("a review that a teammate got to first says so", async ({ api, signIn, browserErrors }) => {
  const { id } = await reportDrop(api);
  const page = await signIn("editor");
  // A ticked row is in use, so the list is left as it is.
  await anomalyRows(page).getByRole("checkbox").check();
  await api.call("POST", `/anomalies/${id}/review`, { action: "dismiss" });

  browserErrors.expectRefusal(409);
  await button(anomalyRows(page), "Acknowledge").click();
  await expect(notice(page)).toContainText("“Acknowledge” does not apply");
});
