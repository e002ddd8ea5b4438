import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { newCertificateRequest } from "../../src/agent/connect/certificate-request.ts";
import { CONNECT_ATTRIBUTE } from "../../src/model/job/sidecars.ts";
import { eventLineSchema } from "../../src/model/replies/events.ts";
import { pathTo } from "../../src/model/replies/paths.ts";
import { frameSchema } from "../../src/model/replies/relayed.ts";
import { REPLIES } from "../../src/model/replies/table.ts";
import { variableConflictSchema } from "../../src/model/replies/variable.ts";
import { usageReport } from "../region/usage-reports.ts";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { OpenIdProvider } from "../support/openid-provider.ts";
import { until } from "../support/until.ts";
import { ScriptedNode } from "./scripted-node.ts";

// The compiler misses a field that is spread into a reply, read from storage or written by a node. These tests do not.

let open: Cluster;
let closed: Cluster;
let alloc: Json;
const asked = new Set<z.ZodType>();

const APP = {
  job: { Meta: { team: "a" } },
  group: { Scaling: { Min: 0, Max: 5 }, Networks: [{ DynamicPorts: [{ Label: "http" }] }] },
  script: "echo hello; exec sleep 600",
  task: {
    Identity: { Env: true },
    Actions: [{ Name: "list", Command: "ls" }],
    Services: [
      {
        Name: "web",
        Provider: "nomad",
        PortLabel: "http",
        Checks: [{ Type: "tcp", Interval: 1e9, Timeout: 1e9, OnUpdate: "ignore" }],
      },
    ],
  },
};

beforeAll(async () => {
  open = await Cluster.start({ nodes: [{ name: "one" }], heartbeatTtl: "10m" });
  closed = await Cluster.start({ rootSecret: ROOT_SECRET });
  await open.api("/v1/jobs", { Job: open.job(APP), Submission: { Source: "{}", Format: "json" } });
  await until("it is deployed", () => isDeployed("app"));
  [alloc] = await open.allocations();
});
afterAll(() => Promise.all([open?.stop(), closed?.stop()]));

async function isDeployed(job: string) {
  return (await open.api(`/v1/job/${job}/deployment`)).Status === "successful";
}

/** Parsing drops the fields that a schema does not have, so only a reply without any comes through unchanged. */
function expectToConform(reply: unknown, schema: z.ZodType, what = "") {
  const { data, error } = schema.safeParse(reply);
  expect(error && z.prettifyError(error), what).toBeUndefined();
  expect(data, what).toEqual(reply);
  asked.add(schema);
}

/** Takes a request such as `GET /v1/job/:id?all=true`. A list must not be empty, or it would show nothing. */
async function ask(request: string, values: string[] = [], body?: unknown, cluster = open): Promise<Json> {
  const [method, route, query = ""] = request.split(/[ ?]/);
  const reply = await cluster.api(`${pathTo(route, ...values)}?${query}`, body, method);
  expectToConform(reply, REPLIES[route][method], request);
  expect(reply, request).not.toEqual([]);
  return reply;
}

async function askEach(requests: string[], ...values: string[]) {
  for (const request of requests) await ask(request, values);
}

test("reading a job", async () => {
  await askEach(["GET /v1/jobs", "GET /v1/jobs?meta=true", "GET /v1/jobs/statuses"]);
  await ask("POST /v1/jobs/statuses", [], { Jobs: [{ ID: "app" }] });
  const parts = "actions allocations deployment deployments evaluations scale services submission summary".split(" ");
  await askEach(["GET /v1/job/:id", ...parts.map((part) => `GET /v1/job/:id/${part}`)], "app");
  const [policy] = await ask("GET /v1/scaling/policies");
  await ask("GET /v1/scaling/policy/:id", [policy.ID]);
  await ask("PUT /v1/search", [], { Prefix: "a" });
  await ask("PUT /v1/search/fuzzy", [], { Text: "app" });
});

test("allocations, evaluations, deployments and services", async () => {
  await askEach(["GET /v1/allocations", "GET /v1/allocations?resources=true", "GET /v1/allocations?task_states=false"]);
  await askEach(["GET /v1/allocation/:id", "GET /v1/allocation/:id/services"], alloc.ID);
  await askEach(["GET /v1/evaluations", "GET /v1/evaluations/count", "GET /v1/deployments", "GET /v1/services"]);
  await askEach(["GET /v1/evaluation/:id?related=true", "GET /v1/evaluation/:id/allocations"], alloc.EvalID);
  await askEach(["GET /v1/deployment/:id", "GET /v1/deployment/allocations/:id"], alloc.DeploymentID);
  await ask("GET /v1/service/:name", ["web"]);
});

