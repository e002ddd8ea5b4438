import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { allow } from "../../src/api/auth/allow.ts";
import { methodsOf, type Route } from "../../src/api/kit/route.ts";
import { ROUTES } from "../../src/api/route-table.ts";
import { NAMESPACE_CAPABILITIES } from "../../src/model/acl/policy-rules.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "./callers.ts";

// Only the table is read here. The routes themselves run in workerd.
vi.mock("cloudflare:workers", () => ({ DurableObject: class {} }));

/** In the name of everything that the callers below must not see: a namespace, job, service, variable, node and pool. */
const HIDDEN = "hidden";
const PUBLIC = [
  "/.well-known/jwks.json",
  "/.well-known/openid-configuration",
  "/drover/v1/regions/:region/.well-known/openid-configuration",
  "/v1/agent/health",
];

/** These ask for no token, and so must answer the same to any. Each is given a made-up proof. */
const TO_LOG_IN: Record<string, { body?: object; outcome: RegExp }> = {
  "/v1/acl/auth-methods": { outcome: /^200 (?!.*hidden)/ },
  "/v1/acl/login": { body: { AuthMethodName: "JWT", LoginToken: ROOT_SECRET }, outcome: DENIED },
  "/v1/acl/oidc/auth-url": {
    body: { AuthMethodName: "OIDC", RedirectURI: "http://localhost/other", ClientNonce: "n" },
    outcome: /^400 (?!.*hidden).*AllowedRedirectURIs/,
  },
  "/v1/acl/oidc/complete-auth": {
    body: { AuthMethodName: "OIDC", RedirectURI: "http://localhost/hidden", ClientNonce: "n", State: "s", Code: "c" },
    outcome: DENIED,
  },
  "/v1/acl/token/onetime/exchange": { body: { OneTimeSecretID: ROOT_SECRET }, outcome: DENIED },
};

const EVERYTHING_ELSEWHERE = `namespace "elsewhere" {
  capabilities = ${JSON.stringify(NAMESPACE_CAPABILITIES.filter((capability) => capability !== "deny"))}
  variables { path "*" { capabilities = ["list", "read", "write", "destroy"] } }
}`;

let cluster: Cluster;
let alloc: Json;
let deploymentId: string;
let outsider: Caller;
let expired: Caller;
let accessor: string;
let scalingPolicyId: string;
let claim: Json;
let roleId: string;
let ruleId: string;

beforeAll(async () => {
  const nodes = [{ name: HIDDEN, pool: HIDDEN }, { name: "neighbour" }];
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes, heartbeatTtl: "10m" });
  outsider = await Caller.with(cluster, "outsider", EVERYTHING_ELSEWHERE);
  expired = await managerFor("1ms");
  await cluster.api("/v1/namespace", { Name: "elsewhere" });
  await cluster.api("/v1/quota", { Name: HIDDEN });
  await cluster.api(`/v1/acl/policy/${HIDDEN}`, { Rules: EVERYTHING_ELSEWHERE });
  await cluster.api("/v1/namespace", { Name: HIDDEN });
  const Volume = { Name: HIDDEN, Namespace: HIDDEN, PluginID: "mkdir", NodePool: HIDDEN };
  await cluster.api("/v1/volume/host/create", { Volume });
  const group = { Scaling: { Min: 0, Max: 5 }, Volumes: { data: { Type: "host", Source: HIDDEN, Sticky: true } } };
  const task = { Services: [{ Name: HIDDEN, Provider: "nomad" }] };
  alloc = await runIn(cluster, HIDDEN, { id: HIDDEN, job: { NodePool: HIDDEN }, group, task });
  [{ ID: scalingPolicyId }] = await cluster.api(`/v1/scaling/policies?namespace=${HIDDEN}`);
  [claim] = await cluster.api(`/v1/volumes/claims?namespace=${HIDDEN}`);
  await cluster.api(`/drover/v1/intentions?namespace=${HIDDEN}`, { Source: "*", Destination: HIDDEN, Action: "deny" });
  await cluster.api(`/v1/var/${HIDDEN}?namespace=${HIDDEN}`, { Items: { key: HIDDEN } });
  deploymentId = await until("the deployment is over", async () => {
    const deployment = await cluster.api(`/v1/job/${HIDDEN}/deployment?namespace=${HIDDEN}`);
    return deployment.Status === "successful" && deployment.ID;
  });
  roleId = (await cluster.api("/v1/acl/role", { Name: HIDDEN, Policies: [{ Name: HIDDEN }] })).ID;
  const OIDCDiscoveryURL = `${cluster.url}/${HIDDEN}`;
  const client = { OIDCClientID: HIDDEN, AllowedRedirectURIs: [`http://localhost/${HIDDEN}`] };
  for (const [Name, more] of Object.entries({ JWT: {}, OIDC: client })) {
    await cluster.api("/v1/acl/auth-method", {
      Name,
      Type: Name,
      MaxTokenTTL: "1h",
      Config: { OIDCDiscoveryURL, ...more },
    });
  }
  ruleId = (await cluster.api("/v1/acl/binding-rule", { AuthMethod: "JWT", BindType: "role", BindName: HIDDEN })).ID;
  accessor = (await cluster.api("/v1/acl/token/self")).AccessorID;
});
afterAll(() => cluster?.stop());

