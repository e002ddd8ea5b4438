import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile } from "./figure.ts";
import { inParallel } from "./rig/client.ts";
import type { Contender, Race } from "./rig/contender.ts";
import { type Job, job, jobs, NODE_MEMORY_MB, TASK_MEMORY_MB, webService } from "./rig/workloads.ts";

export const STARTS = 15;
export const CHILDREN = 300;
const START_PATIENCE_MS = 30_000;
const LOOK_EVERY_MS = 100;

const SCORED = {
  Spreads: [{ Attribute: "${meta.rack}", Weight: 100 }],
  Affinities: [{ LTarget: "${meta.disk}", Operand: "=", RTarget: "ssd", Weight: 50 }],
};

/** Reads the placements back from the store, and gives how many each node has. */
export async function placementsByNode(contender: Contender): Promise<number[]> {
  const perNode = new Map<string, number>();
  await inParallel<Job>(await contender.api("/v1/jobs"), async ({ ID }) => {
    for (const { NodeID, DesiredStatus } of await contender.api(`/v1/job/${ID}/allocations`)) {
      if (DesiredStatus === "run") perNode.set(NodeID, (perNode.get(NodeID) ?? 0) + 1);
    }
  });
  return [...perNode.values()];
}

function placing(name: string, nodes: number, work: readonly Job[], allocations: number): Race["seconds"] {
  return async (contender) => {
    await contender.addNodes(nodes, "idle");
    await sleep(1000);
    const seconds = await contender.seconds(name, () => contender.place(work));
    const counts = await placementsByNode(contender);
    const placed = counts.reduce((sum, count) => sum + count, 0);
    assert.equal(placed, allocations, "allocations placed");
    assert.ok(Math.max(...counts) * TASK_MEMORY_MB <= NODE_MEMORY_MB, "a node is overcommitted");
    return seconds;
  };
}

/** The median seconds from submitting a job until its task says that it runs. */
export async function medianStart(
  contender: Contender,
  jobOf: (id: string) => object,
  hasStarted: (id: string) => boolean,
): Promise<number> {
  const samples: number[] = [];
  while (samples.length < STARTS) {
    const id = `job${samples.length}`;
    await sleep(500);
    const beganMs = performance.now();
    await contender.api("/v1/jobs", { Job: jobOf(id) });
    while (!hasStarted(id)) {
      if (performance.now() - beganMs > START_PATIENCE_MS) throw new Error(`${id} did not start`);
      await sleep(2);
    }
    samples.push((performance.now() - beganMs) / 1000);
  }
  return percentile(samples, 0.5);
}

function starting(contender: Contender): Promise<number> {
  const markOf = (id: string): string => join(contender.dir, id);
  const jobOf = (id: string): Job => job(id, { type: "service", count: 1, script: `>${markOf(id)}; exec sleep 600` });
  return medianStart(contender, jobOf, (id) => existsSync(markOf(id)));
}

async function dispatching(contender: Contender): Promise<number> {
  const parent = job("work", { type: "batch", count: 1, script: "true", group: { EphemeralDisk: { SizeMB: 110 } } });
  await contender.api("/v1/jobs", { Job: { ...parent, ParameterizedJob: {} } });
  const seconds = await contender.seconds("dispatch", async () => {
    await inParallel(Array.from({ length: CHILDREN }), () => contender.api("/v1/job/work/dispatch", {}));
    while ((await contender.api("/v1/job/work/summary")).Children.Dead < CHILDREN) await sleep(LOOK_EVERY_MS);
  });
  const allocations: { ClientStatus: string }[] = await contender.api("/v1/allocations");
  assert.equal(allocations.filter(({ ClientStatus }) => ClientStatus === "complete").length, CHILDREN);
  return seconds;
}

export const RACES = {
  burst: {
    summary: "50,000 batch allocations on 5,000 nodes",
    lead: 40,
    seconds: placing("burst", 5000, jobs(50, { type: "batch", count: 1000 }), 50_000),
  },
  spread: {
    summary: "2,000 allocations with a spread and an affinity on 1,000 nodes",
    lead: 120,
    seconds: placing("spread", 1000, jobs(4, { type: "service", count: 500, group: SCORED }), 2000),
  },
  system: {
    summary: "4 system jobs on 5,000 nodes",
    lead: 35,
    seconds: placing("system", 5000, jobs(4, { type: "system", count: 1 }), 20_000),
  },
  small: {
    summary: "1,000 jobs of 2 allocations on 1,000 nodes",
    lead: 6,
    seconds: placing("small", 1000, jobs(1000, { type: "service", count: 2 }), 2000),
  },
  services: {
    summary: "200 services of 40, with ports, checks and a template, on 1,000 nodes",
    lead: 30,
    seconds: placing(
      "services",
      1000,
      Array.from({ length: 200 }, (_, position) => webService(`job${position}`, 40)),
      8000,
    ),
  },
  start: {
    summary: "from submitting a job until its process runs on a real agent",
    agents: [{ name: "a" }],
    lead: 8,
    seconds: starting,
  },
  dispatch: {
    summary: "300 dispatched jobs, each a real process, through two agents with room for four each",
    agents: ["a", "b"].map((name) => ({ name, memory: 4 * TASK_MEMORY_MB + 10 })),
    lead: 15,
    seconds: dispatching,
  },
} satisfies Record<string, Race>;
