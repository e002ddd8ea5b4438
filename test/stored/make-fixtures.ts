// Stores what this version writes to disk, for every later version to open:
//   npm run build && npx tsx test/stored/make-fixtures.ts [NAME]
// NAME is the package's version unless it is given.
// Run it, and then mid-flight/make-fixture.ts, for each release that changes how anything is stored.
// Never remake the fixtures of a version that is out.

import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { AWAY_NODE, CENTURY_NS, NODE, ROOT_SECRET } from "./fixtures.ts";
import { pack, packServer, requireAnonymous, versionFolder } from "./packing.ts";

const folder = versionFolder(process.argv[2]);

/** The agent would otherwise report this machine's name. */
const ANONYMOUS = `--import=data:text/javascript,import%20os%20from%20'node:os';os.hostname=()=>'example'`;

function webJob(Env: object) {
  const EmbeddedTmpl = '{{ with nomadVar "nomad/jobs/web" }}{{ .word }}{{ end }}';
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "/bin/sh", args: ["-c", "cat local/word >> local/runs; echo started; exec sleep 600"] },
    Resources: { CPU: 50, MemoryMB: 32 },
    Templates: [{ EmbeddedTmpl, DestPath: "local/word" }],
    Env,
  };
  const group = {
    Name: "main",
    Update: { MinHealthyTime: 100_000_000 },
    RestartPolicy: { Delay: 1e9 },
    Networks: [{ DynamicPorts: [{ Label: "http" }] }],
    Services: [{ Name: "web", Provider: "nomad", PortLabel: "http" }],
    Tasks: [task],
  };
  return { Job: { ID: "web", TaskGroups: [group] }, Submission: { Source: "# the source", Format: "hcl2" } };
}

/** Unlike `cluster.job`, it names no folder of this machine. */
function shellJob(ID: string, script: string, job: object, group: object = {}) {
  const Config = { command: "/bin/sh", args: ["-c", script] };
  const task = { Name: "main", Driver: "raw_exec", Config, Resources: { CPU: 50, MemoryMB: 32 } };
  return { Job: { ID, TaskGroups: [{ Name: "main", Tasks: [task], ...group }], ...job } };
}

function serviceJob(id: string, script: string, job: object, group: object) {
  const quick = { Update: { MinHealthyTime: 100_000_000 }, RestartPolicy: { Delay: 1e9 } };
  return shellJob(id, `${script}; exec sleep 600`, job, { ...quick, ...group });
}

async function rollOut(cluster: Cluster, submission: { Job: { ID: string } }) {
  const { ID } = submission.Job;
  await cluster.api("/v1/jobs", submission);
  await until(
    `${ID} is rolled out`,
    async () => (await cluster.api(`/v1/job/${ID}/deployment`)).Status === "successful",
  );
  return (await cluster.allocations(ID))[0].ID;
}

/** The tag keeps the job from being collected, however old the fixture grows. */
async function finishAndKeep(cluster: Cluster, id: string) {
  await until(`${id} is complete`, async () => (await cluster.allocations(id))[0].ClientStatus === "complete");
  await cluster.api(`/v1/job/${encodeURIComponent(id)}/versions/kept/tag`, { Version: 0 });
  return { jobId: id, allocId: (await cluster.allocations(id))[0].ID };
}

async function addBatchWork(cluster: Cluster) {
  const Periodic = { Enabled: true, SpecType: "cron", Spec: "0 0 1 1 * 2099" };
  const ParameterizedJob = { MetaRequired: ["size"] };
  await cluster.api("/v1/jobs", shellJob("report", "echo reported", { Type: "batch" }));
  await cluster.api("/v1/jobs", shellJob("timed", "true", { Type: "batch", Periodic }));
  await cluster.api("/v1/jobs", shellJob("resize", "true", { Type: "batch", ParameterizedJob }));
  await cluster.api("/v1/job/timed/periodic/force", {});
  await cluster.api("/v1/job/resize/dispatch", { Meta: { size: "small" } });
  const children = (await cluster.api("/v1/jobs")).filter(({ ParentID }) => ParentID).map(({ ID }) => ID);
  return Promise.all(["report", ...children].map((id) => finishAndKeep(cluster, id)));
}

