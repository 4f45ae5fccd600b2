import {
  ANOMALIES,
  button,
  expect,
  follow,
  link,
  railCount,
  reportDrop,
  SETTINGS,
  segment,
  tableRow,
  test,
  title,
  visit,
} from "../fixtures/index.ts";

test("a new environment is apart from the first, and the switcher moves between them", async ({ api, signIn }) => {
  await reportDrop(api);
  const page = await signIn("admin", `${SETTINGS}/environments`);
  const switcher = page.locator(".switcher");
  await page.getByLabel("New environment").fill("staging");
  await follow(button(page, "Create"));
  await expect(page).toHaveURL("/e/staging/settings/environments");

  await follow(link(page, "Anomalies"));
  await expect(railCount(page)).toHaveText("0");
  await expect(page.getByText("Report your first sync")).toBeVisible();

  await switcher.locator("summary").click();
  await follow(link(switcher, "production"));
  await expect(page).toHaveURL(ANOMALIES);
  await expect(railCount(page)).toHaveText("1");

  const withNoRoleThere = await signIn("viewer");
  await expect(withNoRoleThere.locator(".switcher a")).toHaveText(["production"]);
});

test("a refused setting keeps what was typed, and a good one is saved", async ({ server, signIn, browserErrors }) => {
  const page = await signIn("admin", `${SETTINGS}/environments`);
  await page.getByLabel("Name", { exact: true }).fill("live");
  await page.getByLabel("Time zone").fill("Europe/Atlantis");
  await segment(page, "Default sensitivity", "High").check();
  await page.getByLabel("Days of history to keep").fill("90");
  browserErrors.expectRefusal(422);
  await follow(button(page, "Save"));
  await expect(page.getByRole("alert")).toContainText("“Europe/Atlantis” is not a time zone");

  await page.getByLabel("Time zone").fill("Europe/Berlin");
  await follow(button(page, "Save"));
  await expect(page.locator("#confirmation")).toContainText("History older than 90 days is deleted for good.");
  await follow(button(page, "Save anyway"));
  await expect(page).toHaveURL("/e/live/settings/environments");
  await expect(tableRow(page, "live")).toContainText(/Europe\/Berlin\s*High/);
  await expect(page.getByLabel("Days of history to keep")).toHaveValue("90");
  const api = await server.api("viewer", "live");
  expect(await api.monitor("volume")).toMatchObject({ sensitivity: "high" });
});

test("a renamed environment's old name keeps working in links and the API", async ({ api, signIn }) => {
  const { url, headline } = await reportDrop(api);
  const page = await signIn("admin", `${SETTINGS}/environments`);
  await page.getByLabel("Name", { exact: true }).fill("live");
  await follow(button(page, "Save"));

  await visit(page, url);
  await expect(title(page)).toHaveText(headline);
  expect(await api.anomalies()).toMatchObject([{ url: url.replace("/production/", "/live/") }]);
});
