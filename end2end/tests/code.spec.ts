import { button, expect, field, follow, MONITORS, notice, SETTINGS, test, visit } from "../fixtures/index.ts";
import { addLake, REVENUE, writeOrders } from "../fixtures/lake.ts";

test("what code manages says so, and is edited only once it is released", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/apply", { monitors: [REVENUE], holidays: { region: "US" } });
  const page = await signIn("editor", `${SETTINGS}/holidays`);
  await expect(page.getByText("The holidays are managed by code.")).toBeVisible();
  await expect(button(page, "Release")).toBeDisabled();

  await visit(page, MONITORS);
  await expect(page.getByTestId("monitor").filter({ hasText: "Managed by code" })).toContainText("Revenue");

  await visit(page, `${MONITORS}/revenue/edit`);
  await expect(field(page, "Name")).toBeDisabled();
  await follow(button(page, "Release"));
  await expect(notice(page)).toContainText("Released");
  await field(page, "Name").fill("Sales");
  await follow(button(page, "Save"));
  await expect(page.getByText("managed by code")).toHaveCount(0);
});

test("the form says which real anomaly an edit would miss", async ({ api, server, signIn }) => {
  await api.call("POST", "/warehouses", {
    name: "Lake",
    kind: "folder",
    path: await writeOrders(server, { lately: { DE: 0 } }),
  });
  await api.call("POST", "/monitors", { ...REVENUE, rule: "below", threshold: 2000 });
  await expect.poll(async () => (await api.anomalies()).length).toBe(1);
  await api.call("POST", `/anomalies/${(await api.anomalies())[0]?.id}/review`, { action: "acknowledge" });

  const page = await signIn("editor", `${MONITORS}/revenue/edit`);
  await expect(page.getByTestId("backtest-outcome")).toBeVisible();
  await expect(page.getByTestId("comparison")).toHaveCount(0);
  await page.locator("input[name=threshold]:visible").fill("100");
  await expect(page.getByTestId("comparison")).toHaveText(
    /^No anomalies in the last 30 days, down from 1; would now miss the one of \d+ \w+ that was acknowledged\.$/,
  );
});
