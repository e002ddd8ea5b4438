// The queue as a person is shown it: who is next, and when each should start.

import { JOB_TYPES } from "../../model/job/job-types.ts";
import { own } from "../../model/own.ts";
import { resourcesNeeded } from "../capacity/claims.ts";
import { loadAt, type NodeLoad, withBatch, withLasting } from "../capacity/node-load.ts";
import { hardestFirst } from "./gang-layout.ts";
import { Neighbours } from "./neighbours.ts";
import { chooseOpenings, type Opening, soonestFirst, type WaitingGroup } from "./openings.ts";
import type { Queue, WaitingJob } from "./queue.ts";
import { comparePlaces, placeOf } from "./queue-order.ts";
import type { ClusterView } from "./view.ts";

/** In looks at a node. The jobs further back than this allows get no estimate. */
const MAX_WORK = 200_000;

/** In the order of this moment. Namespaces change places as their shares do. */
export function waitingInOrder(view: ClusterView, queue: Queue): WaitingJob[] {
  return queue
    .front(Infinity)
    .map((job) => placeOf(view, job))
    .sort(comparePlaces)
    .map(({ job }) => job);
}

/**
 * By job key, when each of these would start if they went in this order and all work ran to its time limit. A job is left
 * out if a cap holds it, or if it waits for work that has no limit.
 */
export function estimateStarts(view: ClusterView, jobs: readonly WaitingJob[], nowMs: number): Map<string, number> {
  const future = new Future(view.ledger.loads(), nowMs);
  const starts = new Map<string, number>();
  for (const job of jobs) {
    if (future.work > MAX_WORK) break;
    const groups = waitingGroupsOf(view, job);
    const neighbours = new Neighbours();
    const batches = job.isGang
      ? [groups]
      : groups.flatMap(({ demand, indexes }) => indexes.map((index) => [{ demand, indexes: [index] }]));
    let firstAtMs = Infinity;
    for (const batch of batches) {
      if (future.work <= MAX_WORK) firstAtMs = Math.min(firstAtMs, future.start(batch, neighbours));
    }
    if (firstAtMs < Infinity) starts.set(job.key, firstAtMs);
  }
  return starts;
}

function waitingGroupsOf(view: ClusterView, job: WaitingJob): WaitingGroup[] {
  if (job.wants.some(({ kind, capped }) => capped || kind === "move" || kind === "anything")) return [];
  const demands = new Map(job.wants.map((want) => [want.group, view.demandsOf(want.versionId).get(want.group)]));
  return [...demands].flatMap(([group, demand]) => {
    const length = own(view.job(job)?.summary ?? {}, group)?.queued ?? 0;
    const isCounted = demand && !JOB_TYPES[demand.version.spec.Type].onEveryNode;
    return isCounted ? { demand, indexes: Array.from({ length }, (_, index) => index) } : [];
  });
}

/** The nodes as they will be once the jobs so far have started. */
class Future {
  work = 0;
  readonly #nowMs: number;
  readonly #loads: Map<string, NodeLoad>;
  /** By node id, the time that its load is of. */
  readonly #asOfMs = new Map<string, number>();

  constructor(loads: Iterable<NodeLoad>, nowMs: number) {
    this.#loads = new Map(Array.from(loads, (load) => [load.node.id, load]));
    this.#nowMs = nowMs;
  }

  /** Starts these together as soon as they have room, and gives the time. */
  start(groups: readonly WaitingGroup[], neighbours: Neighbours): number {
    const timeOf = ({ atMs, load }: Opening): number => Math.max(atMs, this.#asOfMs.get(load.node.id) ?? this.#nowMs);
    const compare = (a: Opening, b: Opening): number =>
      soonestFirst({ ...a, atMs: timeOf(a) }, { ...b, atMs: timeOf(b) });
    const loads = [...this.#loads.values()];
    const openings = chooseOpenings(hardestFirst(groups, loads), {
      loads,
      neighbours,
      takesFurther: () => true,
      compare,
    });
    this.work += this.#loads.size * groups.length + openings.length;
    if (openings.length === 0 || openings.length < groups.flatMap(({ indexes }) => indexes).length) return Infinity;

    const atMs = Math.max(...openings.map(timeOf));
    for (const { demand, index, load: opened } of openings) {
      const { node } = opened;
      const load = loadAt(this.#loads.get(node.id) ?? opened, atMs);
      const resources = resourcesNeeded(demand, index, load);
      const ends = JOB_TYPES[demand.version.spec.Type].runsToCompletion;
      this.#loads.set(
        node.id,
        ends ? withBatch(load, resources, atMs + demand.timeLimitMs) : withLasting(load, resources),
      );
      this.#asOfMs.set(node.id, atMs);
    }
    return atMs;
  }
}
