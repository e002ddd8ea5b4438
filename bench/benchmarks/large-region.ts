import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { sum } from "../../src/model/counts.ts";
import { BYTES_PER_MB } from "../../src/model/units.ts";
import { until } from "../../test/support/until.ts";
import { type Benchmark, type Figure, secondsFor } from "../figure.ts";
import { Rig } from "../rig/rig.ts";
import { jobs, nodeList } from "../rig/workloads.ts";

const NODES = 5000;
const LOST_NODES = 500;
const ALLOCATIONS = 100_000;
const ALLOCATIONS_PER_JOB = 1000;
const FULL = { nodes: 10_000, allocations: 250_000 };
const HEAP_LIMIT_MB = 100;
const HEAP_SAMPLE_GAP_MS = 1000;
const HEARTBEAT_TTL_MS = 60_000;

/** Spreading puts work on every node, which is the most that polls can cost. */
async function fill(rig: Rig, { nodes, allocations } = { nodes: NODES, allocations: ALLOCATIONS }): Promise<void> {
  const { SchedulerConfig } = await rig.api("/v1/operator/scheduler/configuration");
  await rig.api("/v1/operator/scheduler/configuration", { ...SchedulerConfig, SchedulerAlgorithm: "spread" });
  await rig.place(jobs(allocations / ALLOCATIONS_PER_JOB, { type: "service", count: ALLOCATIONS_PER_JOB }));
  await rig.reaches("allocations.running", allocations);
  await rig.reaches("parked_polls", nodes);
}

/** The most that a full collection leaves, at any of many moments during `work`. */
async function peakMb(rig: Rig, work: () => Promise<unknown>): Promise<number> {
  const inspector = await rig.inspector();
  let isOver = false;
  let peak = 0;
  async function sample(): Promise<void> {
    for (; !isOver; await sleep(HEAP_SAMPLE_GAP_MS)) peak = Math.max(peak, await inspector.retainedMb());
  }
  await Promise.all([sample(), work().finally(() => (isOver = true))]);
  return Math.max(peak, await inspector.retainedMb());
}

async function listEveryAllocation(rig: Rig): Promise<void> {
  let listed = 0;
  let tail = "";
  for await (const chunk of await rig.open("/v1/allocations")) {
    const parts = (tail + chunk).split('"ClientStatus"');
    listed += parts.length - 1;
    tail = parts.at(-1) ?? "";
  }
  assert.ok(listed >= FULL.allocations, `only ${listed} allocations were listed`);
}

function heap(name: string, value: number): Figure {
  return { name, value, unit: "MB", atMost: HEAP_LIMIT_MB };
}

async function estimatedMb(rig: Rig): Promise<number> {
  const gauges: { Name: string; Value: number }[] = (await rig.api("/v1/metrics")).Gauges;
  return sum(gauges.filter(({ Name }) => Name === "drover.memory_bytes").map(({ Value }) => Value)) / BYTES_PER_MB;
}

export const memory: Benchmark = {
  summary: "retained heap with 10,000 polling nodes and 250,000 running allocations",
  async *run() {
    // A full collection every second slows the server, and no node is to go down for that.
    await using rig = await Rig.start({ inspect: true, heartbeatTtl: "5m" });
    const retainedMb = async (): Promise<number> => (await rig.inspector()).retainedMb();
    await estimatedMb(rig);
    yield heap("empty", await retainedMb());
    await rig.addNodes(FULL.nodes, "polling");
    await rig.reaches("parked_polls", FULL.nodes);
    yield heap("with the nodes alone", await retainedMb());
    yield heap("peak while allocations are placed and started", await peakMb(rig, () => fill(rig, FULL)));
    yield heap("at rest", await retainedMb());
    yield { name: "what the memory budget counts then", value: await estimatedMb(rig), unit: "MB" };
    yield heap("peak while all are listed", await peakMb(rig, () => listEveryAllocation(rig)));
    await rig.restartServer();
    yield heap("peak while the region reloads", await peakMb(rig, () => rig.reaches("parked_polls", FULL.nodes)));
  },
};

export const restart: Benchmark = {
  summary: "the server of 5,000 polling nodes and 100,000 allocations is killed and started again",
  async *run() {
    await using rig = await Rig.start();
    await rig.addNodes(NODES, "polling");
    await fill(rig);

    const launch = await secondsFor(() => rig.restartServer());
    const load = await rig.seconds("restart", () => rig.api("/v1/namespace", { Name: "restarted" }));
    yield { name: "from its port opening until a write is answered", value: load, unit: "s", atMost: 3 };
    yield { name: "before that, for the local server to start", value: launch, unit: "s" };

    // Past the grace that a reload gives, so that only a poll keeps a node ready.
    await sleep(HEARTBEAT_TTL_MS + 5000);
    const nodes: { ModifyIndex: number; CreateIndex: number }[] = await rig.api("/v1/nodes");
    const value = nodes.filter((node) => node.ModifyIndex !== node.CreateIndex).length;
    yield { name: "nodes ever marked down", value, unit: "nodes", atMost: 0 };
  },
};

async function firstMarkedDownAtMs(rig: Rig): Promise<number> {
  const down: { ID: string; ModifyIndex: number }[] = await rig.api("/v1/nodes?filter=Status==down");
  const [first] = down.sort((a, b) => a.ModifyIndex - b.ModifyIndex);
  const { Events } = await rig.api(`/v1/node/${first?.ID}`);
  return Date.parse(Events.at(-1).Timestamp);
}

export const churn: Benchmark = {
  summary: "that region loses 500 nodes at once",
  async *run() {
    await using rig = await Rig.start();
    // Every tenth node, which is two racks. So every job loses some, and their rows lie scattered over the table.
    const isDoomed = (_: object, position: number): boolean => position % (NODES / LOST_NODES) === 0;
    const spared = nodeList(NODES).filter((node, position) => !isDoomed(node, position));
    await rig.addNodes(spared, "polling");
    const doomed = await rig.addNodes(nodeList(NODES).filter(isDoomed), "polling");
    await fill(rig);
    await doomed.kill();
    // After a reload all their graces end in the same moment, which is the hardest case.
    await rig.restartServer();
    await rig.reaches("parked_polls", NODES - LOST_NODES);

    await rig.reaches("nodes.down", 1);
    await rig.seconds("churn", () =>
      until("every lost allocation has a successor", async () => {
        const metric = await rig.metrics();
        const placed = metric("allocations.running") + metric("allocations.pending");
        return metric("nodes.down") === LOST_NODES && placed === ALLOCATIONS;
      }),
    );
    const placedAtMs = Date.now();
    await rig.reaches("allocations.running", ALLOCATIONS);
    const runningAtMs = Date.now();

    const downAtMs = await firstMarkedDownAtMs(rig);
    const placed = (placedAtMs - downAtMs) / 1000;
    yield { name: "from the first marked down until all is placed", value: placed, unit: "s", atMost: 5 };
    const running = (runningAtMs - downAtMs) / 1000;
    yield { name: "until all is reported running again", value: running, unit: "s", atMost: 6 };
    yield { name: "allocations replaced", value: (await rig.metrics())("allocations.lost"), unit: "" };
  },
};
