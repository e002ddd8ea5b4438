import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "10m" });
});
afterAll(() => cluster?.stop());

const EmbeddedTmpl = '{{ with nomadVar "nomad/jobs/app" }}{{ .word }}{{ end }}';
const templated = { task: { Templates: [{ EmbeddedTmpl, DestPath: "local/word", ChangeMode: "noop", Splay: 0 }] } };

const say = (word: string) => cluster.api("/v1/var/nomad/jobs/app", { Items: { word } });
const restore = (name: string) => cluster.exits(0, "snapshot", "restore", name);
const reportedRunning = (job: string) =>
  until(`${job} is reported running`, async () => {
    const running = (await cluster.allocations(job)).filter(({ ClientStatus }) => ClientStatus === "running");
    return running.map(({ ID }) => ID).join() === cluster.running(job)[0]?.allocId;
  });

function renders(word: string) {
  const path = join(cluster.dir, "a", "alloc", cluster.running()[0].allocId, "main/local/word");
  return until(`the template says ${word}`, () => readFileSync(path, "utf8") === word);
}

test("an agent keeps what the snapshot has, stops what came later, and runs again what was stopped", async () => {
  await say("before");
  await Promise.all([cluster.submit(templated), cluster.submit({ id: "stopped" })]);
  await Promise.all([reportedRunning("app"), reportedRunning("stopped")]);
  const kept = cluster.running();
  await cluster.exits(0, "snapshot", "save", "early.snap");

  await say("after");
  await cluster.submit({ id: "later" });
  await cluster.api("/v1/job/stopped?purge=true", undefined, "DELETE");
  await Promise.all([renders("after"), cluster.runsOn(["a"], "later"), cluster.runsOn([], "stopped")]);
  await cluster.kill("a");
  await cluster.startAgent({ name: "a", meta: { rack: "new" } });

  await restore("early.snap");
  await Promise.all([renders("before"), cluster.runsOn([], "later"), cluster.runsOn(["a"], "stopped")]);
  await until("the node has registered again", async () => (await cluster.node("a")).Meta.rack === "new");
  await reportedRunning("stopped");
  expect(cluster.running()).toEqual(kept);
});

test("an agent follows a fresh server, on which its indexes have been used again", async () => {
  await cluster.exits(0, "snapshot", "save", "base.snap");
  for (let turn = 0; turn < 20; turn++) await say(`old ${turn}`);
  await renders("old 19");

  // The agent sleeps through the move, so it never sees the empty server, nor an index from the future.
  cluster.program("a").signal("SIGSTOP");
  await cluster.kill("server");
  rmSync(join(cluster.dir, "server"), { recursive: true });
  await cluster.startServer();
  await restore("base.snap");
  await say("new");
  for (let turn = 0; turn < 60; turn++) await cluster.api("/v1/var/other", { Items: { turn: `${turn}` } });
  cluster.program("a").signal("SIGCONT");

  await renders("new");
  await cluster.api("/v1/job/app", undefined, "DELETE");
  await cluster.runsOn([]);
});