async function managerFor(ExpirationTTL: string) {
  return new Caller(cluster, (await cluster.api("/v1/acl/token", { Type: "management", ExpirationTTL })).SecretID);
}

/** Each path names records that exist, so a 404 cannot pass for a refusal. */
function pathOf({ path }: Route, namespace: string) {
  const ids: [RegExp, string][] = [
    [/\/deployment\/(.*\/)?:id/, deploymentId],
    [/\/evaluation\/:id/, alloc.EvalID],
    [/\/(allocation|fs\/\w+)\/:id/, alloc.ID],
    [/\/node\/:id/, alloc.NodeID],
    [/\/scaling\/policy\/:id/, scalingPolicyId],
    [/\/token\/:id/, accessor],
    [/\/volume\/host\/:id/, claim.VolumeID],
    [/\/claim\/:id/, claim.ID],
    [/\/role\/:id/, roleId],
    [/\/binding-rule\/:id/, ruleId],
  ];
  const values = {
    region: "global",
    name: path.includes("/auth-method/") ? "JWT" : HIDDEN,
    id: ids.find(([pattern]) => pattern.test(path))?.[1],
    nodeId: alloc.NodeID,
    allocId: alloc.ID,
  };
  const filled = path.replace(/:(\w+)(\{[^}]*\})?/g, (_, name) => values[name] ?? HIDDEN);
  return `${filled}?namespace=${namespace}&node_id=${alloc.NodeID}`;
}

/** For the routes that judge by their body, one that they would accept. */
function bodyOf({ path, regionOf }: Route, method: string, id = HIDDEN) {
  if (method === "GET" || method === "DELETE") return undefined;
  if (path in TO_LOG_IN) return TO_LOG_IN[path].body;
  if (regionOf) return { Job: cluster.job({ id, count: 2, job: { Namespace: HIDDEN } }) };
  if (path.startsWith("/v1/var/")) return { Items: { key: "overwritten" } };
  if (path.startsWith("/v1/volume/")) return { Volume: { Name: "more", PluginID: "mkdir" } };
  return path === "/v1/search/fuzzy" ? { Text: HIDDEN.slice(1) } : {};
}

const isStream = ({ path }: Route) => path === "/v1/event/stream";

/** Calls every route by every method, and gives the answers that `accepts` does not. */
async function walk(caller: Caller, namespace: string, accepts: (outcome: string, route: Route) => boolean) {
  const indexNow = async () => (await cluster.request("/v1/nodes")).headers.get("X-Nomad-Index");
  const before = await indexNow();
  const faults: string[] = [];
  // Any live token may make itself a one-time token.
  const isOpenTo = (path: string) => PUBLIC.includes(path) || (caller === outsider && path === "/v1/acl/token/onetime");
  for (const route of ROUTES.filter(({ path }) => !isOpenTo(path))) {
    for (const method of methodsOf(route)) {
      const reply = await caller.request(pathOf(route, namespace), bodyOf(route, method), method);
      const text = reply.ok && isStream(route) ? await reply.body?.cancel() : await reply.text();
      const outcome = `${reply.status} ${text}`;
      const isRight = TO_LOG_IN[route.path]?.outcome.test(outcome) ?? accepts(outcome, route);
      if (!isRight) faults.push(`${method} ${route.path}: ${outcome.slice(0, 200)}`);
    }
  }
  if ((await indexNow()) !== before) faults.push("something was written");
  return faults;
}

const isDenied = (outcome: string) => /^403 Permission denied: \w/.test(outcome);
const showsNothing = (outcome: string) => outcome.startsWith("200") && !outcome.includes(HIDDEN);
const takesAnyToken = (route: Route) => route.permission.allows === allow.anyToken.allows;

