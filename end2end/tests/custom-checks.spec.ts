import type { Page } from "@playwright/test";
import {
  anomalyRows,
  button,
  expect,
  field,
  follow,
  link,
  MONITORS,
  notice,
  SETTINGS,
  test,
  visit,
} from "../fixtures/index.ts";
import { addLake, REVENUE, writeOrders } from "../fixtures/lake.ts";

const REPLAYED = { timeout: 90_000 };

const state = (page: Page) => page.locator("#custom-monitor > .meta .badge");

test("Check again says whether the bad day is repaired", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", REVENUE);
  const page = await signIn("editor", `${MONITORS}/revenue`);
  await expect(state(page)).toHaveText("OK", REPLAYED);
  await writeOrders(server, { lately: { DE: 0 } });
  await button(page, "Run now").click();
  await follow(anomalyRows(page).getByRole("link", { name: /Revenue is 960, .*, on \w+ \d+ \w+/ }));

  await button(page, "Check again").click();
  await expect(notice(page)).toContainText("The anomaly goes on.");
  await writeOrders(server);
  await button(page, "Check again").click();
  await expect(notice(page)).toContainText("The first bad window is repaired");
});

test("the backtest gives its age, can be redone, and says what saving does", async ({ api, server, signIn }) => {
  await addLake(api, server);
  const page = await signIn("editor", `${MONITORS}/new`);
  await field(page, "Table").fill("orders");
  await field(page, "Expression").fill("sum(total)");
  await field(page, "Time column (optional)").fill("placed_at");
  await field(page, "Window").selectOption("The last whole day");
  await field(page, "How often").selectOption("Once a day");
  await expect(page.getByTestId("check-now")).toHaveText(/finds 2,400 .* which is OK/, REPLAYED);
  await expect(page.getByText(/^Replayed .* as of past check times/)).toBeVisible();

  await writeOrders(server, { lately: { DE: 0 } });
  await button(page, "Replay again").click();
  await expect(page.getByTestId("check-now")).toHaveText(/finds 960 .* saving opens an anomaly/, REPLAYED);
});

test("a monitor whose warehouse is deleted is not checked, and keeps it in an edit", async ({
  api,
  server,
  signIn,
}) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", REVENUE);
  await api.call("POST", "/warehouses", { name: "Other", kind: "folder", path: await writeOrders(server) });
  await api.call("DELETE", "/warehouses/1");
  const page = await signIn("editor", `${MONITORS}/revenue`);
  await expect(state(page)).toHaveText("Paused");
  await button(page, "Run now").click();
  await expect(notice(page)).toContainText("Not checked. Its warehouse “Lake” was deleted.");

  await follow(link(page, "Edit"));
  await field(page, "Name").fill("Sales");
  await follow(button(page, "Save"));
  expect(await api.monitor("revenue")).toMatchObject({ name: "Sales", warehouse: "Lake" });
});

test("a monitor's form changes only what its user changed", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", REVENUE);
  const page = await signIn("editor", `${MONITORS}/revenue/edit`);
  await api.call("PATCH", "/monitors/revenue", { direction: "drops" });
  await field(page, "Also alert when there is no row, or NULL").check();
  await follow(button(page, "Save"));
  expect(await api.monitor("revenue")).toMatchObject({ direction: "drops", alert_on_no_data: true });
});

test("another address or time zone asks first", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", REVENUE);
  const page = await signIn("admin", `${MONITORS}/revenue`);
  for (const [path, label, value] of [
    ["warehouses/1", "Path", `${server.folder}/lake/../lake`],
    ["environments", "Time zone", "Asia/Tokyo"],
  ] as const) {
    await visit(page, `${SETTINGS}/${path}`);
    await page.getByLabel(label).first().fill(value);
    await follow(button(page, "Save").first());
    await expect(page.locator("#confirmation")).toContainText("these monitors start a new baseline: Revenue.");
    await follow(button(page, "Save anyway"));
    await expect(notice(page)).toContainText("Saved");
  }
});
