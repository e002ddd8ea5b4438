import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce, NO_RETRIES, stdoutOf, stopJob } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const DISK_BYTES = 4 * 2 ** 20;
const AGENT_ARGS = ["--disk", "9000"];

let cluster: Cluster;
let dataDir: string;

beforeAll(async () => {
  cluster = await Cluster.start();
  dataDir = join(cluster.dir, "a");
  mkdirSync(dataDir);
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "none", dataDir]);
  await cluster.startAgent({ name: "a", args: AGENT_ARGS });
});

afterAll(async () => {
  execFileSync("umount", ["--lazy", dataDir]);
  await cluster.stop();
});

function fillDisk() {
  expect(() => appendFileSync(join(dataDir, "filler"), Buffer.alloc(DISK_BYTES))).toThrow(/ENOSPC/);
}

test("a full disk loses no exit code, and keeps neither the agent nor its tasks from going on", async () => {
  // They write only once the disk is full, so that no log has been rotated by then, however long that takes.
  const awaitFile = (name: string, meanwhile = ":") =>
    `until [ -e ${cluster.dir}/${name} ]; do ${meanwhile}; sleep 0.1; done`;
  const script = `${awaitFile("full")}; ${awaitFile("room", "seq 2000")}; echo room again; exec sleep 600`;
  await cluster.submit({ id: "lasting", script });
  await cluster.submit({
    id: "brief",
    type: "batch",
    script: `${awaitFile("full")}; seq 2000; true`,
    group: NO_RETRIES,
  });
  const lasting = await allocationOnce(cluster, "lasting", "running");
  await allocationOnce(cluster, "brief", "running");

  fillDisk();
  writeFileSync(join(cluster.dir, "full"), "");
  await allocationOnce(cluster, "brief", "complete");
  await cluster.kill("a");
  fillDisk();
  await cluster.startAgent({ name: "a", args: AGENT_ARGS });

  rmSync(join(dataDir, "filler"));
  writeFileSync(join(cluster.dir, "room"), "");
  await until("the log goes on", () => stdoutOf(cluster, lasting).endsWith("room again\n"));
  await stopJob(cluster, "lasting");
  await allocationOnce(cluster, "lasting", "complete");
  expect([cluster.started("lasting").length, cluster.started("brief").length]).toEqual([1, 1]);
});