test("what a node answers itself", async () => {
  await ask(`GET /v1/client/stats?node_id=${alloc.NodeID}`);
  await askEach(["GET /v1/client/fs/ls/:id", "GET /v1/client/fs/stat/:id?path=alloc"], alloc.ID);
  expect((await ask("GET /v1/client/allocation/:id/stats", [alloc.ID])).Tasks).toHaveProperty("main");
  expect(await ask("GET /v1/client/allocation/:id/checks", [alloc.ID])).not.toEqual({});
  await ask("PUT /v1/client/allocation/:id/signal", [alloc.ID], { Signal: "SIGCONT" });
  const frames = await (await open.request(`/v1/client/fs/logs/${alloc.ID}?task=main&type=stdout`)).text();
  expect(frames).toContain("Data");
  for (const frame of frames.split(/(?<=\})/)) expectToConform(JSON.parse(frame), frameSchema);
});

test("changing a job", async () => {
  const job = (count: number) => open.job({ id: "large", count, memory: 100_000 });
  await ask("PUT /v1/jobs/parse", [], { JobHCL: 'job "a" {}' });
  await ask("PUT /v1/validate/job", [], { Job: { ID: "wrong" } });
  const { EvalID } = await ask("PUT /v1/jobs", [], { Job: job(1) });
  expect((await ask("GET /v1/evaluation/:id?related=true", [EvalID])).FailedTGAllocs).not.toBeNull();
  await ask("PUT /v1/job/:id/plan", ["app"], { Job: open.job({ count: 2, memory: 5000 }), Diff: true });
  await ask("PUT /v1/job/:id/scale", ["large"], { Target: { Group: "main" }, Count: 2, Meta: { by: "hand" } });
  await ask("PUT /v1/job/:id/stable", ["large"], { JobVersion: 0, Stable: true });
  await ask("PUT /v1/job/:id/versions/:name/tag", ["large", "good"], {});
  await askEach(["GET /v1/job/:id/versions?diffs=true", "GET /v1/job/:id/scale"], "large");
  expect((await ask("GET /drover/v1/queue")).Jobs).not.toEqual([]);
  expect((await ask("GET /v1/queue/jobs")).Workloads).not.toEqual([]);
  await askEach(["GET /drover/v1/job/:id/explain", "GET /drover/v1/map", "GET /drover/v1/concerns"], "large");
  const { ID } = await ask("GET /v1/job/:id/deployment", ["large"]);
  await ask("PUT /v1/deployment/fail/:id", [ID], {});
  await ask("DELETE /v1/job/:id?purge=true", ["large"]);
});

test("a dispatched job that fails, and its follow-up", async () => {
  const group = {
    RestartPolicy: { Attempts: 0, Mode: "fail" },
    ReschedulePolicy: { Attempts: 0, Unlimited: true, Delay: 3600e9, DelayFunction: "constant" },
  };
  await open.submit({ id: "chore", type: "batch", script: "exit 3", job: { ParameterizedJob: {} }, group });
  const { DispatchedJobID } = await ask("PUT /v1/job/:id/dispatch", ["chore"], {});
  await ask("PUT /drover/v1/job/:id/dispatch", ["chore"], { Rows: [{}] });
  const failed = await until("it has failed", async () =>
    (await open.allocations(DispatchedJobID)).find(({ FollowupEvalID }) => FollowupEvalID),
  );
  await ask("GET /v1/allocation/:id", [failed.ID]);
  expect(await ask("GET /v1/evaluation/:id", [failed.FollowupEvalID])).toHaveProperty("WaitUntil");
  await ask("GET /v1/jobs/statuses");
  await ask("PUT /v1/allocation/:id/stop", [failed.ID]);
  await ask("DELETE /v1/job/:id", [DispatchedJobID]);
  expect((await ask("GET /v1/job/:id", [DispatchedJobID])).Outcome.Kind).toBe("stopped");
  expect((await ask("PUT /drover/v1/job/:id/retry", ["chore"], { Outcomes: ["stopped"] })).Retried).toHaveLength(1);
});

