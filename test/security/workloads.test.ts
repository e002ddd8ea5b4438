import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "./callers.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }] });
  for (const path of ["nomad/jobs/web", "nomad/jobs/db", "nomad/jobs/batch", "consul/shared"]) {
    await cluster.api(`/v1/var/${path}`, { Items: { v: path } });
  }
});
afterAll(() => cluster?.stop());

const pathIn = (allocId: string, path: string) => join(cluster.dir, "a/alloc", allocId, "main", path);
const written = (allocId: string, path: string) => until(path, () => readFileSync(pathIn(allocId, path), "utf8"));
const template = (EmbeddedTmpl: string) => ({
  Templates: [{ EmbeddedTmpl, DestPath: "local/out", ChangeMode: "noop" }],
});

function grant(name: string, path: string, JobACL: Json) {
  const Rules = `namespace "default" { variables { path "${path}" { capabilities = ["read"] } } }`;
  return cluster.api(`/v1/acl/policy/${name}`, { Rules, JobACL: { Namespace: "default", ...JobACL } });
}

test("a template reads its own job's variables, and waits for a grant of any other", async () => {
  const text =
    '{{ (nomadVar "nomad/jobs/web").v }} {{ key "shared/v" }} {{ range nomadVarList }}<{{ .Path }}>{{ end }}';
  await grant("for-another-task", "*", { JobID: "web", Group: "main", Task: "other" });
  await cluster.submit({ id: "web", task: template(text) });
  const { ID } = await until("the task says what it lacks", async () => {
    const [alloc] = await cluster.allocations("web");
    return JSON.stringify(alloc.TaskStates).includes("permission to read variable consul/shared") && alloc;
  });
  await grant("shared", "consul/*", { JobID: "web" });
  expect(await written(ID, "local/out")).toBe("nomad/jobs/web consul/shared <consul/shared><nomad/jobs/web>");

  const lookup = { allocId: ID, task: "other", queries: [{ kind: "variable", path: "nomad/jobs/db" }] };
  const route = `/drover/v1/agent/${(await cluster.node("a")).ID}/lookup`;
  expect(await Caller.ofNode(cluster, "a").tries(route, lookup, "POST")).toBe("404 this node runs no such task");
});

test("a dispatched job reads its parent's variables", async () => {
  const task = template('{{ (nomadVar "nomad/jobs/batch").v }}');
  await cluster.submit({ id: "batch", type: "batch", job: { ParameterizedJob: { Payload: "optional" } }, task });
  const { DispatchedJobID } = await cluster.api("/v1/job/batch/dispatch", {});
  const { ID } = await until("it is placed", async () => (await cluster.allocations(DispatchedJobID))[0]);
  expect(await written(ID, "local/out")).toBe("nomad/jobs/batch");
});

test("an identity is accepted by the API while its allocation lives, and verifies with the published key", async () => {
  const Identities = [
    { Name: "cloud", Audience: ["cloud.example"], File: true, TTL: 3600e9 },
    { Name: "unused", Audience: ["cloud.example"] },
  ];
  const script = 'printf %s "$NOMAD_TOKEN" > local/env; exec sleep 600';
  const alloc = await runIn(cluster, "default", { id: "db", script, task: { Identity: { Env: true }, Identities } });
  const task = new Caller(cluster, await written(alloc.ID, "local/env"));
  expect((await task.gets("/v1/vars")).map((variable: Json) => variable.Path)).toEqual(["nomad/jobs/db"]);
  await runIn(cluster, "far", { id: "far", task: { Services: [{ Name: "far-off", Provider: "nomad" }] } });
  await until("it sees the service", async () => (await task.gets("/v1/service/far-off?namespace=far")).length === 1);
  expect(await task.tries("/v1/services?namespace=*")).toContain("far-off");
  expect(await task.tries("/v1/job/far?namespace=far")).toMatch(DENIED);
  for (const path of ["/v1/var/nomad/jobs/web", "/v1/jobs", "/v1/nodes"])
    expect(await task.tries(path)).toMatch(DENIED);

  const cloud = await written(alloc.ID, "secrets/nomad_cloud.jwt");
  const keys = await new Caller(cluster).gets("/.well-known/jwks.json");
  expect(Object.keys(keys.keys[0]).sort()).toEqual(["alg", "e", "kid", "kty", "n", "use"]);
  const { payload } = await jwtVerify(cloud, createLocalJWKSet(keys), { audience: "cloud.example" });
  expect(payload).toMatchObject({ sub: "global:default:db:main:main:cloud", nomad_allocation_id: alloc.ID });
  expect(Number(payload.exp) - Number(payload.iat)).toBe(3600);
  expect(statSync(pathIn(alloc.ID, "secrets/nomad_cloud.jwt")).mode & 0o777).toBe(0o600);
  expect(existsSync(pathIn(alloc.ID, "secrets/nomad_token"))).toBe(false);

  const [header, claims] = task.secret.split(".");
  const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${claims}.`;
  for (const secret of [cloud, `${header}.${claims}.${cloud.split(".")[2]}`, unsigned, "a.b.c"]) {
    expect(await new Caller(cluster, secret).tries("/v1/vars")).toMatch(DENIED);
  }
  const unused = { allocId: alloc.ID, task: "main", name: "unused" };
  const node = Caller.ofNode(cluster, "a");
  expect(await node.tries(`/drover/v1/agent/${alloc.NodeID}/identity`, unused, "POST")).toBe("404 identity not found");

  await cluster.api("/v1/job/db", undefined, "DELETE");
  await until("it is refused", async () => (await task.tries("/v1/vars")).endsWith("allocation has ended"));
});

test("a token is renewed and the task is signalled, also after the agent has restarted", async () => {
  // The first renewal may come before the trap is set, and this signal then does nothing.
  const Identity = { File: true, TTL: 4e9, ChangeMode: "signal", ChangeSignal: "SIGWINCH" };
  const script = "trap 'echo >> local/signals' WINCH; while :; do sleep 0.1; done";
  const { ID } = await runIn(cluster, "default", { id: "signalled", script, task: { Identity } });
  const first = await written(ID, "secrets/nomad_token");
  await cluster.restart("a");
  const signals = (await written(ID, "local/signals")).length;
  await until("it is signalled again", async () => (await written(ID, "local/signals")).length > signals);
  expect(decodeJwt(await written(ID, "secrets/nomad_token")).exp).toBeGreaterThan(Number(decodeJwt(first).exp));
  await until("the first has expired", async () => DENIED.test(await new Caller(cluster, first).tries("/v1/vars")));
  expect(cluster.started("signalled")).toHaveLength(1);
});

test("with change_mode restart, a task gets the new token in its environment", async () => {
  const Identities = [{ Name: "cloud", Audience: ["cloud.example"], Env: true, TTL: 4e9, ChangeMode: "restart" }];
  const script = "echo $NOMAD_TOKEN_cloud >> local/tokens; exec sleep 600";
  const { ID } = await runIn(cluster, "default", { id: "restarted", script, task: { Identities } });
  await until("it has had two", async () => new Set((await written(ID, "local/tokens")).trim().split("\n")).size > 1);
});
