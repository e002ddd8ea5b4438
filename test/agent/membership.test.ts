import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type ClusterSketch } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { allocationOnce } from "./sketches.ts";

const OTHER_CLUSTER = /is not the cluster that this node joined.*restore a snapshot.*drover node reset/;

async function runningCluster(sketch: ClusterSketch = {}) {
  const cluster = await Cluster.start({ nodes: [{ name: "a" }], ...sketch });
  onTestFinished(() => cluster.stop());
  await cluster.submit();
  await allocationOnce(cluster, "app", "running");
  return { cluster, running: await cluster.runsOn(["a"]) };
}

async function emptyServer(cluster: Cluster) {
  await cluster.kill("server");
  rmSync(join(cluster.dir, "server"), { recursive: true });
  await cluster.startServer();
}

test.each([
  ["an open server", undefined],
  ["a server with a root secret", ROOT_SECRET],
])("%s that has lost its data stops nothing, and a restore brings the node back", async (_, rootSecret) => {
  const { cluster, running } = await runningCluster({ rootSecret, heartbeatTtl: "8s" });
  const { token } = cluster;
  await cluster.exits(0, "snapshot", "save", "backup.snap");
  await emptyServer(cluster);
  await cluster.program("a").says(OTHER_CLUSTER);
  if (rootSecret) {
    cluster.token = rootSecret;
    cluster.token = (await cluster.api("/v1/acl/bootstrap", {})).SecretID;
  }
  expect(await cluster.api("/v1/nodes")).toEqual([]);

  await cluster.exits(0, "snapshot", "restore", "backup.snap");
  cluster.token = token;
  await cluster.submit({ id: "afterwards" });
  await cluster.runsOn(["a"], "afterwards");
  expect(cluster.running()).toEqual(running);
});

test("a node from before clusters had ids joins no other, and moves only when it is reset", async () => {
  const { cluster, running } = await runningCluster();
  await cluster.kill("a");
  rmSync(join(cluster.dir, "a/membership.json"));
  await emptyServer(cluster);
  await cluster.launchAgent({ name: "a" });
  await cluster.program("a").says(OTHER_CLUSTER);
  const reset = ["node", "reset", "--data-dir", join(cluster.dir, "a")];
  expect(await cluster.exits(1, ...reset, "--yes")).toContain("another agent");
  await cluster.kill("a");
  expect(await cluster.exits(1, ...reset)).toContain("Nothing has changed");
  expect(cluster.running()).toEqual(running);

  await cluster.exits(0, ...reset, "--yes");
  await cluster.startAgent({ name: "a" });
  await cluster.runsOn([]);
});

test("a copy of a running node's data directory is refused with the remedy, which makes it a node of its own", async () => {
  const { cluster, running } = await runningCluster();
  const copy = join(cluster.dir, "copy");
  // On another machine, the lock's holder would not be found.
  execFileSync("cp", ["-a", join(cluster.dir, "a"), copy]);
  rmSync(join(copy, "agent.lock"));
  await expect(cluster.startAgent({ name: "copy" })).rejects.toThrow(/another machine is this node.*drover node reset/);

  expect(await cluster.exits(0, "node", "reset", "--data-dir", copy, "--yes")).toContain("set-aside");
  expect(existsSync(join(copy, "state"))).toBe(false);
  await cluster.startAgent({ name: "copy" });
  expect((await cluster.api("/v1/nodes")).map(({ Status }) => Status)).toEqual(["ready", "ready"]);
  expect(cluster.started()).toEqual(running);
  expect(cluster.running()).toEqual(running);
});

test("a node that was collected comes back with no join token, unless it has been purged since", async () => {
  const cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }], heartbeatTtl: "3s" });
  onTestFinished(() => cluster.stop());
  const collect = async () => {
    await cluster.kill("a");
    await until("a is down", async () => (await cluster.node("a")).Status === "down");
    await cluster.exits(0, "system", "gc");
    expect(await cluster.api("/v1/nodes")).toEqual([]);
    expect(await cluster.json("node", "status", "--collected")).toMatchObject([{ Name: "a" }]);
  };
  await collect();
  await cluster.startAgent({ name: "a", env: { DROVER_JOIN_TOKEN: "" } });
  expect(await cluster.json("node", "status", "--collected")).toEqual([]);

  await collect();
  await cluster.exits(0, "node", "purge", "a");
  await expect(cluster.startAgent({ name: "a" })).rejects.toThrow(/this node was purged/);
});
