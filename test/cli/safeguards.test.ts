import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Cluster, type ClusterSketch } from "../support/cluster.ts";
import { until } from "../support/until.ts";

async function start(sketch: ClusterSketch) {
  const cluster = await Cluster.start(sketch);
  onTestFinished(() => cluster.stop());
  return cluster;
}

test("a hold is shown by the CLI, the API and the metrics, and one command ends it", async () => {
  const cluster = await start({ nodes: ["a", "b", "c"].map((name) => ({ name })), heartbeatTtl: "10s" });
  expect(await cluster.exits(0, "node", "hold", "status")).toMatch(/No hold.*\n.*50s, which is five heartbeat TTLs/);
  expect(await cluster.exits(0, "node", "hold", "configure", "--duration", "1h")).toContain("A hold lasts 1h");
  await cluster.submit({ count: 3, group: { Spreads: [{ Attribute: "${node.unique.name}" }] } });
  await cluster.runsOn(["a", "b", "c"]);

  await Promise.all([cluster.kill("b"), cluster.kill("c")]);
  const { EndsAt } = await until("both are held", async () => {
    return (await cluster.api("/drover/v1/holds")).Holds.find(({ Nodes }) => Nodes === 2);
  });
  expect(Date.parse(EndsAt)).toBeGreaterThan(Date.now() + 3_000_000);
  expect(await cluster.exits(0, "node", "status")).toMatch(/b .*down.*of 2 nodes .* ends at 20.*drover node hold end/s);
  const metrics = await (await cluster.request("/v1/metrics?format=prometheus&usage=false")).text();
  expect(metrics).toMatch(/^drover_nodes_held\S* 2$.*^drover_hold_remaining_seconds\S* 3\d{3}$/ms);
  expect(await cluster.allocations()).toHaveLength(3);

  expect(await cluster.exits(0, "node", "hold", "end")).toContain("Ended 1 hold");
  await cluster.runsOn(["a", "a", "a", "b", "c"]);
});

test("a sticky disk outlives its job's stop and collection, is listed, and can be deleted", async () => {
  const cluster = await start({ nodes: [{ name: "a", args: ["--keep-allocations", "0"] }] });
  const job = {
    group: { EphemeralDisk: { Sticky: true } },
    script: "echo start >> ../alloc/data/ledger; exec sleep 600",
  };
  const ledgerOf = (allocId: string) => join(cluster.dir, "a/alloc", allocId, "alloc/data/ledger");
  async function runAndStop(expected: string) {
    await cluster.submit(job);
    const [{ allocId }] = await cluster.runsOn(["a"]);
    await until("the ledger is written", () => readFileSync(ledgerOf(allocId), "utf8") === expected);
    await cluster.api("/v1/job/app", undefined, "DELETE");
    await until("it alone is listed, with its size", async () => {
      const [disk, other] = await cluster.api("/drover/v1/disks");
      return disk.ID === allocId && disk.SizeBytes > 0 && !other;
    });
    await cluster.exits(0, "system", "gc");
    return allocId;
  }
  await runAndStop("start\n");
  const allocId = await runAndStop("start\nstart\n");

  const shortId = allocId.slice(0, 8);
  expect(await cluster.exits(0, "disk", "list")).toMatch(
    new RegExp(`${shortId} +default +app .* a +\\d+ KiB +20\\d\\d-`),
  );
  expect(await cluster.exits(1, "disk", "delete", "nothing")).toContain("No disk matches");
  await cluster.exits(0, "disk", "delete", shortId);
  await until("it is deleted", () => !existsSync(ledgerOf(allocId)));
  expect(await cluster.json("disk", "list")).toEqual([]);
});
