import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Page } from "@playwright/test";
import { button, expect, follow, link, reportDrop, test, title, visit, watchReloads } from "../fixtures/index.ts";
import { binary } from "../fixtures/server.ts";

const CONNECT = "/e/production/connect";
const CREATE = "Create a token and fill it in";

const arrivals = (page: Page) => page.locator("#arrivals");
const code = (page: Page) => page.locator(".copyable code");

async function run(script: string, cwd?: string): Promise<void> {
  await promisify(execFile)("sh", ["-ec", script], { cwd, env: { PATH: `${dirname(binary)}:${process.env.PATH}` } });
}

test("a recipe, copied and run, turns the wait into a link to its connection", async ({ api, server, signIn }) => {
  await reportDrop(api);
  await writeFile(join(server.folder, "load.sh"), "#!/bin/sh\n", { mode: 0o755 });
  const page = await signIn("admin", CONNECT);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await follow(button(page, CREATE));
  await expect(arrivals(page)).toContainText("Waiting for the first report");
  const reloaded = watchReloads(page);

  const copied = [];
  for (const block of (await page.locator(".copyable").all()).slice(0, 2)) {
    await button(block, "Copy").click();
    await expect
      .poll(() => page.evaluate(() => navigator.clipboard.readText()))
      .toBe(await block.locator("code").innerText());
    copied.push(await block.locator("code").innerText());
  }
  await run(copied.join("\n"), server.folder);

  await expect(arrivals(page).getByRole("link")).toHaveText(["my-loader"]);
  await expect(code(page).first()).toContainText("TIDEMARK_TOKEN=tm_");
  expect(reloaded()).toBe(false);
  await follow(link(page, "my-loader"));
  await expect(title(page)).toHaveText("my-loader");

  await visit(page, CONNECT);
  await expect(code(page).first()).toContainText("TIDEMARK_TOKEN=YOUR_TOKEN");
  await visit(page, "/e/production/settings/tokens");
  await expect(page.getByRole("row", { name: /Sync reports: Any command.*reporter/ })).toHaveCount(1);
});

test("without the right, every recipe shows a placeholder and names the right", async ({ server, signIn }) => {
  const page = await signIn("operator", CONNECT);
  const tools = page.getByRole("navigation", { name: "Tools" });
  for (const tool of ["HTTP", "dbt", "dbt-ol", "dlt", "Airbyte", "Airflow", "Spark", "OpenLineage", "Any command"]) {
    await follow(link(tools, tool));
    await expect(button(page, CREATE)).toBeDisabled();
    await expect(page.locator(".locked")).toContainText("Manage settings and access");
    await expect(code(page).filter({ hasText: "YOUR_TOKEN" })).toContainText(server.url);
  }
  expect((await page.request.post(CONNECT, { headers: { Origin: server.url } })).status()).toBe(403);

  await follow(link(tools, "Dango"));
  await expect(code(page).first()).toContainText("tidemark import dango");
  await expect(button(page, CREATE)).toHaveCount(0);
});

test("a recipe says what its tool gets wrong, with the cure", async ({ signIn }) => {
  const page = await signIn("admin", CONNECT);
  const tools = page.getByRole("navigation", { name: "Tools" });
  await follow(link(tools, "dbt-ol"));
  await expect(page.getByRole("main")).toContainText("--openlineage-dbt-job-name");
  await follow(link(tools, "Spark"));
  await expect(page.getByRole("main")).toContainText("An exception in the driver's own code arrives as a success.");
});

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("a token is filled in, and a link checks for the report", async ({ signIn }) => {
    const page = await signIn("admin");
    await follow(link(page, "HTTP"));
    await follow(button(page, CREATE));
    await run(await code(page).innerText());

    const [checked] = await Promise.all([
      page.context().waitForEvent("page"),
      link(page, "Check in a new tab").click(),
    ]);
    await expect(link(arrivals(checked), "my-loader")).toBeVisible();
    await expect(code(checked)).toContainText("YOUR_TOKEN");
  });
});
