import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { button, expect, follow, link, notice, SETTINGS, segment, tableRow, test, title } from "../fixtures/index.ts";
import type { Server } from "../fixtures/server.ts";

const QUERIES = "/e/production/queries";
const sql = (page: Page) => page.getByLabel("SQL", { exact: true });

async function lake(server: Server): Promise<string> {
  const folder = join(server.folder, "lake");
  await mkdir(folder);
  await writeFile(join(folder, "orders.csv"), "id,country,Net Total\n1,DE,10.5\n2,,20\n3,<b>FR</b>,30\n");
  return folder;
}

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with JavaScript" : "without JavaScript", () => {
    test.use({ javaScriptEnabled });

    test("from an empty environment to a saved query", async ({ server, signIn, browserErrors }) => {
      const page = await signIn("admin", QUERIES);
      await follow(link(page, "Add a warehouse"));
      await segment(page, "Kind", "Folder of files").check();
      await page.getByLabel("Path").fill(await lake(server));
      await follow(button(page, "Test connection"));
      await expect(page.locator("#tested")).toContainText("found 1 table");
      await page.getByLabel("Name", { exact: true }).fill("Lake");
      await follow(button(page, "Save"));
      await follow(link(tableRow(page, `Lake ${server.folder}/lake`), "New query"));

      const wrong = "SELECT nothing, '</textarea>' FROM orders";
      await sql(page).fill(wrong);
      browserErrors.expectRefusal(422);
      await button(page, "Run").click();
      await expect(sql(page)).toHaveAccessibleDescription(/nothing/);
      await expect(sql(page)).toHaveValue(wrong);

      await sql(page).fill("SELECT country, id AS \"the id\" FROM orders WHERE {{now}} > '2020-01-01' ORDER BY id");
      await button(page, "Run").click();
      await expect(page.locator("#result")).toContainText("3 rows");
      await expect(page.locator("#result td:first-child")).toHaveText(["DE", "NULL", "<b>FR</b>"]);
      await expect(sql(page)).not.toHaveAttribute("aria-invalid");

      await page.getByLabel("Name", { exact: true }).fill("Countries");
      await follow(button(page, "Save"));
      await expect(title(page)).toHaveText("Countries");
      await button(page, "Run").click();
      const monitor = page.getByRole("button", { name: /Monitor this/ });
      await expect(monitor).toHaveText(["Monitor this: the id"]);

      const edited = 'SELECT max(id) AS "the id" FROM orders';
      await sql(page).fill(edited);
      await follow(monitor);
      await expect(page.getByLabel("Column", { exact: true })).toHaveValue("the id");
      await page.goto(`${QUERIES}/1`);
      await expect(sql(page)).toHaveValue(edited);

      await page.locator("summary", { hasText: "Delete" }).click();
      await follow(button(page, "Delete this query"));
      await expect(notice(page)).toHaveText("Deleted Countries.");
    });
  });
}

test("a click inserts a name, and Ctrl+Enter runs", async ({ api, server, signIn }) => {
  await api.call("POST", "/warehouses", { name: "Lake", kind: "folder", path: await lake(server) });
  const page = await signIn("editor", `${QUERIES}/new`);
  await sql(page).fill("SELECT sum(");
  await button(page, '"Net Total"').click();
  await page.keyboard.type(") FROM ");
  await button(page, "orders").click();
  await page.keyboard.press("Control+Enter");
  await expect(page.locator("#result td")).toHaveText("60.5");
  await expect(sql(page)).toHaveValue('SELECT sum("Net Total") FROM orders');
  await expect(sql(page)).toBeFocused();
});

test("a password outlives a refused form without being in the page", async ({ api, signIn, browserErrors }) => {
  const page = await signIn("admin", `${SETTINGS}/warehouses/new`);
  await segment(page, "Kind", "PostgreSQL").check();
  const typed = { Name: "Shop", Host: "127.0.0.1", Port: "many", Database: "shop", User: "me", Password: "hunter2" };
  for (const [label, text] of Object.entries(typed)) await page.getByLabel(label, { exact: true }).fill(text);
  browserErrors.expectRefusal(422);
  await follow(button(page, "Save"));
  expect(await page.content()).not.toContain("hunter2");
  await page.getByLabel("Port").fill("5432");
  await follow(button(page, "Save"));
  expect(await api.call("GET", "/warehouses/1")).toMatchObject({ host: "127.0.0.1", password: "********" });
});

test("deleting a warehouse names its queries first, and a viewer only reads them", async ({ api, server, signIn }) => {
  await api.call("POST", "/warehouses", { name: "Lake", kind: "folder", path: await lake(server) });
  await api.call("POST", "/queries", { name: "Orders", warehouse: "Lake", sql: "SELECT count(*) FROM orders" });
  const admin = await signIn("admin", `${SETTINGS}/warehouses/1`);
  await follow(link(admin, "Delete"));
  await expect(link(admin, "Orders")).toBeVisible();
  await follow(button(admin, "Delete this warehouse"));

  const viewer = await signIn("viewer", `${QUERIES}/1`);
  await expect(viewer.getByText("Paused: the warehouse “Lake” was deleted.")).toBeVisible();
  await expect(sql(viewer)).toHaveValue("SELECT count(*) FROM orders");
  await expect(button(viewer, "Run")).toBeDisabled();
});

test("changing a monitor's query says first that its baseline starts anew", async ({ api, server, signIn }) => {
  await api.call("POST", "/warehouses", { name: "Lake", kind: "folder", path: await lake(server) });
  await api.call("POST", "/queries", { name: "Orders", warehouse: "Lake", sql: "SELECT count(*) AS n\nFROM orders" });
  const monitor = { name: "Few orders", query: "Orders", column: "n", rule: "below", threshold: 1, schedule: "1h" };
  await api.call("POST", "/monitors", monitor);
  const page = await signIn("editor", `${QUERIES}/1`);
  await page.getByLabel("Name", { exact: true }).fill("All orders");
  await follow(button(page, "Save"));
  await expect(notice(page)).toHaveText("Saved.");

  await sql(page).fill("SELECT 1 AS n");
  await follow(button(page, "Save"));
  await expect(page.getByRole("alert")).toContainText(/baseline starts anew.*Few orders/);
  expect(await api.call("GET", "/queries/1")).toMatchObject({ sql: "SELECT count(*) AS n\nFROM orders" });
  await follow(button(page, "Save and start anew"));
  expect(await api.call("GET", "/queries/1")).toMatchObject({ sql: "SELECT 1 AS n" });
});