test("every route declares a permission, and only these few are public", async () => {
  expect(ROUTES.filter(({ permission }) => typeof permission?.allows !== "function" || !permission.needs)).toEqual([]);
  const open = ROUTES.filter(({ permission }) => permission.isPublic).map(({ path }) => path);
  expect(open.sort()).toEqual([...PUBLIC, ...Object.keys(TO_LOG_IN)].sort());
  for (const path of PUBLIC) expect(await new Caller(cluster).tries(path.replace(":region", "global"))).toMatch(/^200/);
});

test("the walk's paths lead to real records", async () => {
  const manager = new Caller(cluster, cluster.token);
  const reads = ROUTES.filter((route) => route.watch && route.method === "GET" && !route.path.endsWith("/submission"));
  expect(reads.length).toBeGreaterThan(30);
  for (const route of reads) expect(await manager.tries(pathOf(route, HIDDEN)), route.path).toMatch(/^200/);
});

test("no token is refused everywhere", async () => {
  expect(await walk(new Caller(cluster), HIDDEN, isDenied)).toEqual([]);
});

test("an expired management token is refused everywhere", async () => {
  expect(await walk(expired, HIDDEN, (outcome) => outcome === "403 Permission denied: ACL token expired")).toEqual([]);
});

test("another node's credential is refused everywhere", async () => {
  expect(await walk(Caller.ofNode(cluster, "neighbour"), HIDDEN, isDenied)).toEqual([]);
});

test("a node's own credential opens nothing outside the agent protocol", async () => {
  const isOwn = ({ path }: Route) => path.includes(":nodeId");
  const routes = ROUTES.filter((route) => !isOwn(route) && !route.permission.isPublic);
  const node = Caller.ofNode(cluster, HIDDEN);
  for (const route of routes) {
    const [method = "GET"] = methodsOf(route);
    expect(await node.tries(pathOf(route, HIDDEN), bodyOf(route, method), method), route.path).toMatch(DENIED);
  }
});

test("the root secret opens nothing but the bootstrap", async () => {
  const accepts = (outcome: string, { path }: Route) =>
    path === "/v1/acl/bootstrap" ? outcome.startsWith("400 ACL bootstrap already done") : isDenied(outcome);
  expect(await walk(new Caller(cluster, ROOT_SECRET), HIDDEN, accepts)).toEqual([]);
});

test("a token for another namespace is refused, or shown nothing", async () => {
  const accepts = (outcome: string, route: Route) =>
    isDenied(outcome) ||
    // It is searched for among the token's own jobs.
    (route.path === "/v1/scaling/policy/:id" && outcome === "404 policy not found") ||
    ((takesAnyToken(route) || route.path === "/v1/validate/job") && showsNothing(outcome));
  expect(await walk(outsider, HIDDEN, accepts)).toEqual([]);
});

test.each(["*", "elsewhere"])("asking with namespace=%s shows that token nothing either", async (namespace) => {
  const reads = ROUTES.filter((route) => route.method === "GET" || route.path.startsWith("/v1/search"));
  for (const route of reads.filter((each) => !isStream(each))) {
    const [method = "GET"] = methodsOf(route);
    const outcome = await outsider.tries(pathOf(route, namespace), bodyOf(route, method), method);
    expect(outcome, route.path).not.toContain(HIDDEN);
    expect(outcome, route.path).toMatch(/^(200|400|403|404)/);
  }
});

test.each(["elsewhere", "*", HIDDEN])("with namespace=%s, another's records are as absent ones", async (namespace) => {
  const byId = /^\/v1\/(client\/)?(allocation|fs|deployment|evaluation|volume\/host(?=\/:id)|volumes\/claim)\//;
  const routes = ROUTES.filter(
    ({ path }) => path.includes(":") && !PUBLIC.includes(path) && (namespace === HIDDEN || byId.test(path)),
  );
  expect(routes.length).toBeGreaterThan(20);
  for (const route of routes) {
    const [method = "GET"] = methodsOf(route);
    const id = randomUUID();
    const absent = `${route.path.replace(/:\w+(\{[^}]*\})?/g, id)}?namespace=${namespace}`;
    const ofReal = await outsider.tries(pathOf(route, namespace), bodyOf(route, method), method);
    const ofAbsent = await outsider.tries(absent, bodyOf(route, method, id), method);
    expect(ofReal, route.path).toMatch(namespace === HIDDEN ? /^40[34] \w.* \w/ : /^404 .* where the token has \w/);
    expect(ofReal, route.path).toBe(ofAbsent);
  }
});
