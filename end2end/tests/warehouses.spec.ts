import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  anomalyRows,
  button,
  expect,
  field,
  follow,
  MONITORS,
  SETTINGS,
  segment,
  test,
  title,
} from "../fixtures/index.ts";
import type { Server } from "../fixtures/server.ts";

async function folderOf(server: Server, name: string, file: string, text: string): Promise<string> {
  const folder = join(server.folder, name);
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, file), text);
  return folder;
}

test("saving a path that does not exist asks first", async ({ api, server, signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/warehouses/new`);
  await field(page, "Name").fill("Shop");
  await field(page, "Path").fill(join(server.folder, "shop.dukdb"));
  await follow(button(page, "Save"));
  await expect(page.getByRole("alert")).toContainText("shop.dukdb does not exist");
  expect(await api.call("GET", "/warehouses")).toMatchObject({ items: [] });
  await follow(button(page, "Save anyway"));
  expect(await api.call("GET", "/warehouses/1")).toMatchObject({ name: "Shop" });
});

test("the form keeps the parameters that a URL gave", async ({ api, signIn }) => {
  const url = "postgres://me@127.0.0.1/shop?application_name=checks";
  await api.call("POST", "/warehouses", { name: "Shop", url });
  const page = await signIn("admin", `${SETTINGS}/warehouses/1`);
  await field(page, "Channel binding (channel_binding)").fill("require");
  await follow(button(page, "Save"));
  expect(await api.call("GET", "/warehouses/1")).toMatchObject({
    parameters: { application_name: "checks", channel_binding: "require" },
  });
});

test("table suggestions follow the warehouse", async ({ api, server, signIn }) => {
  for (const [name, file] of Object.entries({ Lake: "orders.csv", Web: "visits.csv" })) {
    await api.call("POST", "/warehouses", { name, kind: "folder", path: await folderOf(server, name, file, "n\n1\n") });
  }
  const page = await signIn("editor", `${MONITORS}/new`);
  const suggested = page.locator("#field-table-suggestions option");
  await field(page, "Warehouse").selectOption("Web");
  await expect(suggested).toHaveAttribute("value", "visits");
  await field(page, "Warehouse").selectOption("Lake");
  await expect(suggested).toHaveAttribute("value", "orders");
});

test("saving a misspelt dimension asks first", async ({ api, server, signIn }) => {
  const path = await folderOf(server, "lake", "orders.csv", "country,total\nDE,1\n");
  await api.call("POST", "/warehouses", { name: "Lake", kind: "folder", path });
  const page = await signIn("editor", `${MONITORS}/new`);
  await field(page, "Name").fill("Orders");
  await segment(page, "Source", "A table").check();
  await field(page, "Table").fill("orders");
  await field(page, "Dimensions (optional)").fill("contry");
  await follow(button(page, "Save"));
  await expect(page.getByRole("alert")).toContainText("The drill-down by “contry” will fail");
  await field(page, "Dimensions (optional)").fill("country");
  await follow(button(page, "Save"));
  await expect(title(page)).toHaveText("Orders");
});

test("an average's drill-down names the group that moved it, and no other", async ({ api, server, signIn }) => {
  const orders = (us: number, more: string) =>
    `country,channel,total\n${`US,web,${us}\nUS,app,${us}\nDE,web,50\nDE,app,50\n`.repeat(50)}${more}`;
  const path = await folderOf(server, "lake", "orders.csv", orders(50, ""));
  await api.call("POST", "/warehouses", { name: "Lake", kind: "folder", path });
  const measure = { warehouse: "Lake", table: "orders", expression: "avg(total)", dimensions: ["country", "channel"] };
  await api.call("POST", "/monitors", { name: "Basket", ...measure, rule: "below", threshold: 45 });
  await expect.poll(() => api.call("GET", "/monitors/basket")).toMatchObject({ state: "ok" });

  await folderOf(server, "lake", "orders.csv", orders(20, "NZ,web,45\n"));
  const page = await signIn("editor", `${MONITORS}/basket`);
  await button(page, "Run now").click();
  await expect(anomalyRows(page)).toContainText("Mostly country US");
  await follow(anomalyRows(page).getByRole("link", { name: /Basket is/ }));
  await expect(page.getByTestId("contributor")).toHaveText([/US.*50 → 20/]);
  await expect(page.locator(".ranking", { hasText: "By channel" })).toContainText("All alike");
});
