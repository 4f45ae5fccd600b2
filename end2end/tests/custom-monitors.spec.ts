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
  segment,
  test,
  title,
  watchReloads,
} from "../fixtures/index.ts";
import { addLake, REVENUE, writeOrders } from "../fixtures/lake.ts";

const LAST_DAY = "placed_at >= {{now}} - INTERVAL 24 HOURS AND placed_at < {{now}}";
const REPLAYED = { timeout: 90_000 };

const outcome = (page: Page) => page.getByTestId("backtest-outcome");
const state = (page: Page) => page.locator("#custom-monitor > .meta .badge");

test("from an empty environment to an anomaly and its top contributor", async ({ server, signIn }) => {
  test.slow();
  const page = await signIn("admin", `${MONITORS}/new`);
  await follow(link(page, "Add a warehouse"));
  await segment(page, "Kind", "Folder of files").check();
  await field(page, "Name").fill("Lake");
  await page.getByLabel("Path").fill(await writeOrders(server));
  await follow(button(page, "Save"));
  await follow(link(page, "New query"));
  await field(page, "SQL").fill(`SELECT sum(total) AS revenue FROM orders WHERE ${LAST_DAY}`);
  await field(page, "Name").fill("Revenue");
  await follow(button(page, "Save"));
  await button(page, "Run").click();
  await follow(page.getByRole("button", { name: /Monitor this/ }));

  const reloaded = watchReloads(page);
  await expect(field(page, "Column")).toHaveValue("revenue");
  await field(page, "How often").selectOption("Once a day");
  await expect(outcome(page)).toHaveText(/would not have alerted/, REPLAYED);
  await field(page, "Rule").selectOption("is below a number");
  await field(page, "Threshold").fill("5000");
  await expect(outcome(page)).toHaveText(/opened 1 anomaly/);
  await field(page, "Rule").selectOption("is outside its usual range");
  await expect(outcome(page)).toHaveText(/would not have alerted/);
  expect(reloaded()).toBe(false);

  await field(page, "Dimension (optional)").fill("country");
  await field(page, "Companion query").fill(`SELECT country, sum(total) FROM orders WHERE ${LAST_DAY} GROUP BY 1`);
  await follow(button(page, "Save"));
  await expect(title(page)).toHaveText("Revenue");
  await expect(state(page)).toHaveText("OK");
  await expect(page.getByTestId("trend")).toContainText(/stable/i);

  await writeOrders(server, { lately: { DE: 0 } });
  await button(page, "Run now").click();
  await expect(state(page)).toHaveText("Alerting");
  await expect(anomalyRows(page)).toContainText("country DE");
  await follow(anomalyRows(page).getByRole("link", { name: /Revenue is 960/ }));
  await expect(page.getByTestId("contributor").first()).toHaveText(/DE.*−1,440/);
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with JavaScript" : "without JavaScript", () => {
    test.use({ javaScriptEnabled });

    test("an error sits by its field and keeps what was typed", async ({ api, server, signIn, browserErrors }) => {
      await addLake(api, server);
      const page = await signIn("editor", `${MONITORS}/new`);
      const typed = {
        Name: 'P&L < "plan"',
        Table: "orders",
        Expression: "total",
        "Filter (optional)": "country <> '</b>'",
        Threshold: "plenty",
        "Dimensions (optional)": "country\nupper(country)",
      };
      await field(page, "Rule").selectOption("is above a number");
      for (const [label, text] of Object.entries(typed)) await field(page, label).fill(text);

      for (const [label, cause, corrected] of [
        ["Threshold", /number/, "10"],
        ["Expression", /aggregate/, "sum(total)"],
      ] as const) {
        browserErrors.expectRefusal(422);
        await follow(button(page, "Save"));
        await expect(field(page, label)).toHaveAccessibleDescription(cause);
        for (const [each, text] of Object.entries(typed)) await expect(field(page, each)).toHaveValue(text);
        typed[label] = corrected;
        await field(page, label).fill(corrected);
      }
      await follow(button(page, "Save"));
      await expect(title(page)).toHaveText(typed.Name);
    });

    test("a monitor is edited, copied, switched off and deleted", async ({ api, server, signIn }) => {
      await addLake(api, server);
      await api.call("POST", "/monitors", REVENUE);
      const page = await signIn("editor", `${MONITORS}/revenue/edit`);
      await segment(page, "Direction", "Drops only").check();
      await follow(button(page, "Save"));
      await expect(notice(page)).toHaveText("Saved.");

      await follow(link(page, "Edit"));
      await field(page, "Expression").fill("count(*)");
      if (javaScriptEnabled) await expect(page.getByText(/starts a new baseline/)).toBeVisible();
      await follow(button(page, "Save"));
      await expect(page.locator("#monitor")).toContainText("starts a new baseline");
      expect(await api.monitor("revenue")).toMatchObject({ expression: "sum(total)", direction: "drops" });
      await follow(button(page, "Save anyway"));
      expect(await api.monitor("revenue")).toMatchObject({ expression: "count(*)" });

      await follow(link(page, "Copy"));
      await follow(button(page, "Save"));
      await expect(title(page)).toHaveText("Copy of Revenue");
      const copy = { expression: "count(*)", direction: "drops", dimensions: [{ name: "country" }] };
      expect(await api.monitor("copy-of-revenue")).toMatchObject(copy);

      await button(page, "Switch off").click();
      await expect(state(page)).toHaveText("Off");
      await expect(button(page, "Run now")).toBeHidden();
      await page.locator("summary", { hasText: "Delete" }).click();
      await button(page, "Delete for good").click();
      await expect(notice(page)).toHaveText("Deleted.");
      await expect(link(page, "Revenue")).toBeVisible();
      await expect(link(page, "Copy of Revenue")).toBeHidden();
    });
  });
}

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("a button redraws the backtest", async ({ api, server, signIn }) => {
    await addLake(api, server);
    const page = await signIn("editor", `${MONITORS}/new`);
    await field(page, "Table").fill("orders");
    await follow(button(page, "Redraw the backtest"));
    await expect(page.getByText("No history yet")).toBeVisible();

    await field(page, "Time column (optional)").fill("placed_at");
    await field(page, "Window").selectOption("The last whole day");
    await field(page, "How often").selectOption("Once a day");
    await expect(async () => {
      await follow(button(page, "Redraw the backtest"));
      await expect(outcome(page)).toHaveText(/would not have alerted/, { timeout: 500 });
    }).toPass(REPLAYED);
  });
});

test("a replay shows its progress, and can be cancelled", async ({ api, server, signIn }) => {
  await addLake(api, server);
  const sql = "SELECT 1 AS n WHERE {{now}} IS NOT NULL AND sleep_ms(300) IS NULL";
  await api.call("POST", "/queries", { name: "Slow", warehouse: "Lake", sql });
  const page = await signIn("editor", `${MONITORS}/new?query=1&column=n`);
  await expect(page.getByRole("progressbar", { name: "Replay" })).toHaveAttribute("value", /^[1-9]/);
  await button(page, "Cancel the replay").click();
  await button(page, "Replay again").click();
  await expect(page.getByRole("progressbar", { name: "Replay" })).toBeVisible();
  await expect(field(page, "Name")).toHaveValue("Slow");
});
