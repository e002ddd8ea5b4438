// Stores what this version writes to disk, for every later version to open:
//   npm run build && npx tsx test/stored/make-fixtures.ts
// Run it for each release that changes how anything is stored. Never remake the fixtures of a version that is out.

import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Cluster } from "../support/cluster.ts";
import { ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { FIXTURES, NODE, ROOT_SECRET } from "./fixtures.ts";

const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const folder = join(FIXTURES, version);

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

function pack(from: string, file: string, leftOut: string[]) {
  const anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--mtime=@0", "--sort=name"];
  execFileSync("tar", ["-czf", file, "-C", from, ...anonymous, ...leftOut.map((name) => `--exclude=${name}`), "."]);
}

function requireAnonymous(file: string, cluster: Cluster) {
  const content = gunzipSync(readFileSync(file));
  // In quotes, as a short name would turn up by chance.
  const marks = [`"${hostname()}"`, `"${hostname()}\\"`, `${homedir()}/`, ROOT, cluster.dir, dirname(process.execPath)];
  const found = marks.find((mark) => content.includes(mark));
  if (found) throw new Error(`${file} names "${found}", which belongs to this machine`);
}

const cluster = await Cluster.start({
  rootSecret: ROOT_SECRET,
  nodes: [{ name: NODE, env: { NODE_OPTIONS: ANONYMOUS } }],
});
try {
  const facts = await populate(cluster);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  // Both are killed as by a loss of power, with the task still running.
  await cluster.kill(NODE);
  await cluster.exits(0, "snapshot", "save", join(folder, "region.snap"));
  await cluster.kill("server");
  pack(join(cluster.dir, "server"), join(folder, "server.tar.gz"), ["miniflare-scratch", "*-shm", "./lock"]);
  pack(join(cluster.dir, NODE), join(folder, "agent.tar.gz"), ["agent.lock"]);
  for (const name of readdirSync(folder)) requireAnonymous(join(folder, name), cluster);
  writeFileSync(join(folder, "facts.json"), `${JSON.stringify(facts, null, 2)}\n`);
} finally {
  await cluster.stop();
}
