// Putting an older copy of the server's data directory back is a restore, although nobody tells the region so.
import { execFileSync } from "node:child_process";
import { readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const group = { EphemeralDisk: { Sticky: true } };
const script = "echo start >> ../alloc/data/ledger; exec sleep 600";

test("the newest sticky disk is used, and finished work does not run again, even if the agent restarts too", async () => {
  const cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "8s" });
  onTestFinished(() => cluster.stop());
  const [data, copy] = [join(cluster.dir, "server"), join(cluster.dir, "copy")];
  const hasLedger = (starts: number) =>
    until(`the disk has ${starts} starts`, () => {
      const path = join(cluster.dir, "a/alloc", cluster.running()[0].allocId, "alloc/data/ledger");
      return readFileSync(path, "utf8") === "start\n".repeat(starts);
    });
  const hasEnded = () =>
    until("the batch job has ended", async () => (await cluster.api("/v1/job/batch")).Status === "dead");
  await cluster.submit({ group, script });
  await cluster.submit({ id: "batch", type: "batch", script: `until test -e ${cluster.dir}/go; do sleep 0.1; done` });
  for (const job of ["app", "batch"]) await allocationOnce(cluster, job, "running");
  await cluster.kill("server");
  execFileSync("cp", ["-a", data, copy]);
  await cluster.startServer();

  cluster.file("go", "");
  await cluster.submit({ group, script: `${script} # changed` });
  await Promise.all([hasLedger(2), hasEnded()]);
  await cluster.kill("server");
  await cluster.kill("a");
  rmSync(data, { recursive: true });
  renameSync(copy, data);
  await cluster.startServer();
  await cluster.startAgent({ name: "a" });

  await Promise.all([hasLedger(3), hasEnded()]);
  expect(cluster.started("batch")).toHaveLength(1);
});
