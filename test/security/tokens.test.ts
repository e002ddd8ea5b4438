import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { opened } from "../relay/exec-client.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "./callers.ts";

const DEV = 'namespace "dev" { policy = "write" }';

let cluster: Cluster;
let dev: Caller;
let devAlloc: Json;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a", memory: 1000 }] });
  dev = await Caller.with(cluster, "dev", DEV);
  devAlloc = await runIn(cluster, "dev", { id: "mine", script: "echo started; exec sleep 600" });
  await runIn(cluster, "prod", { id: "theirs", memory: 800, job: { Priority: 10 } });
});
afterAll(() => cluster?.stop());

const jobIn = (Namespace: string, sketch: Json = {}) => ({
  Job: cluster.job({ id: "new", count: 0, ...sketch, job: { Namespace, ...sketch.job } }),
});
const revoke = (caller: Caller) => cluster.api(`/v1/acl/token/${caller.accessor}`, undefined, "DELETE");

describe("a write is judged by where it lands", () => {
  test("a job", async () => {
    expect(await dev.tries("/v1/jobs", jobIn("prod"))).toMatch(DENIED);
    expect(await dev.tries("/v1/jobs?namespace=prod", jobIn("dev"))).toMatch(DENIED);
    expect(await dev.tries("/v1/jobs", { ...jobIn("dev"), Namespace: "prod" })).toMatch(DENIED);
    await dev.tries("/v1/jobs?namespace=dev", { Job: { ...jobIn("prod").Job, namespace: "prod" }, Namespace: "prod" });
    expect((await cluster.api("/v1/jobs?namespace=prod")).map((job: Json) => job.ID)).toEqual(["theirs"]);
    expect(await dev.tries("/v1/jobs", jobIn("dev"))).toMatch(/^200/);
  });

  test("a variable, whose conflict shows a writer no items", async () => {
    const rules = 'namespace "dev" { variables { path "app/*" { capabilities = ["write"] } } }';
    const writer = await Caller.with(cluster, "writer", rules);
    const Items = { key: "classified" };
    expect(await writer.tries("/v1/var/app/x?namespace=dev", { Items, Namespace: "prod" })).toMatch(DENIED);
    expect(await writer.tries("/v1/var/other?namespace=dev", { Items })).toMatch(DENIED);
    expect(await writer.tries("/v1/var/app/x?namespace=prod", { Items, Namespace: "dev" })).toMatch(/^200/);
    expect(await writer.tries("/v1/var/app/x?namespace=dev")).toMatch(DENIED);
    expect(await writer.tries("/v1/var/app/x?namespace=dev&cas=0", { Items })).toMatch(/^409 (?!.*classified)/);
  });

  test("a namespace with a slash does not lead into a denied one", async () => {
    await cluster.api("/v1/var/a/b?namespace=prod", { Items: { key: "classified" } });
    const rules = `namespace "*" { variables { path "*" { capabilities = ["read"] } } }
      namespace "prod" { policy = "deny" }`;
    expect(await (await Caller.with(cluster, "most", rules)).tries("/v1/var/b?namespace=prod/a")).toMatch(DENIED);
  });
});

test("host volumes and node pools are checked when a job is planned, registered or reverted", async () => {
  const rules = `${DEV}\nhost_volume "certs" { policy = "read" }\nnode_pool "gpu" { policy = "deny" }`;
  const caller = await Caller.with(cluster, "mounter", rules);
  await cluster.api("/v1/node/pools", { Name: "gpu" });
  const mounting = (Source: string, ReadOnly: boolean) =>
    jobIn("dev", { id: "mounts", group: { Volumes: { v: { Name: "v", Type: "host", Source, ReadOnly } } } });
  expect(await caller.tries("/v1/jobs", mounting("certs", false))).toMatch(/^403 .*"certs" needs mount-readwrite/);
  expect(await caller.tries("/v1/job/mounts/plan", mounting("data", true))).toMatch(DENIED);
  await cluster.api("/v1/jobs", mounting("data", false));
  expect(await caller.tries("/v1/jobs", mounting("certs", true))).toMatch(/^200/);
  expect(await caller.tries("/v1/job/mounts/revert?namespace=dev", { JobVersion: 0 })).toMatch(DENIED);
  for (const NodePool of ["gpu", "all"]) {
    expect(await caller.tries("/v1/jobs", jobIn("dev", { job: { NodePool } }))).toMatch(/^403 .*node pool/);
  }
});

