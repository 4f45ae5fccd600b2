import type { Locator, Page } from "@playwright/test";
import { COMMANDS } from "../fixtures/commands.ts";
import {
  anomalyRows,
  button,
  CONNECTIONS,
  expect,
  field,
  follow,
  history,
  leaveBy,
  link,
  MONITORS,
  mute,
  notice,
  reportDrop,
  SETTINGS,
  segment,
  test,
  title,
  visit,
} from "../fixtures/index.ts";

test.use({ serverOptions: { toml: COMMANDS } });

const question = (page: Page) => page.locator("#confirmation");
const shownOnce = (page: Page) => page.locator(".copyable code").innerText();

/** Clicks, waits for the answer, and clicks the same spot again with no time passed for the page. */
async function clickAgainOnceAnswered(control: Locator): Promise<void> {
  const page = control.page();
  await (await page.context().newCDPSession(page)).send("Animation.setPlaybackRate", { playbackRate: 0 });
  const { x = 0, y = 0, width = 0, height = 0 } = (await control.boundingBox()) ?? {};
  await page.mouse.click(x + width / 2, y + height / 2);
  await expect(notice(page)).toContainText("Acknowledged");
  const posts: string[] = [];
  page.on("request", (request) => request.url().endsWith("/review") && posts.push(request.url()));
  await page.mouse.click(x + width / 2, y + height / 2);
  await page.reload();
  expect(posts, "reviews sent by the second click").toEqual([]);
}

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with scripts" : "without scripts", () => {
    test.use({ javaScriptEnabled });

    test("a double click on Acknowledge leaves the next row alone", async ({ api, signIn }) => {
      await reportDrop(api, "shop");
      await reportDrop(api, "crm");
      const page = await signIn("editor");
      await clickAgainOnceAnswered(button(anomalyRows(page).first(), "Acknowledge"));
      expect(await api.anomalies("open")).toHaveLength(1);
    });

    test("a double click on Acknowledge does not dismiss the anomaly", async ({ api, signIn }) => {
      const page = await signIn("editor", (await reportDrop(api)).url);
      await clickAgainOnceAnswered(button(page, "Acknowledge"));
      expect(await api.anomalies("acknowledged")).toHaveLength(1);
    });

    test("switching off with an open anomaly asks first", async ({ api, signIn }) => {
      await reportDrop(api);
      const page = await signIn("editor", `${MONITORS}/volume`);
      await segment(page, "Switch", "Off").check();
      await follow(button(page, "Save"));
      await expect(question(page)).toContainText("closed, though nothing is repaired: Volume on orders of shop");
      expect(await api.monitor("volume")).toMatchObject({ enabled: true });
      await follow(button(page, "Save anyway"));
      expect(await api.monitor("volume")).toMatchObject({ enabled: false });
    });
  });
}

test("a reload shows the same token, and makes no other", async ({ signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/tokens`);
  await field(page, "Name").fill("Loader");
  await follow(button(page, "Create token"));
  const token = await shownOnce(page);
  await leaveBy(page, () => page.reload());
  expect(await shownOnce(page)).toBe(token);
  await visit(page, `${SETTINGS}/tokens`);
  await expect(page.getByRole("row", { name: "Loader" })).toHaveCount(1);
});

test("the same button works again on the page that it led to", async ({ api, signIn }) => {
  const page = await signIn("editor", (await reportDrop(api)).url);
  for (const count of [1, 2]) {
    await field(page, "Comment").fill("Still looking");
    await button(page, "Add comment").click();
    await expect(page.locator("#timeline .comment")).toHaveCount(count);
  }
});

test("a stale form keeps a teammate's choice of pipeline", async ({ api, signIn }) => {
  const page = await signIn("operator", `${MONITORS}/volume`);
  await api.call("PATCH", "/monitors/volume", { pipeline: "Re-sync" });
  await segment(page, "Sensitivity", "Low").check();
  await follow(button(page, "Save"));
  expect(await api.monitor("volume")).toMatchObject({ sensitivity: "low", pipeline: "Re-sync" });
});

test("a stale form does not give back a role that was taken away", async ({ server, signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/environments`);
  await field(page, "New environment").fill("staging");
  await follow(button(page, "Create"));
  const { email } = await server.account("editor");
  await visit(page, `${SETTINGS}/people/2`);
  await server.cli(["user", "set-role", email, "--role", "viewer"]);
  await field(page, "staging").selectOption("operator");
  await follow(button(page, "Save"));
  await expect(page.getByRole("row", { name: email })).toContainText(/viewer\s*operator/);
});