test("nodes, and the agent protocol", async () => {
  const fingerprint = { pool: "far", hostVolumes: { data: { path: "/data", readOnly: false } } };
  const { id, registration } = await ScriptedNode.join(open, "two", {
    ...fingerprint,
    hostNetworks: { inner: "10.0.0.2" },
  });
  await open.submit({ ...APP, id: "far", job: { NodePool: "far" } });
  const agent = (verb: string, body: unknown) => ask(`POST /drover/v1/agent/:nodeId/${verb}`, [id], body);
  const [{ id: allocId }] = (await agent("poll", { known: {}, nodeRevision: 0, watches: {} })).assignments;
  await agent("heartbeat", {});
  await askEach(["GET /drover/v1/node/:id/usage"], id);
  await agent("usage", usageReport([{ allocId, cpuPercent: 5, memoryMb: 10 }]));
  expect((await ask("GET /drover/v1/node/:id/usage", [id])).Samples).toHaveLength(1);
  await ask("GET /drover/v1/job/:id/usage", ["far"]);
  await agent("discovery", { topic: { kind: "nodes" }, known: [] });
  await agent("forgotten", { allocIds: [randomUUID()] });
  await agent("identity", { allocId, task: "main", name: "default" });
  await agent("lookup", { allocId, task: "main", queries: [{ kind: "nodes" }] });
  expectToConform(registration, REPLIES["/drover/v1/agent/:nodeId/register"].POST);

  await ask("PUT /v1/client/metadata", [], { NodeID: id, Meta: { rack: "1", gone: null } });
  const choice = { NodeIDs: [id], DrainSpec: { Deadline: 3600e9 } };
  expect((await ask("PUT /drover/v1/nodes/drain", [], { ...choice, DryRun: true })).Stranded).toHaveLength(1);
  await ask("PUT /drover/v1/nodes/eligibility", [], { NodeIDs: [id], Eligible: false });
  await ask("PUT /drover/v1/nodes/drain", [], choice);
  expect((await ask("GET /v1/node/:id", [id])).DrainStrategy).not.toBeNull();
  await askEach(["GET /v1/nodes", "GET /v1/nodes?resources=true&os=true", "GET /drover/v1/map"]);
  await askEach(["GET /v1/node/pool/:name/nodes", "GET /v1/node/pool/:name/jobs"], "far");
  await askEach(["GET /v1/node/:id/allocations", "PUT /v1/node/:id/purge"], id);
});

test("Connect", async () => {
  const meshed = await ScriptedNode.join(open, "meshed", { pool: "mesh", attributes: { [CONNECT_ATTRIBUTE]: "2.6" } });
  const SidecarService = { Proxy: { Upstreams: [{ DestinationName: "web", LocalBindPort: 8080 }] } };
  const group = { Networks: [{ Mode: "bridge" }], Services: [{ Name: "api", Connect: { SidecarService } }] };
  await open.submit({ id: "mesh", job: { NodePool: "mesh" }, group });
  const { ID: allocId } = await until("it is placed", async () => (await open.allocations("mesh"))[0]);
  const { csr } = await newCertificateRequest();
  await ask("POST /drover/v1/agent/:nodeId/certificate", [meshed.id], { allocId, service: "api", csr });
  await ask("PUT /drover/v1/intentions", [], { Source: "*", Destination: "api", Action: "deny" });
  await askEach(["GET /drover/v1/intentions", "DELETE /drover/v1/intentions?source=*&destination=api"]);
  await ask("GET /v1/job/:id", ["mesh"]);
  await meshed.obey([
    { id: "api", name: "api", provider: "consul", tags: [], meta: {}, address: "::1", port: 0, healthy: true },
  ]);
  const [api] = await ask("GET /drover/v1/services");
  expect(api.Upstreams).toMatchObject([{ Name: "web", Destination: { Instances: 0, Allowed: true } }]);
});

test("a pipeline, and a device that is held", async () => {
  const devices = [{ vendor: "acme", type: "fpga", model: "u1", attributes: {}, instances: [{ id: "f1" }] }];
  await ScriptedNode.join(open, "equipped", { pool: "equipped", devices });
  const task = { Resources: { Devices: [{ Name: "fpga" }] } };
  await open.submit({ id: "first", type: "batch", job: { NodePool: "equipped" }, task });
  await open.submit({ id: "second", type: "batch", job: { After: [{ Job: "first" }] } });
  await until("it is placed", async () => (await open.allocations("first"))[0]);
  await ask("GET /drover/v1/pipelines");
  expect(await ask("GET /drover/v1/devices")).toMatchObject([{ Devices: [{ Holder: { Name: "first.main[0]" } }] }]);
});