/** Leaves the job's first allocation on a silent node, and a replacement on the other. */
async function addDisconnectedWork(cluster: Cluster) {
  await cluster.startAgent({ name: AWAY_NODE, env: { NODE_OPTIONS: ANONYMOUS } });
  const Affinities = [{ LTarget: "${node.unique.name}", Operand: "=", RTarget: AWAY_NODE, Weight: 100 }];
  const Disconnect = { LostAfter: CENTURY_NS, Reconcile: "keep_original" };
  const originalId = await rollOut(cluster, serviceJob("remote", "true", { Affinities }, { Disconnect }));
  await cluster.kill(AWAY_NODE);
  const replacement = await until("a replacement runs", async () => {
    const allocations = await cluster.allocations("remote");
    return allocations.find(({ NodeName, ClientStatus }) => NodeName === NODE && ClientStatus === "running");
  });
  return { originalId, standInId: replacement.ID };
}

async function addWork(cluster: Cluster) {
  const writer = serviceJob("db", "echo row >> ../alloc/data/rows", {}, { EphemeralDisk: { Sticky: true } });
  const diskAllocId = await rollOut(cluster, writer);
  const finished = await addBatchWork(cluster);
  return { diskAllocId, finished, ...(await addDisconnectedWork(cluster)) };
}

async function populate(cluster: Cluster) {
  await cluster.api("/v1/namespace/team", { Name: "team" });
  await cluster.api("/v1/node/pool/edge", { Name: "edge" });
  await cluster.api("/v1/var/nomad/jobs/web", { Items: { word: "stored" } });
  await cluster.api("/v1/acl/policy/reader", { Name: "reader", Rules: 'namespace "default" { policy = "read" }' });
  const reader = await cluster.api("/v1/acl/token", { Type: "client", Policies: ["reader"] });
  for (const turn of [0, 1]) {
    await cluster.api("/v1/jobs", webJob({ TURN: `${turn}` }));
    await until("the rollout ends", async () => {
      const { JobVersion, Status } = await cluster.api("/v1/job/web/deployment");
      return JobVersion === turn && Status === "successful";
    });
  }
  const { ID: allocId } = (await cluster.allocations("web")).find(({ ClientStatus }) => ClientStatus === "running");
  const { keys } = await cluster.api("/.well-known/jwks.json");
  const nodeId = (await cluster.node(NODE)).ID;
  return { managementToken: cluster.token, readerToken: reader.SecretID, nodeId, allocId, keyId: keys[0].kid };
}

const cluster = await Cluster.start({
  rootSecret: ROOT_SECRET,
  heartbeatTtl: "15s",
  nodes: [{ name: NODE, env: { NODE_OPTIONS: ANONYMOUS } }],
});
try {
  const facts = { ...(await populate(cluster)), work: await addWork(cluster) };
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await cluster.exits(0, "snapshot", "save", join(folder, "region.snap"));
  // Both are killed as by a loss of power, with the tasks still running.
  await Promise.all([cluster.kill("server"), cluster.kill(NODE)]);
  packServer(cluster, folder);
  pack(join(cluster.dir, NODE), join(folder, "agent.tar.gz"), ["agent.lock"]);
  pack(join(cluster.dir, AWAY_NODE), join(folder, "away-agent.tar.gz"), ["agent.lock"]);
  for (const name of readdirSync(folder)) requireAnonymous(join(folder, name), cluster);
  writeFileSync(join(folder, "facts.json"), `${JSON.stringify(facts, null, 2)}\n`);
} finally {
  await cluster.stop();
}