test("scaling up, dispatching and forcing a launch need no grant of a volume, but heed a deny", async () => {
  await cluster.api("/v1/node/pools", { Name: "lab" });
  const group = { Volumes: { v: { Name: "v", Type: "host", Source: "data" } } };
  const kinds = { scaled: {}, asked: { ParameterizedJob: {} }, timed: { Periodic: { Spec: "0 0 29 2 *" } } };
  await cluster.api("/v1/namespace", { Name: "ops" });
  for (const [id, kind] of Object.entries(kinds)) {
    await cluster.api(
      "/v1/jobs",
      jobIn("ops", { id, type: "batch", count: 1, group, job: { NodePool: "lab", ...kind } }),
    );
  }
  const rules = 'namespace "ops" { capabilities = ["scale-job", "dispatch-job"] }';
  const scale = (caller: Caller, Count: number | null) =>
    caller.tries("/v1/job/scaled/scale?namespace=ops", { Target: { Group: "main" }, Count });
  const startsMore = async (caller: Caller) => [
    await scale(caller, 2),
    await caller.tries("/v1/job/asked/dispatch?namespace=ops", {}),
    await caller.tries("/v1/job/timed/periodic/force?namespace=ops", {}),
    await caller.tries("/drover/v1/job/asked/retry?namespace=ops", {}),
  ];

  for (const denied of ['host_volume "data"', 'node_pool "lab"']) {
    const caller = await Caller.with(cluster, "barred", `${rules}\n${denied} { policy = "deny" }`);
    const cause = new RegExp(`^403 .*${denied.split(" ")[1]}`);
    for (const outcome of await startsMore(caller)) expect(outcome).toMatch(cause);
    for (const count of [null, 0]) expect(await scale(caller, count)).toMatch(/^200/);
  }
  expect(await cluster.api("/v1/jobs?namespace=ops")).toHaveLength(3);
  for (const outcome of await startsMore(await Caller.with(cluster, "trigger", rules))) expect(outcome).toMatch(/^200/);
});

test("a refusal names what is missing", async () => {
  const reader = await Caller.with(
    cluster,
    "reader",
    'namespace "dev" { policy = "read" }\nnode_pool "*" { policy = "read" }',
  );
  const lacks = async (...request: Parameters<Caller["tries"]>) =>
    (await reader.tries(...request)).replace("403 Permission denied: this needs ", "");
  expect(await lacks("/v1/job/theirs?namespace=prod")).toBe('read-job in namespace "prod"');
  expect(await lacks(`/v1/client/fs/ls/${devAlloc.ID}`)).toBe("read-fs in the allocation's namespace");
  expect(await lacks("/v1/node/pool/default/nodes")).toBe("node: read");
  expect(await dev.tries("/v1/jobs", jobIn("prod"))).toMatch(/needs register-job in namespace "prod"$/);
  expect(await new Caller(cluster).tries("/v1/nodes")).toMatch(/the request has no token, and needs node: read$/);
});

test('policy = "scale" is enough to scale a job and follow it', async () => {
  const { secret } = await Caller.with(cluster, "scaler", 'namespace "dev" { policy = "scale" }');
  await cluster.api("/v1/jobs", jobIn("dev", { id: "elastic" }));
  await cluster.exits(0, "job", "scale", "--namespace", "dev", "--token", secret, "elastic", "0");
});

