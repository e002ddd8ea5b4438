import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Caller } from "../security/callers.ts";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { OpenIdProvider } from "../support/openid-provider.ts";
import { until } from "../support/until.ts";

const rootSecret = randomBytes(32).toString("hex");
let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start({ rootSecret, heartbeatTtl: "2s" }), launchBrowser()]);
  for (const Name of ["shop", "payroll"]) {
    await cluster.api("/v1/namespace", { Name });
    await cluster.submit({ id: `${Name}-job`, job: { Namespace: Name } });
  }
});

afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

test("a token signs in, sees only its own namespace, and is in no address", async () => {
  const Rules = 'namespace "shop" { policy = "read" }\nnode { policy = "read" }';
  await cluster.api("/v1/acl/policy/shop", { Name: "shop", Rules });
  const { SecretID } = await cluster.api("/v1/acl/token", { Name: "reader", Type: "client", Policies: ["shop"] });
  const { page, requested, button, link, region, confirm, announced } = await openPage(browser, `${cluster.url}/ui/`);
  const dialog = page.getByRole("dialog");

  await button("Enter a token").click();
  await page.getByLabel("Secret ID").fill(rootSecret);
  await button("Sign in", dialog).click();
  await shows(dialog.getByRole("alert"), "Permission denied");
  await page.getByLabel("Secret ID").fill(SecretID);
  await confirm("Sign in");
  await shows(region("Needs attention"), "shop-job");
  await shows(page.getByRole("main"), "DROVER_JOIN_TOKEN");
  expect(await page.content()).not.toContain("payroll");

  await link("Jobs").click();
  await link("shop-job").click();
  await link("View its file").waitFor();
  await button("Stop").press("Enter");
  await announced("It needs deregister-job in the namespace shop");
  expect(await dialog.count()).toBe(0);
  await link("Services").click();
  await shows(page.getByRole("main"), "Namespaces that your token may not read are left out");

  await button("Token").click();
  await shows(dialog, "reader");
  await confirm("Sign out");
  await shows(page.getByRole("main"), "Sign in to see this");
  expect(requested.join()).not.toContain(SecretID);
});

test("the namespace switch narrows the pages, and stays in their links", async () => {
  const { page, button, link, region, confirm } = await openPage(browser, `${cluster.url}/ui/jobs`);
  await button("Sign in").click();
  await page.getByLabel("Secret ID").fill(cluster.token);
  await confirm("Sign in");
  await shows(page.getByRole("table"), "shop-job");

  await page.getByLabel("Namespace").selectOption("payroll");
  await link("Cluster").click();
  await shows(region("Needs attention"), "payroll-job");
  expect(await page.getByRole("main").textContent()).not.toContain("shop-job");
  expect(page.url()).toContain("namespace=payroll");
});

test("the region switch shows another region's jobs", async () => {
  const second = 'binding = "EU"\ndatabase_name = "eu"\ndatabase_id = "eu"\nmigrations_dir = "migrations"';
  const config = `${readFileSync("wrangler.toml", "utf8")}\n[[d1_databases]]\n${second}\n`
    .replace('database = "DB" }', 'database = "DB" }, { name = "eu", database = "EU" }')
    .replaceAll('"migrations"', JSON.stringify(resolve("migrations")));
  const both = await Cluster.start({ serverArgs: ["--config", cluster.file("regions.toml", config)] });
  onTestFinished(() => both.stop());
  await both.submit({ id: "at-home" });
  await both.submit({ id: "abroad", job: { Region: "eu" } });

  const { page, link } = await openPage(browser, `${both.url}/ui/jobs`);
  await shows(page.getByRole("table"), "at-home");
  await page.getByLabel("Region").selectOption("eu");
  await link("abroad").click();
  await page.reload();
  await shows(page.getByRole("main"), "1 unplaced");
});

