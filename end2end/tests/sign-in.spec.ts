import { ANOMALIES, button, expect, follow, test, title, visit } from "../fixtures/index.ts";

test("the printed link makes the first admin, once", async ({ page, server, browserErrors }) => {
  const address = /\S+\/join\/\S+/.exec(server.output)?.[0] ?? "";
  await visit(page, "/");
  await expect(page.getByText("Nobody has an account yet")).toBeVisible();

  await visit(page, address);
  await page.getByLabel("Email").fill("first@example.com");
  await page.getByLabel("Password").fill("short");
  browserErrors.expectRefusal(422);
  await follow(button(page, "Create account"));
  await expect(page.getByRole("alert")).toContainText("characters");
  await expect(page.getByLabel("Email")).toHaveValue("first@example.com");

  await page.getByLabel("Password").fill("a long enough password");
  await follow(button(page, "Create account"));
  await expect(page).toHaveURL(ANOMALIES);
  await expect(page.locator(".account summary")).toContainText(/first@example.com\s*admin/);

  browserErrors.expectRefusal(404);
  await visit(page, address);
  await expect(title(page)).toHaveText("Not found");
});

test("signing in leads back to the page asked for, until signing out", async ({ page, server, browserErrors }) => {
  const { email, password } = await server.account("editor");
  await visit(page, `${ANOMALIES}?status=all`);
  await page.getByLabel("Email").fill(email);
  await page.getByLabel("Password").fill("not the password");
  browserErrors.expectRefusal(401);
  await follow(button(page, "Sign in"));
  await expect(page.getByRole("alert")).toContainText("password");

  await page.getByLabel("Password").fill(password);
  await follow(button(page, "Sign in"));
  await expect(page).toHaveURL(`${ANOMALIES}?status=all`);

  await page.locator(".account summary").click();
  await follow(button(page, "Sign out"));
  await visit(page, ANOMALIES);
  await expect(title(page)).toHaveText("Sign in");
});
