import { execFile } from "node:child_process";
import { promisify } from "node:util";
import {
  ANOMALIES,
  button,
  CONNECTIONS,
  expect,
  failure,
  follow,
  link,
  MONITORS,
  notice,
  reportDrop,
  tableRow,
  test,
  title,
  visit,
} from "../fixtures/index.ts";

async function run(command: string, variables: Record<string, string> = {}): Promise<unknown> {
  const { stdout } = await promisify(execFile)("sh", ["-c", command], {
    env: { PATH: process.env.PATH, ...variables },
  });
  return JSON.parse(stdout);
}

test("the empty state's command, copied and run, reports a first sync", async ({ server, signIn }) => {
  const page = await signIn("admin", CONNECTIONS);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(page, "Copy").click();
  await expect(button(page, "Copied")).toBeVisible();
  const command = await page.evaluate(() => navigator.clipboard.readText());

  expect(await run(command, { TIDEMARK_TOKEN: await server.token("reporter") })).toEqual({ accepted: 1 });
  await expect(tableRow(page, "my-loader")).toContainText("12,480");
  await follow(link(page, "my-loader"));
  await expect(tableRow(page, "orders")).toContainText("12,480");
});

test("names, errors and comments stay text", async ({ api, signIn }) => {
  const name = "<b>P&L</b>";
  const { url } = await reportDrop(api, name, name);
  await api.report(failure(name, name, 0.5));
  const page = await signIn("editor", url);
  const expectPlainText = async () => {
    await expect(page.locator("main")).toContainText(name);
    await expect(page.locator("b")).toHaveCount(0);
  };

  await expect(page).toHaveTitle(new RegExp(`^${name} loaded`));
  await page.getByLabel("Comment").fill(name);
  await button(page, "Add comment").click();
  await expect(page.locator("#timeline .comment p")).toHaveText(name);
  await expectPlainText();

  await follow(link(page.locator("#standing"), name));
  await expect(title(page)).toHaveText(name);
  await expectPlainText();

  await follow(page.locator(".tile", { hasText: "Volume" }));
  await expect(title(page)).toHaveText(`Volume on ${name}`);
  await button(tableRow(page, name), "Switch off").click();
  await follow(button(page, "Yes, switch off"));
  await expect(notice(page)).toHaveText(`Switched off for ${name}.`);
  await expectPlainText();

  for (const address of [`${ANOMALIES}?status=all`, CONNECTIONS, `${MONITORS}/volume`]) {
    await visit(page, address);
    await expectPlainText();
  }
});
