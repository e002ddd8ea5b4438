import { createHmac, generateKeyPairSync, type KeyObject } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { base64url, type JWTPayload, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { freePort } from "../support/free-port.ts";
import { CLIENT_SECRET, OpenIdProvider, withoutBrowser } from "../support/openid-provider.ts";
import { DROVER } from "../support/programs.ts";
import { filesHolding } from "../support/stored-bytes.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET } from "./callers.ts";

const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
const curve = generateKeyPairSync("ec", { namedCurve: "P-256" });
const pem = (key: KeyObject) => key.export({ type: "spki", format: "pem" }).toString();
const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;
const placeholder = (name: string) => `\${${name}}`;

const CI = {
  JWTValidationPubKeys: [pem(curve.publicKey), `\ufeff${pem(rsa.publicKey).replaceAll("\n", "\r\n")}`],
  BoundIssuer: ["https://ci.example"],
  BoundAudiences: ["drover"],
  ClaimMappings: { ref: "ref" },
};
const claimsOfJob = (changes: JWTPayload = {}) => ({
  ...{ iss: "https://ci.example", aud: "drover", sub: "job", ref: "main", exp: inSeconds(600) },
  ...changes,
});
const signed = (changes?: JWTPayload, key = rsa.privateKey, alg = "RS256") =>
  new SignJWT(claimsOfJob(changes)).setProtectedHeader({ alg }).sign(key);

let cluster: Cluster;
let provider: OpenIdProvider;
let stranger: Caller;
let manager: Caller;
let callbackHost: string;
let RedirectURI: string;

async function addMethod(Name: string, Type: string, Config: object, Selector = "", more = {}) {
  await cluster.api("/v1/acl/auth-method", { Name, Type, MaxTokenTTL: "1h", Config, ...more });
  await cluster.api("/v1/acl/binding-rule", { AuthMethod: Name, Selector, BindType: "role", BindName: "ops" });
}

beforeAll(async () => {
  callbackHost = `127.0.0.1:${await freePort()}`;
  RedirectURI = `http://${callbackHost}/oidc/callback`;
  [cluster, provider] = await Promise.all([
    Cluster.start({ rootSecret: ROOT_SECRET }),
    OpenIdProvider.start([RedirectURI]),
  ]);
  [stranger, manager] = [new Caller(cluster), new Caller(cluster, cluster.token)];
  await cluster.api("/v1/acl/policy/jobs", { Rules: 'namespace "default" { policy = "read" }' });
  await cluster.api("/v1/acl/policy/nodes", { Rules: 'node { policy = "read" }' });
  await cluster.api("/v1/acl/role", { Name: "ops", Policies: [{ Name: "jobs" }] });
  await addMethod("ci", "JWT", CI, "value.ref == main");
  const TokenNameFormat = `${placeholder("auth_method_name")}:${placeholder("value.user")}`;
  await addMethod("sso", "OIDC", provider.config([RedirectURI]), "ops in list.groups", { TokenNameFormat });
});
afterAll(() => Promise.all([provider?.stop(), cluster?.stop()]));

const logIn = async (jwt: string | Promise<string>, AuthMethodName = "ci") =>
  stranger.tries("/v1/acl/login", { AuthMethodName, LoginToken: await jwt });
const tokenOf = (outcome: string): Json => {
  expect(outcome).toMatch(/^200/);
  return JSON.parse(outcome.slice(4));
};
const callerOf = (outcome: string) => new Caller(cluster, tokenOf(outcome).SecretID);
const indexNow = async () => (await cluster.request("/v1/nodes")).headers.get("X-Nomad-Index");

/** Signs in at the provider, and gives what a client would then send. */
async function answerFor(account: string, AuthMethodName = "sso") {
  const flow = { AuthMethodName, RedirectURI, ClientNonce: crypto.randomUUID() };
  const { AuthURL } = await stranger.gets("/v1/acl/oidc/auth-url", flow);
  const query = (await provider.signIn(AuthURL, account)).searchParams;
  return { ...flow, State: query.get("state"), Code: query.get("code"), Iss: query.get("iss") };
}
const complete = async (answer: object) => stranger.tries("/v1/acl/oidc/complete-auth", await answer);

describe("roles", () => {
  test("a change or a deletion holds at once, also for a request that is open", async () => {
    const { ID } = await cluster.api("/v1/acl/role", { Name: "shift", Policies: [{ Name: "jobs" }] });
    const token = await cluster.api("/v1/acl/token", { Type: "client", Roles: [{ Name: "shift" }] });
    const holder = new Caller(cluster, token.SecretID);
    const stream = await holder.request("/v1/event/stream");
    expect(await holder.tries("/v1/jobs")).toMatch(/^200/);

    await cluster.api(`/v1/acl/role/${ID}`, { Name: "night", Policies: [{ Name: "nodes" }] });
    expect(await holder.tries("/v1/jobs")).toMatch(DENIED);
    expect((await holder.gets("/v1/acl/token/self")).Roles).toEqual([{ ID, Name: "night" }]);
    expect(await holder.gets("/v1/acl/roles")).toEqual([await holder.gets("/v1/acl/role/name/night")]);
    expect(await holder.tries("/v1/acl/policy/nodes")).toMatch(/^200/);
    expect(await holder.tries("/v1/acl/role/name/ops")).toBe(await holder.tries("/v1/acl/role/name/absent"));

    const waiting = holder.tries(`/v1/nodes?index=${await indexNow()}`);
    await cluster.api(`/v1/acl/role/${ID}`, undefined, "DELETE");
    await cluster.api("/v1/acl/role", { Name: "night", Policies: [{ Name: "nodes" }] });
    expect(await waiting).toMatch(DENIED);
    expect(await holder.tries("/v1/nodes")).toMatch(DENIED);
    await cluster.submit({ id: "unseen" });
    const lines = await stream.text();
    expect(lines).toContain("error: Permission denied: this needs read-job");
    expect(lines).not.toContain("unseen");
    expect(await holder.gets("/v1/acl/roles")).toEqual([]);
  });
});

describe("a JWT", () => {
  test("gives a token with what the rules bind, for the method's time", async () => {
    const outcome = await logIn(`${await signed()}\r\n`);
    const token = tokenOf(outcome);
    expect(token).toMatchObject({ Name: "JWT-ci", Type: "client", Roles: [{ Name: "ops" }], ExpirationTTL: "1h0m0s" });
    expect(await callerOf(outcome).tries("/v1/jobs")).toMatch(/^200/);
    expect(await callerOf(outcome).tries("/v1/nodes")).toMatch(DENIED);
    expect(await logIn(signed({ aud: ["other", "drover"] }, curve.privateKey, "ES256"))).toMatch(/^200/);
  });

  const withPublicKeyAsSecret = () => {
    const text = [{ alg: "HS256" }, claimsOfJob()].map((part) => base64url.encode(JSON.stringify(part))).join(".");
    return `${text}.${createHmac("sha256", pem(rsa.publicKey)).update(text).digest("base64url")}`;
  };
  const withOwnKey = () => {
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const header = { alg: "ES256", jwk: publicKey.export({ format: "jwk" }) };
    return new SignJWT(claimsOfJob()).setProtectedHeader(header).sign(privateKey);
  };
  const altered = async () =>
    (await signed({ ref: "fork" })).replace(/\..*\./, `.${base64url.encode(JSON.stringify(claimsOfJob()))}.`);

  test.each([
    ["has expired", () => signed({ exp: inSeconds(-1) }), "has expired"],
    ["never expires", () => signed({ exp: undefined }), "no valid exp"],
    ["is not valid yet", () => signed({ nbf: inSeconds(500) }), "not valid yet"],
    ["is from the future", () => signed({ iat: inSeconds(500) }), "not valid yet"],
    ["has another issuer", () => signed({ iss: "https://ci.example.org" }), "issuer"],
    ["has no issuer", () => signed({ iss: undefined }), "no valid iss"],
    ["is for another audience", () => signed({ aud: "cloud" }), "audience"],
    ["has no audience", () => signed({ aud: undefined }), "no valid aud"],
    ["brings its own key", withOwnKey, "keys"],
    ["was altered", altered, "keys"],
    ["is unsigned", () => new UnsecuredJWT(claimsOfJob()).encode(), "algorithm"],
    ["takes the public key for a shared secret", withPublicKeyAsSecret, "algorithm"],
    ["is no JWT", () => "a.b.c", "not a signed JWT"],
    ["matches no rule", () => signed({ ref: "fork" }), "no binding rule"],
  ])("that %s is refused, and nothing is written", async (_, make, cause) => {
    const before = await indexNow();
    expect(await logIn(make())).toMatch(new RegExp(`^403 Permission denied: .*${cause}`));
    expect(await indexNow()).toBe(before);
  });

  test("is judged by the leeways and algorithms of its method", async () => {
    await addMethod("lax", "JWT", { ...CI, ExpirationLeeway: "10m", ClockSkewLeeway: "5m" });
    await addMethod("early", "JWT", {
      ...CI,
      JWTValidationPubKeys: [pem(rsa.publicKey)],
      NotBeforeLeeway: "1h",
      SigningAlgs: ["PS256"],
    });
    expect(await logIn(signed({ exp: inSeconds(-700) }), "lax")).toMatch(/^200/);
    expect(await logIn(signed({ exp: inSeconds(-901) }), "lax")).toMatch(DENIED);
    expect(await logIn(signed({ nbf: inSeconds(800) }), "lax")).toMatch(DENIED);
    expect(await logIn(signed({ nbf: inSeconds(800) }, rsa.privateKey, "PS256"), "early")).toMatch(/^200/);
    expect(await logIn(signed(), "early")).toMatch(/^403 .*algorithm/);
  });

  test("is checked against a provider's published keys", async () => {
    await addMethod("discovered", "JWT", { OIDCDiscoveryURL: provider.url, BoundAudiences: ["drover"] });
    await addMethod("keys", "JWT", { JWKSURL: `${provider.url}/jwks`, VerboseLogging: true });
    await addMethod("away", "JWT", { JWKSURL: `${provider.url}/absent` });
    expect(await logIn(provider.sign({ aud: "drover" }), "discovered")).toMatch(/^200/);
    expect(await logIn(provider.sign({ aud: "drover", iss: "other" }), "discovered")).toMatch(/^403 .*issuer/);
    expect(await logIn(provider.sign({ aud: "drover" }, rsa.privateKey), "discovered")).toMatch(/^403 .*keys/);
    expect(await logIn(provider.sign({ sub: "in-the-log" }), "keys")).toMatch(/^200/);
    await cluster.program("server").says(/in-the-log/);
    expect(await logIn(provider.sign({ aud: "cloud" }), "keys")).toMatch(/^403 .*audience/);
    expect(await logIn(provider.sign({}), "away")).toMatch(/^503 the identity provider did not give its keys/);
    expect(await logIn(provider.sign({ aud: "drover" }), "sso")).toMatch(/^400 .*not of type JWT/);
  });

  test("costs a provider in trouble few requests, however many try to log in", async () => {
    const asked: string[] = [];
    const keys = createServer(({ url = "" }, response) => {
      asked.push(url);
      if (url === "/moved") response.writeHead(302, { Location: "/elsewhere" });
      response.end(url === "/huge" ? " ".repeat(1_100_000) : "");
    });
    onTestFinished(() => keys.close().closeAllConnections());
    await once(keys.listen(0, "127.0.0.1"), "listening");
    const jwt = await signed();
    const causes = { moved: "answered 302, and a redirect is not followed", huge: "larger than 1000000 bytes" };
    for (const [name, cause] of Object.entries(causes)) {
      await addMethod(name, "JWT", { JWKSURL: `http://127.0.0.1:${(keys.address() as AddressInfo).port}/${name}` });
      const outcomes = await Promise.all(Array.from({ length: 12 }, () => logIn(jwt, name)));
      for (const outcome of outcomes) expect(outcome).toMatch(new RegExp(`^503 .*${cause}`));
    }
    expect(asked).not.toContain("/elsewhere");
    expect(asked.length).toBeLessThan(12);
  });

  test("gives a token that expires, or goes with its method", async () => {
    await addMethod("brief", "JWT", CI, "", { MaxTokenTTL: "1s" });
    const brief = callerOf(await logIn(signed(), "brief"));
    await until("it has expired", async () => DENIED.test(await brief.tries("/v1/jobs")));
    await cluster.api("/v1/acl/auth-method/brief", { MaxTokenTTL: "1h" });
    await cluster.api("/v1/acl/binding-rule", { AuthMethod: "brief", BindType: "management" });
    const lasting = callerOf(await logIn(signed(), "brief"));
    await lasting.gets("/v1/acl/auth-method/brief", undefined, "DELETE");
    expect(await lasting.tries("/v1/jobs")).toMatch(DENIED);
    expect(await manager.tries("/v1/acl/binding-rules")).not.toContain("brief");
  });
});

describe("an OpenID provider", () => {
  test("signs in those whom a rule matches, with a client secret or without", async () => {
    const answer = await answerFor("ops");
    expect(tokenOf(await complete(answer))).toMatchObject({ Name: "sso:ops", Roles: [{ Name: "ops" }] });
    expect(await complete(answer)).toMatch(/^403 .*invalid_grant/);
    expect(await complete(answerFor("guest"))).toMatch(/^403 .*no binding rule/);
    await addMethod("public", "OIDC", {
      ...provider.config([RedirectURI]),
      OIDCClientID: "public",
      OIDCClientSecret: "",
    });
    expect(await complete(answerFor("guest", "public"))).toMatch(/^200/);
  });

  test.each([
    [{ OIDCDisableUserInfo: true }, /^403 .*no binding rule/],
    [{ OIDCScopes: [] }, /^403 .*no binding rule/],
    [{ OIDCClientSecret: "wrong" }, /^403 .*identity provider refused/],
    [{ BoundAudiences: ["other"] }, /^403 .*audience/],
    [{ BoundIssuer: ["https://other.example"] }, /^403 .*issuer/],
  ])("heeds %j", async (changes, expected) => {
    await addMethod("changed", "OIDC", { ...provider.config([RedirectURI]), ...changes }, "ops in list.groups");
    expect(await complete(answerFor("ops", "changed"))).toMatch(expected);
  });

  test("is sent the client secret in the form, if it takes it nowhere else", async () => {
    provider.refusesBasic = true;
    const outcome = await complete(answerFor("ops"));
    provider.refusesBasic = false;
    expect(outcome).toMatch(/^200/);
  });

  test("sends a browser only to an address that is listed exactly", async () => {
    for (const other of [
      `${RedirectURI}/`,
      `${RedirectURI}?a`,
      RedirectURI.replace(/:\d+/, ":1"),
      RedirectURI.toUpperCase(),
    ]) {
      const flow = { AuthMethodName: "sso", RedirectURI: other, ClientNonce: "n" };
      expect(await stranger.tries("/v1/acl/oidc/auth-url", flow)).toMatch(/^400 .*AllowedRedirectURIs/);
    }
  });

  test("is believed only for the login that was begun, and until then nothing is written", async () => {
    await addMethod("twin", "OIDC", provider.config([RedirectURI]));
    const before = await indexNow();
    const [own, other] = [await answerFor("ops"), await answerFor("ops")];
    for (const changes of [
      { State: "made-up" },
      { State: other.State },
      { ClientNonce: "guess" },
      { AuthMethodName: "twin" },
    ]) {
      expect(await complete({ ...own, ...changes })).toMatch(/^403 .*this login was begun with another/);
    }
    expect(await complete({ ...own, Iss: "https://other.example" })).toMatch(/^403 .*another issuer/);
    // PKCE ties a code to its own login.
    expect(await complete({ ...own, Code: other.Code })).toMatch(/^403 .*invalid_grant/);
    expect(await indexNow()).toBe(before);
    expect(await complete(own)).toMatch(/^200/);
  });

  test.each([
    ["another nonce", { nonce: "other" }, undefined],
    ["another audience", { aud: "other" }, undefined],
    ["another issuer", { iss: "https://other.example" }, undefined],
    ["a time that has passed", { exp: inSeconds(-1) }, undefined],
    ["another key", {}, rsa.privateKey],
  ])("is not believed if its ID token has %s", async (_, changes, key) => {
    onTestFinished(() => {
      provider.tamper = null;
    });
    provider.tamper = (claims) => provider.sign(claims);
    expect(await complete(answerFor("ops"))).toMatch(/^200/);
    provider.tamper = (claims) => provider.sign({ ...claims, ...changes }, key);
    expect(await complete(answerFor("ops"))).toMatch(/^403 Permission denied: the (JWT|ID token)/);
  });

  test("has a client secret that is never shown or stored in the clear, and outlasts a change and a rotation", async () => {
    const method = await cluster.api("/v1/acl/auth-method/sso");
    expect(method.Config.OIDCClientSecret).toBe("redacted");
    await cluster.api("/v1/acl/auth-method/sso", { ...method, Default: true });
    await cluster.api("/v1/operator/keyring/rotate?full=true&now=true", {});
    expect(await complete(answerFor("ops"))).toMatch(/^200/);
    expect(await stranger.tries("/v1/acl/auth-methods")).not.toContain(provider.url);
    expect(filesHolding(join(cluster.dir, "server"), provider.url)).not.toEqual([]);
    expect(filesHolding(join(cluster.dir, "server"), CLIENT_SECRET)).toEqual([]);
  });
});

const method = (Config: object, more = {}) => [
  "auth-method",
  { Name: "bad", Type: "JWT", MaxTokenTTL: "1h", Config, ...more },
];
const rule = (more: object) => ["binding-rule", { AuthMethod: "ci", BindType: "role", BindName: "ops", ...more }];

test.each([
  [...method({ ...CI, JWKSCACert: "x" }), "JWKSCACert"],
  [...method({ ...CI, DiscoveryCaPem: ["x"] }), "DiscoveryCaPem"],
  [...method({ ...CI, OIDCClientAssertion: { KeySource: "nomad" } }), "OIDCClientAssertion"],
  [...method({ ...CI, BoundAudience: ["x"] }), "BoundAudience: is not a field"],
  [...method({ ...CI, OIDCScopes: ["x"] }), "OIDCScopes: is only for"],
  [...method({ ...CI, SigningAlgs: ["HS256"] }), "SigningAlgs"],
  [...method({ ...CI, JWKSURL: "https://keys.invalid" }), "exactly one of"],
  [...method({ JWKSURL: "http://keys.invalid" }), "JWKSURL: must be an https URL"],
  [...method({ JWTValidationPubKeys: ["text"] }), "JWTValidationPubKeys[0]"],
  [...method({}, { Type: "OIDC" }), "AllowedRedirectURIs: is required"],
  [...method(CI, { MaxTokenTTL: "" }), "MaxTokenTTL: is required"],
  [...method(CI, { TokenNameFormat: placeholder("value.absent") }), "TokenNameFormat"],
  [...method(CI, { Default: true }), "default ACL auth method already exists"],
  [...rule({ Selector: "ops in" }), "Selector: expected"],
  [...rule({ Selector: "ops in groups" }), "neither value.NAME nor list.NAME"],
  [...rule({ BindName: placeholder("list.groups") }), "BindName"],
  [...rule({ BindType: "management" }), "BindName: must be empty"],
  [...rule({ AuthMethod: "absent" }), "absent not found"],
  ["role", { Name: "ops", Policies: [{ Name: "jobs" }] }, "already exists"],
  ["role", { Name: "new", Policies: [{ Name: "absent" }] }, "cannot find policy"],
])("%s %# is refused by what is wrong with it", async (kind, body, cause) => {
  const outcome = await manager.tries(`/v1/acl/${kind}`, body);
  expect([outcome.slice(0, 3), outcome]).toEqual(["400", expect.stringContaining(cause)]);
});

test("a change of a binding rule keeps a selector that it leaves out, and clears an empty one", async () => {
  await addMethod("narrow", "JWT", CI, "value.ref == main");
  const { ID } = (await cluster.api("/v1/acl/binding-rules")).find(({ AuthMethod }: Json) => AuthMethod === "narrow");
  await cluster.api(`/v1/acl/binding-rule/${ID}`, { Description: "only the main branch" });
  expect(await logIn(signed({ ref: "fork" }), "narrow")).toMatch(DENIED);
  await cluster.api(`/v1/acl/binding-rule/${ID}`, { Selector: "" });
  expect(await logIn(signed({ ref: "fork" }), "narrow")).toMatch(/^200/);
});

test("a one-time secret gives its token once, and not after that is revoked", async () => {
  const caller = await Caller.with(cluster, "brief", 'node { policy = "read" }');
  const make = async () => ({
    OneTimeSecretID: (await caller.gets("/v1/acl/token/onetime", {})).OneTimeToken.OneTimeSecretID,
  });
  const exchange = (body: object) => stranger.tries("/v1/acl/token/onetime/exchange", body);
  const first = await make();
  expect(await new Caller(cluster, first.OneTimeSecretID).tries("/v1/nodes")).toMatch(DENIED);
  const [taken, refused] = (await Promise.all([exchange(first), exchange(first)])).sort();
  expect(tokenOf(taken).Token).toMatchObject({ AccessorID: caller.accessor, SecretID: caller.secret });
  expect(refused).toMatch(DENIED);
  const second = await make();
  await cluster.api(`/v1/acl/token/${caller.accessor}`, undefined, "DELETE");
  expect(await exchange(second)).toMatch(DENIED);
});

test("the history names who logged in and what they did, and holds no secret", async () => {
  const jwt = await signed({ sub: "nightly" });
  const { SecretID } = tokenOf(await logIn(jwt));
  await new Caller(cluster, SecretID).gets("/v1/acl/token/onetime", {});
  const own = await cluster.exits(0, "history", "--author", "nightly");
  expect(own).toMatch(/Logged in through "ci".*with the roles ops/);
  expect(own).toContain("Created a one-time token");
  const all = await manager.tries("/drover/v1/history");
  expect(all).toContain("the OIDC auth method");
  for (const secret of [jwt, SecretID, CLIENT_SECRET]) expect(all).not.toContain(secret);
});

describe("drover", () => {
  const acl = (line: string, ...more: string[]) => cluster.json("acl", ...line.split(" "), ...more);

  test("sets up a CI job's login, which then needs no stored secret", async () => {
    await acl("role create --name builds --policy jobs");
    expect((await acl("role update --policy nodes builds")).Policies).toHaveLength(2);
    const config = cluster.file("ci.json", `\ufeff${JSON.stringify(CI)}\r\n`);
    await acl(`auth-method create --name builds --type jwt --max-token-ttl 5m --config @${config}`);
    expect(await acl("auth-method update --max-token-ttl 10m builds")).toMatchObject({ MaxTokenTTL: "10m0s" });
    const create = "acl binding-rule create --auth-method builds --bind-type role --bind-name builds --selector";
    const made = await cluster.exits(0, ...create.split(" "), "value.branch == main");
    expect(made).toContain("matches nobody until the auth method maps value.branch");
    await acl(`binding-rule update ${/^ID +(\w{8})/m.exec(made)?.[1]} --selector`, "value.ref == main");

    const env = { NOMAD_TOKEN: "", DROVER_LOGIN_TOKEN: await signed() };
    const { stdout } = await cluster.launch([...DROVER, "login", "--method", "builds", "--secret-only"], { env }).ended;
    expect(await cluster.exits(0, "acl", "token", "self", "--token", stdout)).toMatch(/Roles +builds/);
    expect((await acl("token create --role-name builds")).Roles).toMatchObject([{ Name: "builds" }]);
    expect(await cluster.exits(0, "acl", "auth-method", "info", "builds")).toMatch(/BoundAudiences +drover/);
    await acl("auth-method delete builds");
    await acl("role delete builds");
  });

  test.each([
    ["ops", /Name +sso:ops/],
    ["nobody", /Error: The identity provider refused: access_denied/],
  ])("logs %s in with a browser", async (account, expected) => {
    const login = cluster.launch([...DROVER, "login", "--oidc-callback-addr", callbackHost], withoutBrowser(cluster));
    const [authUrl] = await login.says(/http:\S+(?=\n)/);
    expect((await fetch(`${RedirectURI}?state=other&code=other`)).status).toBe(404);
    await (await fetch(await provider.signIn(authUrl, account))).text();
    expect((await login.ended).output).toMatch(expected);
    await until("the browser is opened", () => readFileSync(join(cluster.dir, "opened"), "utf8").trim() === authUrl);
  });

  test("restores it all from a snapshot, on a server with other keys", async () => {
    const holder = tokenOf(await logIn(signed()));
    const { OneTimeSecretID } = (await cluster.api("/v1/acl/token/onetime", {})).OneTimeToken;
    await cluster.exits(0, "snapshot", "save", "login.snap");
    const old = cluster;
    onTestFinished(() => old.stop());
    cluster = await Cluster.start({ rootSecret: ROOT_SECRET });
    stranger = new Caller(cluster);
    await cluster.exits(0, "snapshot", "restore", join(old.dir, "login.snap"));
    expect(await new Caller(cluster, holder.SecretID).tries("/v1/jobs")).toMatch(/^200/);
    expect(await complete(answerFor("ops"))).toMatch(/^200/);
    expect(await stranger.tries("/v1/acl/token/onetime/exchange", { OneTimeSecretID })).toMatch(DENIED);
  });
});