test("pools, namespaces, variables and the region as a whole", async () => {
  await ask("PUT /v1/node/pools", [], { Name: "wide", SchedulerConfiguration: { SchedulerAlgorithm: "spread" } });
  await ask("PUT /v1/namespace", [], { Name: "team", Capabilities: { DisabledTaskDrivers: ["docker"] } });
  await askEach(["GET /v1/node/pools", "GET /v1/node/pool/:name", "DELETE /v1/node/pool/:name"], "wide");
  await askEach(["GET /v1/namespaces", "GET /v1/namespace/:name"], "team");
  const Limits = [{ RegionLimit: { CPU: 1, NodePools: [{ NodePool: "wide", CPU: 1 }] } }];
  await ask("PUT /v1/quota", [], { Name: "small", Limits });
  await askEach(
    ["GET /v1/quotas", "GET /v1/quota/:name", "GET /v1/quota-usages", "GET /v1/quota/usage/:name"],
    "small",
  );
  await ask("PUT /v1/var/:path", ["taken"], { Items: { key: "value" } });
  await askEach(["GET /v1/vars", "GET /v1/var/:path"], "taken");
  for (const name of ["taken", "absent"]) {
    const conflict = await open.request(`/v1/var/${name}?cas=1`, { Items: { key: "other" } });
    expectToConform(await conflict.json(), variableConflictSchema);
  }
  const { SchedulerConfig } = await ask("GET /v1/operator/scheduler/configuration");
  await ask("PUT /v1/operator/scheduler/configuration", [], SchedulerConfig);
  await askEach(["GET /v1/agent/health", "GET /v1/agent/members", "GET /v1/agent/self", "GET /v1/metrics"]);
  await askEach(["GET /v1/regions", "GET /v1/status/leader", "GET /.well-known/jwks.json"]);
  await ask("GET /.well-known/openid-configuration");
  await ask("GET /drover/v1/regions/:region/.well-known/openid-configuration", ["global"]);
  await ask("PUT /v1/operator/keyring/rotate", [], {});
  const { Key } = await open.api(`/v1/operator/keyring/rotate?publish_time=${Date.now() + 3_600_000}000000`, {});
  await ask("GET /v1/operator/keyring/keys");
  await ask("DELETE /v1/operator/keyring/key/:id", [Key.KeyID]);
  await askEach(["GET /drover/v1/audit", "PUT /drover/v1/rebalance", "GET /drover/v1/openapi.json"]);
  await askEach(["GET /drover/v1/holds", "DELETE /drover/v1/holds"]);
  await askEach(["GET /drover/v1/history", "GET /drover/v1/history/configuration"]);
});

test("a kept disk", async () => {
  await open.submit({
    id: "sticky",
    script: "touch $NOMAD_ALLOC_DIR/data/kept; exec sleep 600",
    group: { EphemeralDisk: { Sticky: true } },
  });
  await until("it is deployed", () => isDeployed("sticky"));
  await open.api("/v1/job/sticky", undefined, "DELETE");
  await until("its disk is kept", async () => (await open.api("/drover/v1/disks")).length > 0);
  await ask("GET /drover/v1/disks");
});

test("host volumes and their claims", async () => {
  const Volume = { Name: "rows", PluginID: "mkdir", Parameters: { mode: "0750" } };
  const { ID } = (await ask("PUT /v1/volume/host/create", [], { Volume })).Volume;
  await open.submit({ id: "db", group: { Volumes: { rows: { Type: "host", Source: "rows", Sticky: true } } } });
  const [claim] = await ask("GET /v1/volumes/claims");
  await askEach(["GET /v1/volumes", "GET /v1/nodes"]);
  expect((await ask("GET /v1/volume/host/:id", [ID])).Allocations).toHaveLength(1);
  await ask("DELETE /v1/volumes/claim/:id", [claim.ID]);
});

