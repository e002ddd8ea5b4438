// Each scene has a node pool to itself, and is left in the middle of something.
import type { Cluster, Json } from "../../support/cluster.ts";
import { CENTURY_NS } from "../fixtures.ts";
import type { PacedNodes } from "./paced-nodes.ts";
import { jobPath } from "./readings.ts";

export interface Stage {
  cluster: Cluster;
  nodes: PacedNodes;
}

interface Sketch {
  pool: string;
  count?: number;
  memoryMb?: number;
  /** It is in the task's environment, so another edition is a change that restarts. */
  edition?: number;
  job?: object;
  group?: object;
}

function submit({ cluster }: Stage, ID: string, { pool, count = 1, memoryMb = 32, edition = 0, job, group }: Sketch) {
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "/bin/true" },
    Env: { EDITION: `${edition}` },
    Resources: { CPU: 50, MemoryMB: memoryMb },
  };
  const TaskGroups = [{ Name: "main", Count: count, Tasks: [task], ...group }];
  return cluster.api("/v1/jobs", { Job: { ID, NodePool: pool, TaskGroups, ...job } });
}

function finishRollout({ cluster, nodes }: Stage, pool: string, id: string) {
  return nodes.settle(pool, id, async () => (await cluster.api(`/v1/job/${id}/deployment`)).Status === "successful");
}

async function rollOut(stage: Stage, id: string, sketch: Sketch) {
  await submit(stage, id, sketch);
  await finishRollout(stage, sketch.pool, id);
}

/** A move has three steps: the old allocation ends, the new one starts, and it becomes healthy. */
async function advance({ nodes }: Stage, pool: string, id: string, steps: number) {
  for (let step = 0; step < steps; step++) {
    for (const order of await nodes.orders(pool)) if (order.jobId === id) await nodes.step(order);
  }
}

/** One job is misplaced and another badly spread. Each has begun its first move. */
export async function rebalance(stage: Stage) {
  const { cluster, nodes } = stage;
  const pool = "rebalance";
  await nodes.join("first", { pool, memoryMb: 1000, meta: { disk: "fast" } });
  const Constraints = [{ LTarget: "${meta.disk}", Operand: "=", RTarget: "fast" }];
  await rollOut(stage, "search", { pool, count: 3, job: { Constraints } });
  const Spreads = [{ Attribute: "${node.datacenter}", Weight: 100 }];
  await rollOut(stage, "edge", { pool, count: 4, job: { Spreads } });

  await nodes.join("first", { pool, memoryMb: 1000, meta: { disk: "slow" } });
  for (const name of ["second", "third"]) {
    await nodes.join(name, { pool, memoryMb: 1000, datacenter: "dc2", meta: { disk: "fast" } });
  }
  const { Moves } = await cluster.api("/drover/v1/rebalance", { DryRun: false }, "POST");
  await advance(stage, pool, "search", 2);
  // It would be the best node for any move that had lost its reservation.
  await nodes.join("fourth", { pool, memoryMb: 100, datacenter: "dc2", meta: { disk: "fast" } });
  return { moves: Moves as Json[] };
}

/**
 * The moves of "api" and "mail" have reserved all the room there is, so "cache" waits, though it would fit today.
 * "api" has made one move, and the old allocation of its second is stopping. The first successor of "mail" runs, and
 * is not yet healthy.
 */
export async function drain(stage: Stage) {
  const { cluster, nodes } = stage;
  const pool = "drain";
  await nodes.join("leaving", { pool, memoryMb: 2000 });
  const group = { Migrate: { MaxParallel: 1 }, Networks: [{ DynamicPorts: [{ Label: "http" }] }] };
  await rollOut(stage, "api", { pool, count: 5, memoryMb: 200, group });
  await rollOut(stage, "mail", { pool, count: 2, memoryMb: 200, group });
  await rollOut(stage, "cache", { pool, memoryMb: 300 });
  const Constraints = [{ LTarget: "${node.unique.name}", Operand: "=", RTarget: "leaving" }];
  await rollOut(stage, "logs", { pool, job: { Type: "system", Constraints } });
  await nodes.join("east", { pool, memoryMb: 800 });
  await nodes.join("west", { pool, memoryMb: 600 });

  const order = { NodeIDs: [nodes.idOf("leaving")], DrainSpec: { Deadline: CENTURY_NS } };
  const { Moves, Stranded } = await cluster.api("/drover/v1/nodes/drain", { ...order, DryRun: true }, "POST");
  await cluster.api("/drover/v1/nodes/drain", order, "POST");
  await advance(stage, pool, "api", 3);
  await advance(stage, pool, "mail", 2);
  // It would be the best node for any move that had lost its reservation.
  await nodes.join("late", { pool, memoryMb: 200 });
  return { moves: Moves as Json[], stranded: Stranded as Json[] };
}

