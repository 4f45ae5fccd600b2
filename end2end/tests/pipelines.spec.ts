import type { Page } from "@playwright/test";
import type { Api } from "../fixtures/api.ts";
import { COMMANDS } from "../fixtures/commands.ts";
import {
  button,
  expect,
  field,
  follow,
  link,
  MONITORS,
  reportDrop,
  SETTINGS,
  segment,
  title,
  visit,
  watchReloads,
} from "../fixtures/index.ts";
import { addLake, REVENUE } from "../fixtures/lake.ts";
import { ALLOW_LOOPBACK, prefect, test } from "../fixtures/neighbours.ts";

const PIPELINES = "/e/production/pipelines";
const VOLUME = `${MONITORS}/volume`;
const NEEDS_RUNS = "needs the right “Start and cancel runs”";
const ABOVE = { ...REVENUE, rule: "above", threshold: 1_000_000, dimensions: [] };

const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text }).first();
const runStatus = (page: Page) => page.locator("#run .facts .badge");
const stored = (api: Api, slug: string) => api.call<Record<string, unknown>>("GET", `/monitors/${slug}`);

test.use({ serverOptions: { toml: COMMANDS, flags: ALLOW_LOOPBACK } });

test("an operator picks a pipeline, and the anomaly links to the run that it starts", async ({ api, signIn }) => {
  await api.call("POST", "/pipelines", { name: "Retired", url: "http://127.0.0.1/never-called" });
  await api.call("DELETE", "/pipelines/Retired");
  const page = await signIn("operator", VOLUME);
  await expect(field(page, "Pipeline").getByRole("option")).toHaveText(["None", "Re-sync", "Rebuild"]);
  await field(page, "Pipeline").selectOption("Re-sync");
  await field(page, "Also for each further connection").check();
  await follow(button(page, "Save"));
  await expect(field(page, "Pipeline")).toHaveValue("Re-sync");
  expect(await stored(api, "volume")).toMatchObject({ pipeline: "Re-sync", each_connection: true });

  const anomaly = await reportDrop(api);
  await visit(page, anomaly.url);
  await expect(page.locator("#timeline")).toContainText("Started Re-sync");
  await follow(link(page.getByTestId("anomaly-run"), "Re-sync"));
  await expect(runStatus(page)).toHaveText("Succeeded");
  await expect(page.getByRole("log")).toHaveText("Loading <b>orders</b>");
  await expect(link(page, `#${anomaly.id}`)).toHaveAttribute("href", new URL(anomaly.url).pathname);
  await follow(link(page, "Re-sync"));
  await expect(link(page.locator("#pipeline"), "Volume")).toBeVisible();
});

test("an operator picks and clears a custom monitor's pipeline", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", ABOVE);
  const page = await signIn("operator", `${MONITORS}/revenue/edit`);
  await expect(field(page, "Cool-down in minutes")).toBeHidden();
  await field(page, "Pipeline").selectOption("Re-sync");
  await field(page, "Cool-down in minutes").fill("30");
  await follow(button(page, "Save"));
  await expect(link(page, "Re-sync")).toBeVisible();
  expect(await stored(api, "revenue")).toMatchObject({ pipeline: "Re-sync", cooldown_minutes: 30 });

  await visit(page, `${MONITORS}/revenue/edit`);
  await field(page, "Pipeline").selectOption("None");
  await follow(button(page, "Save"));
  expect(await stored(api, "revenue")).toMatchObject({ pipeline: null });
});

const FORMS = [
  { kind: "built-in", slug: "volume", address: VOLUME },
  { kind: "custom", slug: "revenue", address: `${MONITORS}/revenue/edit` },
];

for (const { kind, slug, address } of FORMS) {
  test(`an editor cannot change a ${kind} monitor's pipeline, yet saves the rest`, async ({ api, server, signIn }) => {
    await addLake(api, server);
    await api.call("POST", "/monitors", REVENUE);
    // Until its baseline is there, an edit warns that it may start the pipeline.
    await expect.poll(() => api.monitor("revenue"), { timeout: 90_000 }).toMatchObject({ replaying: false });
    const chosen = { pipeline: "Re-sync", cooldown_minutes: 30 };
    await api.call("PATCH", `/monitors/${slug}`, chosen);
    const page = await signIn("editor", address);
    await expect(field(page, "Pipeline")).toBeDisabled();
    await expect(field(page, "Pipeline")).toHaveValue("Re-sync");
    await expect(page.getByText(NEEDS_RUNS)).toBeVisible();

    const editor = await server.api("editor");
    const filled = await page
      .locator("form#monitor")
      .evaluate((form: HTMLFormElement) => Object.fromEntries(new FormData(form)) as Record<string, string>);
    for (const pipeline of ["Rebuild", null]) {
      const answer = await page.request.post(address, { form: { ...filled, pipeline: pipeline ?? "" } });
      expect(answer.status()).toBe(403);
      expect(await answer.text()).toContain(NEEDS_RUNS);
      await expect(editor.call("PATCH", `/monitors/${slug}`, { pipeline })).rejects.toThrow(
        /403.*Start and cancel runs/,
      );
    }

    await segment(page, "Sensitivity", "High").check();
    await follow(button(page, "Save"));
    expect(await stored(api, slug)).toMatchObject({ ...chosen, sensitivity: "high" });
  });
}

