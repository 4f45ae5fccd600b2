import {
  anomalyRows,
  button,
  expect,
  follow,
  railCount,
  reportDrop,
  SETTINGS,
  test,
  watchReloads,
} from "../fixtures/index.ts";
import { Server } from "../fixtures/server.ts";

const toml = `database_url = "${process.env.TEST_POSTGRES_URL}/postgres"\nsecret_key = "${"k".repeat(32)}"`;
test.use({ serverOptions: { toml } });
// They share one database.
test.describe.configure({ mode: "default" });

test("a report to one node reaches a browser on another", async ({ signIn }) => {
  const page = await signIn("viewer");
  const reloaded = watchReloads(page);
  const other = await Server.create();
  try {
    await other.start({ toml });
    await reportDrop(await other.api("admin"));
  } finally {
    await other.destroy();
  }
  await expect(railCount(page)).toHaveText("1");
  await expect(anomalyRows(page)).toHaveCount(1);
  expect(reloaded()).toBe(false);
});

test("a form that reaches both nodes acts once, and both show its secret", async ({ signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/tokens`);
  await page.getByLabel("Name", { exact: true }).fill("Loader");
  const [sent] = await Promise.all([page.waitForRequest(/tokens$/), follow(button(page, "Create token"))]);
  const other = await Server.create();
  try {
    await other.start({ toml });
    const again = await page.request.post(`${other.url}${SETTINGS}/tokens`, { data: sent.postData() });
    expect(await again.text()).toContain(await page.locator(".copyable code").innerText());
  } finally {
    await other.destroy();
  }
});
