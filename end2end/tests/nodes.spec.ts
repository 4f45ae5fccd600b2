import { anomalyRows, expect, railCount, reportDrop, test, watchReloads } from "../fixtures/index.ts";
import { Server } from "../fixtures/server.ts";

const toml = `database_url = "${process.env.TEST_POSTGRES_URL}/postgres"\nsecret_key = "${"k".repeat(32)}"`;
test.use({ serverOptions: { toml } });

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
