// Nomad's own CLI and a real browser, against a real OpenID provider.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, ROOT_SECRET } from "../security/callers.ts";
import { launchBrowser, openPage, shows } from "../support/browser.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { CLIENT_SECRET, OpenIdProvider, withoutBrowser } from "../support/openid-provider.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
let browser: Browser;
let provider: OpenIdProvider;
let callbackHost: string;

async function nomad(line: string, ...more: string[]) {
  const { code, output } = await cluster.nomad(...line.split(" "), ...more);
  expect(code, output).toBe(0);
  return output;
}
const nomadJson = async (line: string, ...more: string[]): Promise<Json> => JSON.parse(await nomad(line, ...more));

beforeAll(async () => {
  [cluster, browser] = await Promise.all([Cluster.start({ rootSecret: ROOT_SECRET }), launchBrowser()]);
  callbackHost = `127.0.0.1:${await freePort()}`;
  const redirectUris = [`http://${callbackHost}/oidc/callback`, `${cluster.url}/ui/settings/tokens`];
  provider = await OpenIdProvider.start(redirectUris);
  await cluster.submit({ id: "shop" });
  await cluster.api("/v1/acl/policy/jobs", { Rules: 'namespace "default" { policy = "read" }' });

  await nomad("acl role create -name ops -policy jobs");
  const create = "acl auth-method create -token-locality global -max-token-ttl 1h";
  await nomad(`${create} -name sso -type OIDC -default -config`, JSON.stringify(provider.config(redirectUris)));
  const ci = { JWKSURL: `${provider.url}/jwks`, BoundAudiences: ["ci"], ClockSkewLeeway: "1m" };
  await nomad(`${create} -name ci -type JWT -config`, JSON.stringify(ci));
  await nomad(
    "acl binding-rule create -auth-method sso -bind-type role -bind-name ops -selector",
    "ops in list.groups",
  );
  await nomad("acl binding-rule create -auth-method ci -bind-type policy -bind-name jobs");
});
afterAll(() => Promise.all([browser?.close(), provider?.stop(), cluster?.stop()]));

test("nomad acl reads, changes and deletes roles, auth methods and binding rules", async () => {
  const role = await nomadJson("acl role create -json -name spare -policy jobs");
  await nomad(`acl role update -description reserve ${role.ID}`);
  expect(await nomad("acl role info -by-name spare")).toMatch(/Description += reserve/);
  expect(await nomad("acl role list")).toContain("spare");
  expect(await nomad("acl token create -role-name spare")).toContain(role.ID);
  await nomad(`acl role delete ${role.ID}`);

  await nomad("acl auth-method update -max-token-ttl 2h sso");
  const info = await nomad("acl auth-method info sso");
  expect(info).toMatch(/Max Token TTL += 2h0m0s/);
  expect(info).not.toContain(CLIENT_SECRET);
  expect(await nomad("acl auth-method list")).toMatch(/sso +OIDC +true/);

  const rule = await nomadJson("acl binding-rule create -json -auth-method ci -bind-type management");
  await nomad(`acl binding-rule update -description spare ${rule.ID}`);
  expect(await nomad(`acl binding-rule info ${rule.ID}`)).toMatch(/Bind Type += management/);
  expect(await nomad("acl binding-rule list")).toContain("spare");
  await nomad(`acl binding-rule delete ${rule.ID}`);
});

test("nomad login takes a JWT", async () => {
  const command = ["nomad", "login", "-json", "-method", "ci", "-login-token", await provider.sign({ aud: "ci" })];
  const { stdout } = await cluster.launch(command, withoutBrowser(cluster)).ended;
  expect(await new Caller(cluster, JSON.parse(stdout).SecretID).tries("/v1/jobs")).toContain("shop");
});

test("nomad login signs in at the provider", async () => {
  const opened = join(cluster.dir, "opened");
  rmSync(opened, { force: true });
  const login = cluster.launch(["nomad", "login", "-oidc-callback-addr", callbackHost], withoutBrowser(cluster));
  const authUrl = await until("a browser is opened", () => /^\S+(?=\n)/.exec(readFileSync(opened, "utf8"))?.[0]);
  await (await fetch(await provider.signIn(authUrl, "ops"))).text();
  expect((await login.ended).output).toMatch(/Successfully logged in via OIDC and sso.* ops\n/s);
});

test("the console signs in at the provider, and comes back to its page", async () => {
  const { page, button } = await openPage(browser, `${cluster.url}/ui/jobs?namespace=default`, {
    mayAsk: provider.url,
  });
  const signInAs = async (account: string) => {
    await button("Sign in with sso").click();
    await page.getByLabel("Account").fill(account);
    await button("Continue").click();
  };
  await button("Sign in").click();
  await signInAs("guest");
  await shows(page.getByRole("dialog").getByRole("alert"), "no binding rule");
  await page.context().clearCookies();
  await signInAs("ops");
  await shows(page.getByRole("table"), "shop");
  expect(page.url()).toBe(`${cluster.url}/ui/jobs?namespace=default`);
  await button("Token").click();
  await shows(page.getByRole("dialog"), "Its roles: ops");
});

test("the console takes a JWT, and no callback that it did not ask for", async () => {
  const { page, link, confirm } = await openPage(browser, `${cluster.url}/ui/settings/tokens?state=a&code=b`);
  await shows(page.getByRole("dialog").getByRole("alert"), "not begun in this tab");
  await page.getByLabel("Kind of secret").selectOption("ci");
  await page.getByLabel("JWT", { exact: true }).fill(await provider.sign({ aud: "ci" }));
  await confirm("Sign in");
  await link("Jobs").click();
  await shows(page.getByRole("table"), "shop");
});

test("ui -authenticate opens the console, through a link that works once", async () => {
  const linkIn = (output: string) => /http:\S+/.exec(output)?.[0] ?? "";
  const first = await openPage(browser, linkIn(await nomad("ui -authenticate -show-url")));
  await first.button("Token").click();
  await shows(first.page.getByRole("dialog"), "Bootstrap Token");
  expect(first.page.url()).not.toContain("ott");

  const link = linkIn(await cluster.exits(0, "ui", "--authenticate", "--show-url", "sho"));
  expect(link).not.toContain(cluster.token);
  const { page } = await openPage(browser, link);
  await shows(page.getByRole("heading", { level: 1 }), "shop");
  await page.goto(link);
  await shows(page.getByRole("dialog").getByRole("alert"), "one-time token");
});