/** "web" awaits promotion, "flaky" waits to be rescheduled, and "workers" has been scaled twice. */
export async function services(stage: Stage) {
  const { cluster, nodes } = stage;
  const pool = "services";
  for (const name of ["north", "south"]) await nodes.join(name, { pool, memoryMb: 1000 });

  const web = { pool, count: 4, group: { Update: { Canary: 2, MaxParallel: 1 } } };
  await rollOut(stage, "web", web);
  await submit(stage, "web", { ...web, edition: 1 });
  await nodes.settle(pool, "web");

  const ReschedulePolicy = { Delay: CENTURY_NS, DelayFunction: "constant", Unlimited: true };
  await rollOut(stage, "flaky", { pool, group: { ReschedulePolicy } });
  const failing = (await nodes.orders(pool)).find(({ jobId }) => jobId === "flaky");
  await nodes.report(failing, "failed");

  await rollOut(stage, "workers", { pool, count: 2 });
  for (const Count of [4, 3]) {
    await cluster.api("/v1/job/workers/scale", { Target: { Group: "main" }, Count, Message: `to ${Count}` });
    await finishRollout(stage, pool, "workers");
  }
}

/** What a job in the queue must be run with. */
export interface Queued {
  jobId: string;
  job: { ParentID: string; Meta?: Json; Payload?: string };
  edition: number;
}

/** One node, with room for one job at a time. Two dispatches have finished, one runs, and the rest wait in this order. */
export async function queue(stage: Stage) {
  const { cluster, nodes } = stage;
  const pool = "queue";
  const batch = (job: object, edition = 0) => ({ pool, memoryMb: 600, edition, job: { Type: "batch", ...job } });
  const line: Queued[] = [];
  let edition = -1;

  async function updateParent() {
    const ParameterizedJob = { Payload: "required", MetaRequired: ["input"], MetaOptional: ["quality"] };
    await submit(stage, "convert", batch({ ParameterizedJob, Meta: { quality: "usual" } }, ++edition));
  }

  /** The input starts the child's id, so that the order of ids is not that of arrival. */
  async function dispatch(input: string, meta = {}) {
    const request = { Meta: { input, ...meta }, Payload: btoa(`the ${input}`), IdPrefixTemplate: input };
    const { DispatchedJobID } = await cluster.api(`/v1/job/convert/dispatch?idempotency_token=${input}`, request);
    const job = { ParentID: "convert", Meta: { quality: "usual", ...request.Meta }, Payload: request.Payload };
    line.push({ jobId: DispatchedJobID, job, edition });
  }

  await nodes.join("cruncher", { pool, memoryMb: 1000 });
  await updateParent();
  for (const input of ["kiwi", "lime", "date", "plum"]) await dispatch(input);
  await dispatch("fig", { quality: "best" });
  await submit(stage, "backup", batch({}));
  line.push({ jobId: "backup", job: { ParentID: "" }, edition: 0 });

  // So many that the parent's first version, which children in the line came from, is retired.
  while (edition < 6) await updateParent();
  await dispatch("quince");
  await submit(stage, "nightly", batch({ Periodic: { Enabled: true, SpecType: "cron", Spec: "0 0 1 1 * 2099" } }));
  await cluster.api("/v1/job/nightly/periodic/force", {});
  const [launch] = await cluster.api("/v1/jobs?prefix=nightly/");
  line.push({ jobId: launch.ID, job: { ParentID: "nightly" }, edition: 0 });
  await updateParent();
  await dispatch("mango", { quality: "draft" });
  await dispatch("apple");

  const finished = line.splice(0, 2).map(({ jobId }) => jobId);
  for (const _ of finished) await nodes.report(await nodes.startNext(pool), "complete");
  await nodes.startNext(pool);
  // The tag keeps one of them from being collected, however old the fixture grows.
  await cluster.api(`${jobPath(finished[0] ?? "")}/versions/kept/tag`, { Version: 0 });
  return { finished, line };
}