test("a viewer sees which pipeline a monitor starts, and cannot start it", async ({ api, server, signIn }) => {
  await addLake(api, server);
  await api.call("POST", "/monitors", { ...ABOVE, pipeline: "Rebuild" });
  await api.call("PATCH", "/monitors/volume", { pipeline: "Re-sync" });
  const page = await signIn("viewer", VOLUME);
  await expect(field(page, "Pipeline")).toHaveValue("Re-sync");
  await expect(field(page, "Pipeline")).toBeDisabled();

  await visit(page, `${MONITORS}/revenue`);
  await follow(link(page, "Rebuild"));
  await expect(button(page, "Start")).toBeDisabled();
  await expect(page.getByText(NEEDS_RUNS)).toBeVisible();
  expect((await page.request.post(`${page.url()}/runs`, { form: {} })).status()).toBe(403);
});

test("an HTTP call runs until it is removed, and then the anomaly says so", async ({ api, neighbour, signIn }) => {
  const page = await signIn("admin", PIPELINES);
  await follow(link(page, "Add an HTTP call"));
  await field(page, "Name").fill("Reload");
  await field(page, "URL").fill(`${neighbour.url}/jobs/reload`);
  await field(page, "Headers").fill("Authorization: Bearer the-loaders-token");
  await follow(button(page, "Save"));
  await follow(button(page, "Start"));
  await expect(runStatus(page)).toHaveText("Succeeded");
  expect(neighbour.received).toMatchObject([{ headers: { authorization: "Bearer the-loaders-token" } }]);

  await api.call("PATCH", "/monitors/volume", { pipeline: "Reload" });
  await follow(link(page, "Reload"));
  await follow(link(page, "Edit"));
  expect(await page.content()).not.toContain("the-loaders-token");
  await follow(button(page, "Remove"));
  await expect(page.locator("#confirmation")).toContainText("These monitors will start nothing: Volume.");
  await follow(button(page, "Yes, remove"));

  await visit(page, (await reportDrop(api)).url);
  await expect(page.getByTestId("anomaly-run")).toHaveText("No run was started: the pipeline is no longer deployed.");
  await visit(page, VOLUME);
  await expect(field(page, "Pipeline").locator(":checked")).toHaveText("Reload (no longer deployed)");
  await follow(button(page, "Save"));
  expect(await stored(api, "volume")).toMatchObject({ pipeline: "Reload" });
  await visit(page, MONITORS);
  await expect(page.getByTestId("gaps").filter({ hasText: "Reload is no longer deployed" })).toHaveCount(1);
});

test("a run is started, watched and cancelled", async ({ signIn }) => {
  const page = await signIn("operator", PIPELINES);
  await follow(button(row(page, "Rebuild"), "Start"));
  const reloaded = watchReloads(page);
  await expect(title(page)).toHaveText("Run 1");
  await expect(runStatus(page)).toHaveText("Running");
  await expect(page.getByRole("log")).toHaveText("Building");
  await expect(button(await signIn("editor", page.url()), "Cancel run")).toBeDisabled();

  await button(page, "Cancel run").click();
  await expect(runStatus(page)).toHaveText("Cancelled");
  await expect(page.locator("#run")).toContainText(/Cancelled by\s*operator@example.com/);
  await expect(button(page, "Start again")).toBeEnabled();
  expect(reloaded()).toBe(false);
});

test("an orchestrator is connected, and its job is started and cancelled", async ({ neighbour, signIn }) => {
  neighbour.answer = prefect();
  const page = await signIn("admin", PIPELINES);
  await follow(link(page, "Connect an orchestrator"));
  await field(page, "Name").fill("Platform");
  await segment(page, "Tool", "Prefect").check();
  await field(page, "URL").fill(`${neighbour.url}/api`);
  await follow(button(page, "Test connection"));
  await expect(page.locator("#tested")).toContainText("found 1 pipeline");
  await follow(button(page, "Save"));
  await expect(row(page, "Platform")).toContainText("Connected");

  await visit(page, PIPELINES);
  await follow(button(row(page, "load/nightly"), "Start"));
  await expect(runStatus(page)).toHaveText("Running");
  const outside = page.getByRole("link", { name: /Open in its orchestrator/ });
  await expect(outside).toHaveAttribute("href", `${neighbour.url}/runs/flow-run/r1`);
  await button(page, "Cancel run").click();
  await expect(runStatus(page)).toHaveText("Cancelled");
});

test("a spent budget pauses custom monitors and refuses starts", async ({ api, server, signIn, browserErrors }) => {
  const page = await signIn("admin", `${SETTINGS}/credits`);
  await field(page, "Credits a month").fill("5");
  await follow(button(page, "Save"));
  await api.call("POST", "/pipelines/Re-sync/runs");
  await expect(page.locator("#credits")).toContainText("The budget is spent.");
  await expect(row(page, "Re-sync").getByRole("cell")).toHaveText(["production", "1", "5"]);

  await visit(page, PIPELINES);
  browserErrors.expectRefusal(409);
  await follow(button(row(page, "Rebuild"), "Start"));
  await expect(page.locator("#problem")).toContainText("Out of credits");

  await api.call("PATCH", "/monitors/volume", { pipeline: "Re-sync" });
  await visit(page, (await reportDrop(api)).url);
  await expect(page.getByTestId("anomaly-run")).toContainText("out of credits");

  await addLake(api, server);
  await api.call("POST", "/monitors", ABOVE);
  await visit(page, `${MONITORS}/revenue`);
  const state = page.locator("#custom-monitor > .meta .badge");
  await expect(state).toHaveText("Paused");
  await expect(page.locator("#custom-monitor .banner.warn")).toContainText(/out of credits/i);
  await api.call("PATCH", "/credits", { budget: null });
  await expect(state).toHaveText("OK");
});
