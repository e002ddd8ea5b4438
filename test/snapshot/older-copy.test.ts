// Putting an older copy of the server's data directory back is a restore, although nobody tells the region so.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const group = { EphemeralDisk: { Sticky: true } };
const script = "echo start >> ../alloc/data/ledger; exec sleep 600";

const untilGo = ({ dir }: Cluster) => `until test -e ${dir}/go; do sleep 0.1; done`;
const hasEnded = (cluster: Cluster) =>
  until("the batch job has ended", async () => (await cluster.api("/v1/job/batch")).Status === "dead");

async function start() {
  const cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "8s" });
  onTestFinished(() => cluster.stop());
  return cluster;
}

async function copyServer(cluster: Cluster) {
  await cluster.kill("server");
  execFileSync("cp", ["-a", "server", "copy"], { cwd: cluster.dir });
  await cluster.startServer();
}

async function putCopyBack(cluster: Cluster) {
  await cluster.kill("server");
  rmSync(join(cluster.dir, "server"), { recursive: true });
  renameSync(join(cluster.dir, "copy"), join(cluster.dir, "server"));
  await cluster.startServer();
}

test("the newest sticky disk is used, even if the agent restarts too", async () => {
  const cluster = await start();
  const hasLedger = (starts: number) =>
    until(`the disk has ${starts} starts`, () => {
      const path = join(cluster.dir, "a/alloc", cluster.running()[0].allocId, "alloc/data/ledger");
      return readFileSync(path, "utf8") === "start\n".repeat(starts);
    });
  await cluster.submit({ group, script });
  await allocationOnce(cluster, "app", "running");
  await copyServer(cluster);
  await cluster.submit({ group, script: `${script} # changed` });
  await hasLedger(2);

  await cluster.kill("a");
  await putCopyBack(cluster);
  await cluster.startAgent({ name: "a" });
  await hasLedger(3);
});

test("it is noticed although all that has happened since is that work has finished", async () => {
  const cluster = await start();
  await cluster.submit({ id: "batch", type: "batch", script: untilGo(cluster) });
  await allocationOnce(cluster, "batch", "running");
  await copyServer(cluster);
  cluster.file("go", "");
  await hasEnded(cluster);
  await until("its folder is collected", async () => {
    await cluster.api("/v1/system/gc", {});
    return readdirSync(join(cluster.dir, "a/alloc")).length === 0;
  });
  await putCopyBack(cluster);
  await hasEnded(cluster);
  expect(cluster.started("batch")).toHaveLength(1);
});
