import { setTimeout as sleep } from "node:timers/promises";
import { type Benchmark, type Figure, percentile, secondsFor } from "../figure.ts";
import { Rig } from "../rig/rig.ts";
import { job, jobs } from "../rig/workloads.ts";

const READ_GAP_MS = 20;
const HEARTBEAT_TTL_MS = 60_000;

async function* readDuringBurst(manner: "idle" | "polling"): AsyncGenerator<Figure> {
  await using rig = await Rig.start({ heartbeatTtl: `${HEARTBEAT_TTL_MS}ms` });
  await rig.addNodes(5000, manner);
  await rig.place([job("watched", { type: "service", count: 2 })]);
  const [{ ID, NodeID }] = await rig.api("/v1/job/watched/allocations");
  const paths = ["/v1/job/watched", "/v1/job/watched/allocations", `/v1/allocation/${ID}`, `/v1/node/${NodeID}`];

  // Sent on a clock, not one after another, so that a stall counts against every read that it holds up.
  const sent: Promise<number>[] = [];
  const reader = setInterval(() => {
    sent.push(secondsFor(() => rig.api(paths[sent.length % paths.length] ?? "")).catch(() => Infinity));
  }, READ_GAP_MS);
  try {
    await rig.seconds(`reads-${manner}`, async () => {
      await rig.place(jobs(50, { type: "batch", count: 1000 }));
      if (manner === "polling") await rig.reaches("allocations.running", 50_002);
    });
  } finally {
    clearInterval(reader);
  }
  const seconds = await Promise.all(sent);
  yield { name: `median of ${seconds.length} reads`, value: percentile(seconds, 0.5) * 1000, unit: "ms" };
  yield { name: "99th percentile", value: percentile(seconds, 0.99) * 1000, unit: "ms", atMost: 500 };

  // A heartbeat that the burst swallowed shows only once its node's time is up.
  await sleep(HEARTBEAT_TTL_MS);
  const nodes: { ModifyIndex: number; CreateIndex: number }[] = await rig.api("/v1/nodes");
  const value = nodes.filter((node) => node.ModifyIndex !== node.CreateIndex).length;
  yield { name: "nodes that missed a heartbeat", value, unit: "nodes", atMost: 0 };
}

export const reads: Benchmark = {
  summary: "reads and heartbeats during the burst",
  run: () => readDuringBurst("idle"),
};

export const stampede: Benchmark = {
  summary: "the same, with nodes that poll, and fetch and report the 50,000 allocations",
  run: () => readDuringBurst("polling"),
};