test("a token that may only dispatch retries a child, but no job that was submitted", async () => {
  const dispatcher = await Caller.with(cluster, "dispatcher", 'namespace "ops" { capabilities = ["dispatch-job"] }');
  const { DispatchedJobID } = await cluster.api("/v1/job/asked/dispatch?namespace=ops", {});
  const [child, submitted] = [encodeURIComponent(DispatchedJobID), "scaled"];
  for (const id of [child, submitted]) await cluster.api(`/v1/job/${id}?namespace=ops`, undefined, "DELETE");
  expect(await dispatcher.tries(`/drover/v1/job/${child}/retry?namespace=ops`, {})).toMatch(/^200/);
  expect(await dispatcher.tries(`/drover/v1/job/${submitted}/retry?namespace=ops`, {})).toMatch(/^403/);
});

test("lists, search, metrics and previews show a token its own part", async () => {
  const viewer = await Caller.with(cluster, "viewer", `${DEV}\nnode { policy = "read" }`);
  const jobsOf = (items: Json[]) => items.map((item) => item.JobID);
  expect(jobsOf(await viewer.gets(`/v1/node/${devAlloc.NodeID}/allocations`))).toEqual(["mine"]);
  expect(jobsOf(await viewer.gets("/v1/allocations?namespace=*&per_page=1&reverse=true"))).toEqual(["mine"]);
  expect((await viewer.gets("/v1/namespaces")).map((each: Json) => each.Name)).toEqual(["dev"]);
  expect((await viewer.gets("/v1/search?namespace=*", { Context: "allocs" })).Matches.allocs).toEqual([devAlloc.ID]);
  const gauges = (await viewer.gets("/v1/metrics")).Gauges.map((gauge: Json) => gauge.Name);
  expect(gauges).toContain("drover.nodes");
  expect(gauges).not.toContain("drover.jobs");

  const drain = { NodeIDs: [devAlloc.NodeID], DrainSpec: {} };
  const preview = await viewer.gets("/drover/v1/nodes/drain", { ...drain, DryRun: true });
  expect([jobsOf(preview.Stranded), preview.Hidden]).toEqual([["mine"], 1]);
  const printed = await cluster.exits(0, "node", "drain", "--dry-run", "--token", viewer.secret, devAlloc.NodeID);
  expect(printed).toContain("concerns 1 allocation that the token may not read. Of the rest:\n0 allocations to move");
  expect(await viewer.tries("/drover/v1/nodes/drain", drain)).toMatch(DENIED);

  const explain = "/drover/v1/job/mine/explain?namespace=dev";
  expect((await viewer.gets(explain)).Groups.main.Nodes).toHaveLength(1);
  expect(await dev.gets(explain)).toEqual({ Groups: { main: { Unplaced: 0, Nodes: [] } }, HiddenNodes: 1 });

  const urgent = jobIn("dev", { id: "urgent", type: "system", count: 1, memory: 800, job: { Priority: 90 } });
  expect(jobsOf((await cluster.api("/v1/job/urgent/plan", urgent)).Annotations.PreemptedAllocs)).toEqual(["theirs"]);
  expect(await dev.tries("/v1/job/urgent/plan", urgent)).toMatch(/^200 (?!.*theirs)/);
});

test("a drain does not name the jobs that a token may not read", async () => {
  const watcher = await Caller.with(cluster, "watcher", 'node { policy = "read" }');
  const node = `/v1/node/${devAlloc.NodeID}`;
  await cluster.api(`${node}/drain`, { DrainSpec: {} });
  await until("the drain is held up", async () => JSON.stringify(await cluster.api(node)).includes("theirs.main"));
  const probe = `/v1/nodes?filter=${encodeURIComponent('DrainStrategy.WaitingFor contains "work in a namespace that is not shown"')}`;
  expect(await watcher.gets(probe)).toHaveLength(1);
  for (const path of [node, "/drover/v1/map?namespace=*"])
    expect(await watcher.tries(path)).toMatch(/^200 (?!.*theirs)/);
  await cluster.api(`${node}/drain`, { MarkEligible: true });
});