test("two admins' changes to the rights table both hold", async ({ signIn }) => {
  const [page, other] = [await signIn("admin", `${SETTINGS}/roles`), await signIn("admin", `${SETTINGS}/roles`)];
  await field(other, "editor: Write and run SQL").uncheck();
  await follow(button(other, "Save rights"));
  await field(page, "viewer: Review anomalies").check();
  await follow(button(page, "Save rights"));
  await expect(field(page, "editor: Write and run SQL")).not.toBeChecked();
  await expect(field(page, "viewer: Review anomalies")).toBeChecked();
});

test("a field that two people changed is asked about", async ({ api, signIn, browserErrors }) => {
  const page = await signIn("editor", `${MONITORS}/volume`);
  await api.call("PATCH", "/monitors/volume", { sensitivity: "high" });
  await segment(page, "Sensitivity", "Low").check();
  browserErrors.expectRefusal(422);
  await follow(button(page, "Save"));
  await expect(page.getByRole("alert")).toContainText("Someone changed this to “high”");
  await follow(button(page, "Save"));
  expect(await api.monitor("volume")).toMatchObject({ sensitivity: "low" });
});

test("a destination that exists is not called added, and deleting it names its monitors", async ({ signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/destinations`);
  for (const says of ["Added.", "It exists already, as Email ann@example.com. Nothing was changed."]) {
    await segment(page, "Kind", "Email").check();
    await field(page, "Email addresses").fill("ann@example.com");
    await follow(button(page, "Add destination"));
    await expect(notice(page)).toContainText(says);
  }
  await follow(link(page, "Edit"));
  await follow(button(page, "Delete"));
  await expect(question(page)).toContainText("These monitors will tell nobody: Volume, Freshness");
  await follow(link(page, "Cancel"));
  await expect(title(page)).toHaveText("Edit destination");
});

test("a comment typed after the login ended is sent at sign-in", async ({ api, server, signIn, browserErrors }) => {
  const { url } = await reportDrop(api);
  const page = await signIn("editor", url);
  await field(page, "Comment").fill("The export was cut short");
  await page.request.post("/logout");
  await expect(page.getByText("You are signed out")).toBeVisible();

  // Once in place, and once as a whole page.
  browserErrors.expectRefusal(401);
  browserErrors.expectRefusal(401);
  await follow(button(page, "Add comment"));
  const { email, password } = await server.account("editor");
  await field(page, "Email").fill(email);
  await field(page, "Password").fill(password);
  await follow(button(page, "Sign in"));
  await expect(page).toHaveURL(url);
  await expect(page.locator("#timeline .comment p")).toHaveText("The export was cut short");
});

test("a page that cannot reach the server says so, and keeps what was typed", async ({ api, signIn }) => {
  const page = await signIn("editor", (await reportDrop(api)).url);
  await field(page, "Comment").fill("Half a thought");
  // Requests that are neither answered nor refused, as on a cut network.
  await page.route("/ui/pulse", () => {});
  await expect(page.getByText("Tidemark cannot be reached")).toBeVisible({ timeout: 60_000 });
  await page.unroute("/ui/pulse");
  await expect(page.getByText("Tidemark cannot be reached")).toBeHidden({ timeout: 60_000 });
  await expect(field(page, "Comment")).toHaveValue("Half a thought");
});

test("archiving with an open anomaly asks first, and Cancel leads back", async ({ api, signIn }) => {
  await reportDrop(api);
  const page = await signIn("editor", `${CONNECTIONS}/shop`);
  await follow(button(page, "Archive").first());
  await expect(question(page)).toContainText("closed, though nothing is repaired: Volume on orders of shop");
  await follow(link(page, "Cancel"));
  expect(await api.anomalies()).toHaveLength(1);

  await follow(button(page, "Archive").first());
  await follow(button(page, "Yes, archive"));
  await expect(title(page)).toHaveText("shop");
  expect(await api.anomalies()).toEqual([]);
});

test("unmuting says first that it will start the pipeline", async ({ api, signIn }) => {
  await api.call("PATCH", "/monitors/volume", { pipeline: "Re-sync" });
  const page = await signIn("editor", `${MONITORS}/volume`);
  await mute(page.locator("#standing"), "Mute the monitor for", "1 hour");
  await expect(notice(page)).toContainText("Muted");
  await reportDrop(api);
  await follow(button(page.locator("#standing"), "Unmute"));
  await expect(question(page)).toContainText("may start “Re-sync”");
  await follow(button(page, "Yes, unmute"));
  expect(await api.call("GET", "/runs")).toMatchObject({ items: [{ pipeline: "Re-sync" }] });
});

test("an error shows though its field had been folded away", async ({ signIn, browserErrors }) => {
  const page = await signIn("operator", `${MONITORS}/volume`);
  await field(page, "Pipeline").selectOption("Re-sync");
  await field(page, "Cool-down in minutes").fill("soon");
  await field(page, "Pipeline").selectOption("None");
  browserErrors.expectRefusal(422);
  await follow(button(page, "Save"));
  await expect(page.getByText("“soon” is not a number")).toBeVisible();
});

test("prices show only once there is a budget, which may be written 1,000", async ({ signIn }) => {
  const page = await signIn("admin", "/e/production/pipelines");
  await expect(page.locator("main")).not.toContainText(/credit|price/i);
  await visit(page, `${SETTINGS}/credits`);
  await field(page, "Credits a month").fill("1,000");
  await follow(button(page, "Save"));
  await expect(field(page, "Credits a month")).toHaveValue("1000");
  await visit(page, "/e/production/pipelines");
  await expect(page.getByRole("row", { name: "Re-sync" })).toContainText("5 credits");
});

test("Send a test shows that it is under way", async ({ api, signIn }) => {
  await api.call("POST", "/destinations", { kind: "email", addresses: ["ann@example.com"] });
  const page = await signIn("editor", `${SETTINGS}/destinations`);
  await page.route("**/test", () => {});
  await button(page, "Send a test").click();
  const spinner = () => button(page, "Send a test").evaluate((it) => getComputedStyle(it, "::before").animationName);
  await expect.poll(spinner).toBe("spin");
});

test("a form is not sent into a cut network", async ({ signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/tokens`);
  await field(page, "Name").fill("Loader");
  await page.route("/ui/pulse", (route) => route.fulfill({ body: "A hotel's sign-in page" }));
  await expect(page.locator("#out-of-touch")).toBeVisible();
  await button(page, "Create token").click();
  await expect(notice(page)).toContainText("nothing was sent");

  await page.unroute("/ui/pulse");
  await expect(page.locator("#out-of-touch")).toBeHidden();
  await follow(button(page, "Create token"));
  await expect(page.getByRole("row", { name: "Loader" })).toHaveCount(1);
});

