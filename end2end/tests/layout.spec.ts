import type { Locator } from "@playwright/test";
import { COMMANDS } from "../fixtures/commands.ts";
import {
  ANOMALIES,
  button,
  CONNECTIONS,
  expect,
  follow,
  link,
  MONITORS,
  reportDrop,
  SETTINGS,
  test,
  title,
  visit,
} from "../fixtures/index.ts";
import { addLake, REVENUE } from "../fixtures/lake.ts";

test.use({ serverOptions: { toml: COMMANDS } });

const PHONE = { width: 360, height: 740 };

/** How many pixels a control lacks to show `text` whole. */
function shortfall(control: Locator, text: string): Promise<number> {
  return control.evaluate((element, text) => {
    const pen = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
    const { fontSize, fontFamily } = getComputedStyle(element);
    pen.font = `${fontSize} ${fontFamily}`;
    const paddingAndArrow = 40;
    return Math.max(0, pen.measureText(text).width + paddingAndArrow - element.clientWidth);
  }, text);
}

test("on a phone the navigation is one row, and a long name does not widen a page", async ({ api, server, signIn }) => {
  const name = "x".repeat(120);
  const { url } = await reportDrop(api, name, name);
  await addLake(api, server);
  await api.call("POST", "/monitors", { ...REVENUE, name });
  await api.call("POST", "/destinations", { kind: "email", addresses: [`${name.slice(60)}@example.com`] });
  const page = await signIn("admin");
  await page.setViewportSize(PHONE);
  const navigation = page.getByRole("navigation", { name: "Main" });
  expect(await navigation.evaluate((row) => row.scrollWidth - row.clientWidth), "pixels out of sight").toBe(0);
  const links = navigation.getByRole("link").filter({ hasNotText: "Settings" });
  const tops = await links.evaluateAll((all) => all.map((each) => each.getBoundingClientRect().top));
  expect(new Set(tops).size, "rows of the navigation").toBe(1);

  const ofMonitors = ["", "/volume", `/volume?connection=${name}`].map((path) => MONITORS + path);
  const expectNarrow = async () =>
    expect.soft(await page.locator("html").evaluate((html) => html.scrollWidth), page.url()).toBe(PHONE.width);
  for (const address of [
    ANOMALIES,
    url,
    CONNECTIONS,
    `${CONNECTIONS}/${name}`,
    `${SETTINGS}/destinations`,
    ...ofMonitors,
  ]) {
    await visit(page, address);
    await expectNarrow();
  }
  await visit(page, MONITORS);
  await follow(link(page, name));
  await expectNarrow();
});

test("on a phone the working gets the whole width, and an email address one line", async ({ api, signIn }) => {
  const page = await signIn("admin", (await reportDrop(api)).url);
  await page.setViewportSize(PHONE);
  const arithmetic = page.getByRole("group", { name: "The working" }).getByRole("cell").last();
  expect((await arithmetic.boundingBox())?.width).toBeGreaterThan(PHONE.width * 0.75);
  await visit(page, `${SETTINGS}/people`);
  expect(await link(page, "admin@example.com").evaluate((email) => email.getClientRects().length)).toBe(1);
});

test("at 1,280 px the monitor form shows its choices and its expression whole", async ({ api, server, signIn }) => {
  await addLake(api, server);
  const page = await signIn("editor", `${MONITORS}/new`);
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.getByLabel("How often").selectOption("After each sync of a connection");
  expect(await shortfall(page.getByLabel("How often"), "After each sync of a connection")).toBe(0);
  expect(await shortfall(page.getByLabel("Expression"), "count(*) FILTER (customer_id IS NULL) / count(*)")).toBe(0);
});

test("the first screen also leads to monitoring a warehouse", async ({ signIn }) => {
  const page = await signIn("admin");
  await expect(page.getByText("Dango is an open-source data stack")).toBeVisible();
  await follow(link(page, "Monitor a number"));
  await expect(link(page, "Add a warehouse")).toBeVisible();
});

test("no link leads a role to Not allowed", async ({ api, server, signIn }) => {
  test.slow();
  await reportDrop(api);
  await addLake(api, server);
  await api.call("POST", "/queries", { name: "One", warehouse: "Lake", sql: "SELECT 1 AS n" });
  await api.call("POST", "/monitors", { name: "N", query: "One", column: "n", rule: "above", threshold: 5 });
  await api.call("POST", "/destinations", { kind: "email", addresses: ["ann@example.com"] });
  await api.call("POST", "/pipelines", { name: "Reload", url: "https://loader.example.com/run" });
  await api.call("POST", "/pipelines/Re-sync/runs");
  // The operator becomes one who manages settings and nothing else, and everyone only reports to staging.
  const admin = await signIn("admin", `${SETTINGS}/roles`);
  for (const right of ["Review anomalies", "Edit monitors", "Write and run SQL", "Start and cancel runs"]) {
    await admin.getByLabel(`operator: ${right}`).uncheck();
  }
  await admin.getByLabel("operator: Manage settings and access").check();
  await follow(button(admin, "Save rights"));
  await visit(admin, `${SETTINGS}/environments`);
  await admin.getByLabel("New environment").fill("staging");
  await follow(button(admin, "Create"));
  await expect(title(admin)).toHaveText("Settings");

  for (const role of ["viewer", "editor", "operator"] as const) {
    const { email } = await server.account(role);
    await server.cli(["user", "set-role", email, "--role", "reporter", "--environment", "staging"]);
    const { request } = await signIn(role);
    const linkedFrom = new Map([[ANOMALIES, "the start"]]);
    for (const [address, from] of linkedFrom) {
      const answer = await request.get(address);
      expect.soft(answer.status(), `${role} follows ${address} from ${from}`).toBe(200);
      for (const [, href = ""] of (await answer.text()).matchAll(/<a [^>]*?href="(\/e\/[^"]*)"/g)) {
        const next = href.replaceAll("&amp;", "&");
        if (!linkedFrom.has(next) && !/since=|status=/.test(next)) linkedFrom.set(next, address);
      }
    }
  }
});