test("a pool that cannot be deleted does not name the job that is in the way", async () => {
  const keeper = await Caller.with(cluster, "keeper", 'node_pool "busy" { policy = "write" }');
  await cluster.api("/v1/node/pools", { Name: "busy" });
  await cluster.api("/v1/jobs", jobIn("prod", { id: "classified", count: 1, job: { NodePool: "busy" } }));
  const deletion = ["/v1/node/pool/busy", undefined, "DELETE"] as const;
  expect(await new Caller(cluster, cluster.token).tries(...deletion)).toMatch(/^400 .*classified/);
  expect(await keeper.tries(...deletion)).toMatch(/^400 (?!.*classified).*non-terminal jobs/);
  await cluster.api("/v1/job/classified?namespace=prod&purge=true", undefined, "DELETE");
  expect(await keeper.tries(...deletion)).toMatch(/^200/);
});

test("a token that only lists jobs cannot filter by their contents", async () => {
  const lister = await Caller.with(cluster, "lister", 'namespace "prod" { capabilities = ["list-jobs"] }');
  const probe = `/v1/jobs?namespace=prod&filter=${encodeURIComponent("TaskGroups is not empty")}`;
  expect(await lister.gets("/v1/jobs?namespace=prod")).toHaveLength(1);
  expect([(await cluster.api(probe)).length, await lister.gets(probe)]).toEqual([1, []]);
});

test("a choice of a service's instances is made among those that the token may read", async () => {
  const group = { Services: [{ Name: "shared", Provider: "nomad" }] };
  const own = await runIn(cluster, "dev", { id: "serving", group });
  await runIn(cluster, "prod", { id: "serving", group });
  await until("both are listed", async () => (await cluster.api("/v1/service/shared?namespace=*")).length === 2);
  for (let key = 0; key < 16; key++) {
    expect(await dev.gets(`/v1/service/shared?namespace=*&choose=1|${key}`)).toMatchObject([{ AllocID: own.ID }]);
  }
});

describe("an open request ends", () => {
  const parked = async () =>
    (await cluster.api("/v1/metrics")).Gauges.find((gauge: Json) => gauge.Name === "drover.blocking_queries").Value;
  const forever = "/v1/job/absent?namespace=dev&index=999999999";
  const logs = () => `/v1/client/fs/logs/${devAlloc.ID}?task=main&type=stdout&follow=true`;

  test("a blocking query, at its token's expiry", async () => {
    const brief = await Caller.with(cluster, "brief", DEV, "2s");
    expect(await brief.tries(forever)).toBe("403 Permission denied: ACL token expired");
  });

  test("a blocking query, when its token is revoked", async () => {
    const caller = await Caller.with(cluster, "waiter", DEV);
    const waiting = caller.tries(forever);
    await until("it waits", async () => (await parked()) > 0);
    await revoke(caller);
    expect(await waiting).toMatch(DENIED);
  });

  test("the event stream, which shows only the token's part", async () => {
    const caller = await Caller.with(cluster, "listener", DEV);
    let text = "";
    const reply = await caller.request("/v1/event/stream?namespace=*");
    const write = (chunk: Uint8Array) => {
      text += Buffer.from(chunk);
    };
    const ended = reply.body?.pipeTo(new WritableStream({ write }));
    await cluster.api("/v1/jobs", jobIn("prod", { id: "unseen" }));
    await cluster.api("/v1/jobs", jobIn("dev", { id: "announced" }));
    await until("the event arrives", () => text.includes("announced"));
    await revoke(caller);
    await ended;
    expect(text).toMatch(/error: Permission denied: ACL token not found\n$/);
    expect(text).not.toContain("unseen");
  });

  test("a followed log, when its policy no longer allows it", async () => {
    const reply = await (await Caller.with(cluster, "follower", DEV)).request(logs());
    expect(reply.status).toBe(200);
    await cluster.api("/v1/acl/policy/follower", { Rules: 'namespace "dev" { policy = "read" }' });
    expect(await reply.text()).toMatch(/error: Permission denied: this needs read-logs in namespace "dev"\n$/);
  });

  test("a followed log, at its token's expiry", async () => {
    const brief = await Caller.with(cluster, "brief", DEV, "8s");
    expect(await brief.tries(logs())).toMatch(/^200 .*error: Permission denied: ACL token expired\n$/s);
  });

  test("an exec session, which outside a container needs alloc-node-exec", async () => {
    const command = encodeURIComponent('["sleep", "600"]');
    const exec = ({ secret }: Caller) =>
      new WebSocket(`${cluster.url}/v1/client/allocation/${devAlloc.ID}/exec?task=main&command=${command}`, {
        headers: { Authorization: `Bearer ${secret}` },
      });
    await expect(opened(exec(dev))).rejects.toThrow(/403 .*alloc-node-exec/);
    const caller = await Caller.with(
      cluster,
      "shell",
      'namespace "dev" { capabilities = ["alloc-exec", "alloc-node-exec"] }',
    );
    const socket = exec(caller);
    await opened(socket);
    await revoke(caller);
    await until("the socket closes", () => socket.readyState === WebSocket.CLOSED);
  });
});