test("inviting again, or deleting the role, says first which link stops working", async ({ signIn }) => {
  const page = await signIn("admin", `${SETTINGS}/roles`);
  await field(page, "Name").fill("guest");
  await follow(button(page, "Add role"));
  await visit(page, `${SETTINGS}/people`);
  await field(page, "Role").selectOption("guest");
  for (const _ of ["first", "again"]) {
    await field(page, "Email").fill("new@example.com");
    await follow(button(page, "Create invitation"));
  }
  await expect(question(page)).toContainText("The link that invites new@example.com as guest stops working.");

  await visit(page, `${SETTINGS}/roles`);
  await follow(button(page.getByRole("row", { name: /^guest/ }), "Delete"));
  await expect(question(page)).toContainText("The link that invites new@example.com as guest stops working.");
});

test("archiving what a teammate has archived says so", async ({ api, signIn, browserErrors }) => {
  await api.report(history("shop"));
  const [page, teammate] = [await signIn("editor"), await signIn("operator", `${CONNECTIONS}/shop`)];
  await page.route("/ui/pulse", () => {});
  await visit(page, `${CONNECTIONS}/shop`);
  await button(teammate, "Archive").first().click();
  await expect(notice(teammate)).toContainText("Archived.");
  browserErrors.expectRefusal(409);
  await button(page, "Archive").first().click();
  await expect(notice(page)).toHaveText("It was archived already.");
});