test("what was typed outlasts its token and a sign-in at a provider, is never stored, and goes on signing out", async () => {
  const callbacks = [`${cluster.url}/ui/settings/tokens`];
  const provider = await OpenIdProvider.start(callbacks);
  onTestFinished(() => provider.stop());
  const method = { Name: "sso", Type: "OIDC", TokenLocality: "local", MaxTokenTTL: "1h" };
  await cluster.api("/v1/acl/auth-method", { ...method, Config: provider.config(callbacks) });
  await cluster.api("/v1/acl/binding-rule", { AuthMethod: "sso", BindType: "management" });
  await cluster.api("/v1/var/app", { Items: { key: "old" } });
  await cluster.submit({ id: "mailer", type: "batch", job: { ParameterizedJob: { MetaRequired: ["to"] } } });
  const { AccessorID, SecretID } = await cluster.api("/v1/acl/token", { Type: "management" });
  const { page, button, link, region, confirm, announced } = await openPage(browser, `${cluster.url}/ui/variables`, {
    token: SecretID,
  });
  const value = page.getByLabel("Value of item 1");
  await link("app").click();
  await button("Edit").click();
  await value.fill("secret edit");
  await link("Variables").click();
  await link("New variable").click();
  await value.fill("secret addition");
  await link("Jobs").click();
  await link("mailer").click();
  await button("Dispatch").click();
  await page.getByLabel("to", { exact: true }).fill("ops");
  await page.getByLabel("Payload").fill("secret payload");

  await cluster.api(`/v1/acl/token/${AccessorID}`, undefined, "DELETE");
  await button("Sign in with sso").waitFor();
  const [tab] = await Promise.all([page.context().waitForEvent("page"), button("Sign in with sso").click()]);
  await tab.getByLabel("Account").fill("ops");
  // The tab may close before the click has been acknowledged.
  await button("Continue", tab)
    .click()
    .catch((error) => expect(tab.isClosed(), error.message).toBe(true));
  await until("that tab has closed", () => tab.isClosed());
  expect(await page.getByLabel("Payload").inputValue()).toBe("secret payload");
  expect(await page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state])")).not.toContain("secret");
  await confirm("Dispatch");
  await announced("Dispatched");

  await link("Edit app").click();
  await button("Save").click();
  await announced("Saved app");
  expect((await cluster.api("/v1/var/app")).Items).toEqual({ key: "secret edit" });
  await region("Unsaved: New variable").getByRole("link").click();
  expect(await value.inputValue()).toBe("secret addition");

  await button("Token").click();
  await shows(page.getByRole("dialog"), "It also discards what you have not saved: New variable");
  await confirm("Sign out");
  await button("Enter a token").click();
  await page.getByLabel("Secret ID").fill(cluster.token);
  await confirm("Sign in");
  expect(await value.inputValue()).toBe("");
});

test("only what a token may do is offered, and a token that may do more takes its place", async () => {
  await cluster.startAgent({ name: "alpha" });
  const alloc = await until("it is placed", async () => (await cluster.api("/v1/allocations?namespace=shop"))[0]);
  await cluster.kill("alpha");
  await until("it is down", async () => (await cluster.node("alpha")).Status === "down");
  await cluster.api("/v1/var/db?namespace=shop", { Items: { key: "value" } });
  const rules = `node { policy = "read" }
    namespace "shop" {
      policy       = "scale"
      capabilities = ["alloc-exec"]
      variables {
        path "db"    { capabilities = ["read"] }
        path "other" { capabilities = ["write", "destroy"] }
      }
    }`;
  const scaler = await Caller.with(cluster, "scaler", rules);
  expect(Object.keys((await scaler.gets("/drover/v1/rights")).Namespaces)).toEqual(["shop"]);
  const policiesNamed = (name: string) => scaler.gets(`/v1/acl/policies?filter=Name == "${name}"`);
  expect([await policiesNamed("scaler"), await policiesNamed("shop")]).toMatchObject([[{ Name: "scaler" }], []]);
  const { page, button, confirm, announced } = await openPage(browser, `${cluster.url}/ui/jobs/shop-job@shop`, {
    token: scaler.secret,
  });
  const lacks = async (name: string, right: string) => {
    await eventually(() => button(name).getAttribute("title")).toContain(`It needs ${right}`);
    expect(await button(name).isDisabled()).toBe(true);
  };
  await lacks("Stop", "deregister-job");
  expect(await button("Scale").isDisabled()).toBe(false);
  await page.goto(`${cluster.url}/ui/variables/var/db@shop`);
  await lacks("Edit", "write on");
  await lacks("Delete", "destroy on");
  expect(await button("Show values").isDisabled()).toBe(false);
  await page.goto(`${cluster.url}/ui/allocations/${alloc.ID}?tab=terminal`);
  await lacks("Open a terminal", "alloc-node-exec");
  await page.getByRole("link", { name: "alpha" }).click();
  await lacks("Purge", "node: write");

  await button("Token").click();
  await button("Use another token").click();
  await page.getByLabel("Secret ID").fill(cluster.token);
  await confirm("Sign in");
  await button("Purge").click();
  await confirm("Purge");
  await announced("Purged alpha");
  expect(await cluster.api("/v1/nodes")).toEqual([]);
});