test.each([
  ["/v1/acl/policy/bad", { Rules: 'namespace "a" { capabilities = ["read-jobs"] }' }, /^400 .*read-job/s],
  ["/v1/acl/policy/bad", { Rules: 'operator { capabilities = ["snapshot-save"] }' }, /^400 .*management token/],
  ["/v1/acl/policy/bad", { Rules: DEV, JobACL: { JobID: "web" } }, /^400 .*needs a Namespace/],
  ["/v1/acl/policy/anonymous", { Rules: DEV }, /^400 .*every request needs a token/],
  ["/v1/acl/token", { Type: "client" }, /^400 .*needs Policies/],
  ["/v1/acl/token", { Type: "client", Policies: ["a"], Roles: [{ Name: "r" }] }, /^400 .*cannot find role r/],
  ["/v1/acl/token", { Type: "management", ExpirationTTL: "soon" }, /^400 .*ExpirationTTL/],
  ["/v1/acl/token", { Type: "management", ExpirationTime: "2020-01-01T00:00:00Z" }, /^400 .*has passed/],
])("%s refuses %j", async (path, body, expected) => {
  expect(await new Caller(cluster, cluster.token).tries(path, body)).toMatch(expected);
});

test("drover acl manages policies and tokens", async () => {
  await cluster.exits(0, "acl", "policy", "apply", "ci", cluster.file("ci.hcl", `\ufeff${DEV}\r\n`));
  expect(await cluster.exits(0, "acl", "policy", "info", "ci")).toContain(DEV);
  const { SecretID } = await cluster.json("acl", "token", "create", "--name", "ci", "--policy", "ci", "--ttl", "1h");
  expect(await cluster.exits(0, "acl", "token", "self", "--token", SecretID)).toMatch(/Policies +ci/);
  expect(await cluster.exits(0, "acl", "policy", "list", "--token", SecretID)).not.toContain("viewer");
  expect(await cluster.exits(0, "job", "status", "--namespace", "dev", "--token", SecretID, "mine")).toContain(
    "running",
  );
  expect(await cluster.exits(0, "alloc", "logs", "--namespace", "dev", "--token", SecretID, devAlloc.ID)).toContain(
    "started",
  );
  const jobFile = cluster.jobFile({ id: "deployed", job: { Namespace: "dev" } });
  await cluster.exits(0, "job", "run", "--token", SecretID, jobFile);
  expect((await cluster.json("acl", "token", "update", "--policy", "viewer", "ci")).Policies).toEqual(["viewer"]);
  expect(await cluster.exits(0, "acl", "token", "list")).not.toContain(SecretID);
  await cluster.exits(0, "acl", "token", "delete", "ci");
  expect(await cluster.exits(1, "acl", "token", "self", "--token", SecretID)).toContain("Permission denied");
});