test("events of every topic", async () => {
  const reader = (await open.request("/v1/event/stream")).body.pipeThrough(new TextDecoderStream()).getReader();
  await ScriptedNode.join(open, "three", { pool: "new" });
  await open.submit({ ...APP, id: "announced" });
  await open.api("/v1/volume/host/create", { Volume: { Name: "announced", PluginID: "mkdir" } });
  const topics = new Set<string>();
  for (let unread = ""; topics.size < 8; ) {
    const lines = (unread + (await reader.read()).value).split("\n");
    unread = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      expectToConform(line, eventLineSchema);
      for (const { Topic } of line.Events ?? []) topics.add(Topic);
    }
  }
  await reader.cancel();
});

test("roles and logins", async () => {
  const manage = (request: string, body?: unknown) => ask(request, [], body, closed);
  const RedirectURI = "http://localhost:4649/oidc/callback";
  const provider = await OpenIdProvider.start([RedirectURI]);
  onTestFinished(() => provider.stop());
  await closed.api("/v1/acl/policy/r", { Rules: 'node { policy = "read" }' });
  await manage("PUT /v1/acl/role", { Name: "r", Policies: [{ Name: "r" }] });
  await manage("PUT /v1/acl/token", { Type: "client", Roles: [{ Name: "r" }] });
  const Config = provider.config([RedirectURI]);
  await manage("PUT /v1/acl/auth-method", { Name: "m", Type: "OIDC", MaxTokenTTL: "1h", Config });
  await manage("PUT /v1/acl/binding-rule", { AuthMethod: "m", BindType: "role", BindName: "r" });
  for (const list of ["roles", "auth-methods", "binding-rules"]) await manage(`GET /v1/acl/${list}`);
  await manage("PUT /v1/acl/oidc/auth-url", { AuthMethodName: "m", RedirectURI, ClientNonce: "n" });
  const { OneTimeSecretID } = (await manage("PUT /v1/acl/token/onetime")).OneTimeToken;
  await manage("PUT /v1/acl/token/onetime/exchange", { OneTimeSecretID });
});

test("access control, snapshots and restores", async () => {
  const manage = (request: string, values: string[] = [], body?: unknown) => ask(request, values, body, closed);
  await manage("PUT /v1/acl/policy/:name", ["p"], { Rules: 'node { policy = "read" }', JobACL: { Namespace: "a" } });
  await manage("GET /v1/acl/policy/:name", ["p"]);
  await manage("GET /v1/acl/policies");
  const { SecretID } = await manage("PUT /v1/acl/token", [], { Type: "client", Policies: ["p"], ExpirationTTL: "1h" });
  await manage("GET /v1/acl/tokens");
  await manage("POST /drover/v1/join-tokens", [], {});
  await manage("GET /drover/v1/join-tokens");

  const copy = await manage("POST /drover/v1/snapshots");
  await manage("POST /drover/v1/snapshots/:id/read", [copy.ID], { Offset: 0 });
  const disk = [(await manage("POST /drover/v1/restores")).ID, randomUUID()];
  const { uploadId } = await manage("POST /drover/v1/restores/:id/disks/:allocId/uploads", disk);
  await manage(`PUT /drover/v1/restores/:id/disks/:allocId/parts/:number?upload=${uploadId}`, [...disk, "1"], "bytes");

  closed.token = SecretID;
  await manage("GET /v1/acl/policy/self");
  await manage("GET /drover/v1/rights");
});

test("a node that was collected", async () => {
  const forgetful = await Cluster.start({ heartbeatTtl: "1s" });
  onTestFinished(() => forgetful.stop());
  await forgetful.api("/drover/v1/holds/configuration", { Duration: 0 });
  await ScriptedNode.join(forgetful, "silent");
  await until("it is down", async () => (await forgetful.node("silent")).Status === "down");
  await ask("PUT /v1/system/gc", [], {}, forgetful);
  await ask("GET /drover/v1/nodes/collected", [], undefined, forgetful);
});

test("every kind of JSON reply has been seen", () => {
  const unseen = Object.entries(REPLIES).filter(([, { conflict: _conflict, ...byVerb }]) =>
    Object.values(byVerb).some((reply) => hasShape(reply) && !asked.has(reply)),
  );
  expect(unseen.map(([route]) => route)).toEqual([]);
});

function hasShape(reply: unknown) {
  return reply instanceof z.ZodType && !(reply instanceof z.ZodNull || reply instanceof z.ZodNever);
}
