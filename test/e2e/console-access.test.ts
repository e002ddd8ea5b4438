import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";

const rootSecret = randomBytes(32).toString("hex");
let cluster: Cluster;
let browser: Browser;

beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start({ rootSecret }), launchBrowser()]);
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
  const { page, requested, button, link, region, confirm } = await openPage(browser, `${cluster.url}/ui/`);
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
  await button("Stop").click();
  await button("Stop", dialog).click();
  await shows(dialog.getByRole("alert"), "Permission denied");
  await page.keyboard.press("Escape");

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