test("a lost management token is reset with the root secret", async () => {
  const lost = new Caller(cluster, cluster.token);
  expect(await cluster.exits(1, "acl", "bootstrap", "--reset")).toContain("DROVER_ROOT_SECRET");
  const env = { DROVER_ROOT_SECRET: ROOT_SECRET };
  const { stdout } = await cluster.launch([...DROVER, "acl", "bootstrap", "--reset", "--json"], { env }).ended;
  cluster.token = JSON.parse(stdout).SecretID;
  expect(await lost.tries("/v1/nodes")).toMatch(DENIED);
  expect(await cluster.api("/v1/nodes")).toHaveLength(1);
  expect(await dev.tries("/v1/jobs?namespace=dev")).toMatch(/^200/);
});

test("no secret is stored, and the server does not start again without its own", async () => {
  const secrets = [
    ROOT_SECRET,
    cluster.token,
    dev.secret,
    await cluster.joinToken(),
    Caller.ofNode(cluster, "a").secret,
  ];
  await cluster.kill("server");
  const dataDir = join(cluster.dir, "server");
  const files = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = Buffer.concat(files.map((file) => readFileSync(join(file.parentPath, file.name))));
  expect([dev.accessor, ...secrets].filter((text) => stored.includes(text))).toEqual([dev.accessor]);
  expect(await cluster.exits(1, "server", "--port", "0", "--data-dir", dataDir)).toContain(
    "has run with a root secret",
  );
});

test("without a root secret there are no ACL routes, and another site's image is refused", async () => {
  const open = await Cluster.start();
  try {
    for (const path of ["/v1/acl/bootstrap", "/v1/acl/token", "/drover/v1/join-tokens"]) {
      expect(await new Caller(open).tries(path, {}, "POST")).toBe("400 ACL support disabled");
    }
    const from = (site: string) => new Caller(open).tries("/v1/jobs", undefined, "GET", { "Sec-Fetch-Site": site });
    for (const site of ["cross-site", "same-site"]) expect(await from(site)).toMatch(DENIED);
    for (const site of ["same-origin", "none"]) expect(await from(site)).toMatch(/^200/);
  } finally {
    await open.stop();
  }
});

test("a token belongs to its region, also when only a job's body names another", async () => {
  const second = `[[d1_databases]]\nbinding = "EU"\ndatabase_name = "eu"\ndatabase_id = "eu"\nmigrations_dir = "migrations"\n`;
  const config = `${readFileSync("wrangler.toml", "utf8")}\n${second}`
    .replace('database = "DB" }', 'database = "DB" }, { name = "eu", database = "EU" }')
    .replace(/"(migrations|dist\/console)"/g, (_, folder) => JSON.stringify(resolve(folder)));
  const both = await Cluster.start({
    rootSecret: ROOT_SECRET,
    serverArgs: ["--config", cluster.file("two.toml", config)],
  });
  try {
    const home = new Caller(both, both.token);
    const eu = new Caller(both, (await new Caller(both, ROOT_SECRET).gets("/v1/acl/bootstrap?region=eu", {})).SecretID);
    const abroad = jobIn("default", { job: { Region: "eu" } });
    expect(await home.tries("/v1/jobs?region=eu")).toMatch(DENIED);
    expect(await home.tries("/v1/jobs", abroad)).toMatch(DENIED);
    expect(await eu.tries("/v1/jobs")).toMatch(DENIED);
    expect(await eu.tries("/v1/jobs", abroad)).toMatch(/^200/);
  } finally {
    await both.stop();
  }
});
