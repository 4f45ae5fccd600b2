import { createHmac } from "node:crypto";
import type { Page } from "@playwright/test";
import {
  button,
  expect,
  field,
  follow,
  link,
  MONITORS,
  notice,
  reportDrop,
  SETTINGS,
  segment,
  visit,
} from "../fixtures/index.ts";
import { ALLOW_LOOPBACK, type Received, test } from "../fixtures/neighbours.ts";

const DESTINATIONS = `${SETTINGS}/destinations`;
const SECRET_PATH = "/hooks/a-long-secret-path";

function isSigned({ headers, body }: Received, secret: string): boolean {
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
  return headers["webhook-signature"] === `v1,${createHmac("sha256", key).update(signed).digest("base64")}`;
}

async function addWebhook(page: Page, url: string): Promise<void> {
  await segment(page, "Kind", "Webhook").check();
  await field(page, "URL").fill(url);
  await field(page, "Name (optional)").fill("On call");
  await follow(button(page, "Add destination"));
}

test("a private address is refused unless its network is allowed", async ({ neighbour, signIn, browserErrors }) => {
  const page = await signIn("admin", DESTINATIONS);
  browserErrors.expectRefusal(422);
  await addWebhook(page, neighbour.url);
  await expect(page.getByRole("alert")).toContainText("--allow-network");
  await expect(field(page, "Name (optional)")).toHaveValue("On call");
});

test.describe("with loopback allowed", () => {
  test.use({ serverOptions: { flags: ALLOW_LOOPBACK } });

  test("a webhook is added, and a test says whether it arrived", async ({ neighbour, signIn, browserErrors }) => {
    const page = await signIn("admin", DESTINATIONS);
    await addWebhook(page, neighbour.url + SECRET_PATH);
    const secret = await page.locator(".copyable code").innerText();
    await button(page, "Send a test").click();
    await expect(notice(page)).toContainText("The test was delivered.");
    expect(neighbour.received.map((each) => [each.path, isSigned(each, secret)])).toEqual([[SECRET_PATH, true]]);

    await visit(page, DESTINATIONS);
    for (const hidden of [secret, SECRET_PATH]) expect(await page.content()).not.toContain(hidden);
    neighbour.answer = () => [410, {}];
    browserErrors.expectRefusal(422);
    await button(page, "Send a test").click();
    await expect(notice(page)).toContainText(/The test did not arrive.*410/);
  });

  test("an anomaly logs a failed delivery, its retry and its end", async ({ api, neighbour, signIn }) => {
    const page = await signIn("admin", DESTINATIONS);
    await addWebhook(page, neighbour.url);
    neighbour.answer = () => [neighbour.received.length === 1 ? 503 : 200, {}];
    await visit(page, (await reportDrop(api)).url);
    const timeline = page.locator("#timeline");
    await expect(timeline).toContainText(/Could not send the alert to Webhook On call.*503/);
    await expect(timeline).toContainText("Delivered the alert to Webhook On call at attempt 2");
    await button(page, "Not an anomaly").click();
    await expect(timeline).toContainText("Delivered its end to Webhook On call");

    await visit(page, DESTINATIONS);
    await expect(page.locator("#destinations .badge")).toHaveText("Delivered");
  });

  test("a monitor's own destination replaces the default", async ({ api, neighbour, signIn }) => {
    await addWebhook(await signIn("admin", DESTINATIONS), `${neighbour.url}/default`);
    const page = await signIn("editor", `${MONITORS}/volume`);
    await expect(page.getByText("Inherited: Webhook On call")).toBeVisible();
    await segment(page, "Destinations", "Choose").check();
    await field(page, "Add another").selectOption("Slack");
    await field(page, "Its URL or email addresses").fill(`${neighbour.url}/own`);
    await follow(button(page, "Save"));
    await expect(page.getByRole("checkbox", { name: /^Slack/ })).toBeChecked();

    await visit(page, (await reportDrop(api)).url);
    await expect(page.locator("#timeline")).toContainText("Delivered the alert to Slack");
    expect(neighbour.received.map(({ path }) => path)).toEqual(["/own"]);
  });

  test("renaming keeps the masked URL, and deleting asks first", async ({ neighbour, signIn }) => {
    const page = await signIn("admin", DESTINATIONS);
    await addWebhook(page, neighbour.url + SECRET_PATH);
    await follow(link(page, "Edit"));
    await field(page, "Name (optional)").fill("Night shift");
    await follow(button(page, "Save"));
    await expect(page.getByRole("rowheader")).toContainText("Night shift");
    await button(page, "Send a test").click();
    await expect.poll(() => neighbour.received.map(({ path }) => path)).toEqual([SECRET_PATH]);

    await follow(link(page, "Edit"));
    await follow(button(page, "Delete"));
    await follow(button(page, "Yes, delete"));
    await expect(page.getByText("Nobody is told yet")).toBeVisible();
  });
});
