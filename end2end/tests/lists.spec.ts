import {
  ANOMALIES,
  anomalyRows,
  button,
  CONNECTIONS,
  expect,
  follow,
  leaveBy,
  link,
  MONITORS,
  notice,
  ready,
  reportDrop,
  sync,
  tableRow,
  test,
  visit,
  watchReloads,
} from "../fixtures/index.ts";

test("Previous page leads back through the pages", async ({ api, signIn }) => {
  await api.report(Array.from({ length: 65 }, (_, index) => sync(`c${String(index).padStart(2, "0")}`, [])));
  const page = await signIn("viewer", CONNECTIONS);
  const steps = [
    ["Next page", "c30"],
    ["Next page", "c60"],
    ["Previous page", "c30"],
    ["Previous page", "c00"],
  ] as const;
  for (const [control, first] of steps) {
    await follow(link(page, control));
    await expect(page.getByRole("rowheader").first()).toHaveText(first);
  }
  await expect(link(page, "Previous page")).toHaveCount(0);
});

test("a search ignores case beyond ASCII", async ({ api, signIn }) => {
  await api.report([sync("café", []), sync("École", []), sync("shop", [])]);
  const page = await signIn("viewer");
  for (const letter of ["É", "é"]) {
    for (const list of [CONNECTIONS, `${MONITORS}/failures`]) {
      await visit(page, `${list}?find=${letter}`);
      expect((await page.getByRole("rowheader").allInnerTexts()).sort(), list).toEqual(["café", "École"]);
    }
  }
});

test("a connection links to its anomalies", async ({ api, signIn }) => {
  await reportDrop(api, "P&L", "ledger");
  await reportDrop(api, "shop");
  const page = await signIn("viewer", `${CONNECTIONS}/P%26L`);
  await follow(link(page, "Its anomalies"));
  await expect(anomalyRows(page)).toHaveText([/ledger loaded/]);
});

test("streams after the 60th show their counts", async ({ api, signIn }) => {
  const streams = Array.from({ length: 61 }, (_, index) => ({ name: `s${100 + index}`, rows: 1000 + index }));
  await api.report(sync("shop", streams));
  const page = await signIn("viewer", `${CONNECTIONS}/shop`);
  await follow(link(page.getByRole("navigation", { name: "Pages of streams" }), "Next page"));
  await expect(tableRow(page, "s160")).toContainText("1,060");
});

test("a filter agrees with the list after Back", async ({ api, signIn }) => {
  await reportDrop(api);
  const page = await signIn("viewer");
  const monitor = page.getByRole("combobox", { name: "Monitor" });
  await leaveBy(page, () => monitor.selectOption("Failures"));
  await page.goBack();
  await ready(page);
  await expect(anomalyRows(page)).toHaveCount(1);
  await expect(monitor).toHaveValue("");
});

test("arrow keys step through a filter, and Enter applies it", async ({ api, signIn }) => {
  await reportDrop(api);
  const page = await signIn("viewer");
  const [time, reloaded] = [page.getByRole("combobox", { name: "Time" }), watchReloads(page)];
  await time.press("ArrowDown");
  await time.press("ArrowDown");
  await expect(button(page, "Filter")).toBeVisible();
  expect(reloaded()).toBe(false);
  await leaveBy(page, () => time.press("Enter"));
  expect(page.url()).toContain("since=7d");
});

test("a row's button leaves the other rows' ticks", async ({ api, signIn }) => {
  await reportDrop(api, "shop");
  await reportDrop(api, "crm");
  const page = await signIn("editor", ANOMALIES);
  await anomalyRows(page).last().getByRole("checkbox").check();
  await button(anomalyRows(page).first(), "Acknowledge").click();
  await expect(notice(page)).toContainText("Acknowledged");
  await expect(anomalyRows(page).getByRole("checkbox")).toBeChecked();
});
