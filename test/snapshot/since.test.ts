// What has happened on the nodes since a snapshot is not undone by restoring it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;

const group = { EphemeralDisk: { Sticky: true, Migrate: true } };
const script = "echo start >> ../alloc/data/ledger; exec sleep 600";

function hasLedger(job: string, starts: number) {
  return until(`${job} has ${starts} starts on its disk`, () => {
    const [{ node, allocId }] = cluster.running(job);
    return (
      readFileSync(join(cluster.dir, node, "alloc", allocId, "alloc/data/ledger"), "utf8") === "start\n".repeat(starts)
    );
  });
}

const hasEnded = (job: string) =>
  until(`${job} has ended`, async () => (await cluster.api(`/v1/job/${job}`)).Status === "dead");

beforeAll(async () => {
  cluster = await Cluster.start({
    rootSecret: ROOT_SECRET,
    nodes: [{ name: "a", pool: "default" }],
    heartbeatTtl: "12s",
  });
  const untilGo = `until test -e ${cluster.dir}/go; do sleep 0.1; done`;
  await cluster.submit({ id: "db", group, script });
  await cluster.submit({ id: "finished", type: "batch", script: untilGo });
  await cluster.submit({ id: "stopped", type: "batch" });
  await cluster.submit({ id: "waiting", type: "batch", script: "true", job: { Datacenters: ["later"] } });
  for (const job of ["db", "finished", "stopped"]) await allocationOnce(cluster, job, "running");
  await cluster.exits(0, "snapshot", "save", "backup.snap");

  cluster.file("go", "");
  await cluster.api("/v1/job/stopped", undefined, "DELETE");
  await cluster.startAgent({ name: "b", datacenter: "later" });
  await cluster.submit({ id: "db", group, script, job: { Datacenters: ["later"] } });
  await cluster.submit({ id: "new", group, script });
  await Promise.all([hasLedger("db", 2), hasLedger("new", 1), hasEnded("finished"), hasEnded("waiting")]);
  await cluster.runsOn([], "stopped");
  await until("the finished folders are collected", async () => {
    await cluster.api("/v1/system/gc", {});
    const gone = ["finished", "waiting", "stopped"].flatMap((job) => cluster.started(job));
    return gone.every(({ node, allocId }) => !existsSync(join(cluster.dir, node, "alloc", allocId)));
  });
  await cluster.exits(0, "snapshot", "restore", "backup.snap");
});
afterAll(() => cluster?.stop());

test("a disk that moved to a node which the snapshot lacks is used there", async () => {
  await hasLedger("db", 3);
  expect(cluster.running("db")).toMatchObject([{ node: "b" }]);
});

test.each(["finished", "waiting"])("the batch job %s does not run again, although its folder is gone", async (job) => {
  await hasEnded(job);
  expect(await cluster.allocations(job)).toMatchObject([{ ClientStatus: "complete" }]);
  expect(cluster.started(job)).toHaveLength(1);
});

test("batch work that was stopped runs again", async () => {
  await until("it has started twice", () => cluster.started("stopped").length === 2);
});

test("a job that the snapshot lacks is stopped, and finds its disk when it is run again", async () => {
  await cluster.runsOn([], "new");
  const { ID } = await until("its disk is listed", async () => (await cluster.api("/drover/v1/disks?job=new"))[0]);
  expect(await cluster.api(`/v1/allocation/${ID}`)).toMatchObject({ ClientStatus: "complete", Job: { ID: "new" } });
  await cluster.submit({ id: "new", group, script });
  await hasLedger("new", 2);
});

test("a node that joined since is waited for, although it is away for longer than the others", async () => {
  await cluster.kill("b");
  await cluster.exits(0, "snapshot", "restore", "backup.snap");
  await until("b is down", async () => (await cluster.node("b")).Status === "down");
  expect((await cluster.allocations("db")).filter(({ DesiredStatus }) => DesiredStatus === "run")).toEqual([]);
  await cluster.startAgent({ name: "b" });
  await hasLedger("db", 4);
});
