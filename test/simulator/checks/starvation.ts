import type { Allocation } from "../../../src/model/allocation.ts";
import type { JobRecord } from "../../../src/model/job-record.ts";
import { SECOND_MS } from "../world/clock.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

/** One round frees all the room that batch work holds. The others are for what was under way, and for lost messages. */
const MAX_ROUNDS = 3;
const SHORTEST_ROUND_MS = 20 * SECOND_MS;

interface Waiting {
  readonly job: JobRecord;
  readonly spec: scene.Spec;
  readonly placed: number;
}

/** The wait of the job that is first in line, for its next allocation. */
interface Turn {
  readonly name: string;
  rounds: number;
  roundBeganMs: number;
  /** The round is over when these have exited. */
  runningIds: string[];
}

/**
 * No batch job starves, for jobs that are submitted once and whose tasks end. It knows nothing of how room is kept for
 * them. It times a wait in rounds, each of which lasts until all batch work that ran at its start has ended.
 */
export class QueueAuditor {
  /** The jobs that have yet to be placed in full and are promised room, the first in line first. */
  promised: Waiting[] = [];
  readonly #world: World;
  #turn: Turn | undefined;

  constructor(world: World) {
    this.#world = world;
  }

  check(decision: Decision) {
    const waiting = waitingJobs(decision);
    this.promised = waiting.filter(({ spec }) => fitsBesideServices(decision, spec));
    this.#checkOrder(decision, waiting);
    this.#checkTurn(decision);
    for (const { job, spec, placed } of waiting) {
      this.#world.demand(
        !spec.job.AllAtOnce || placed === 0,
        "gangs",
        () => `only ${placed} of ${job.jobId} is placed`,
      );
    }
  }

  /** Of two jobs that ask for the same, the later never goes first. */
  #checkOrder(decision: Decision, waiting: readonly Waiting[]) {
    for (const alloc of decision.placed) {
      const job = decision.job(alloc);
      if (job?.type !== "batch" || alloc.previousId) continue;
      if (job.jobId.startsWith("large") && waiting.some((other) => other.job.createIndex > job.createIndex)) {
        const kind = decision.pinned(alloc).job.AllAtOnce ? "gang" : "large";
        this.#world.count(`${kind} allocations placed while later jobs wait`);
      }
      const request = requestOf(decision.pinned(alloc));
      const passed = waiting.find(
        (other) => other.job.createIndex < job.createIndex && requestOf(other.spec) === request,
      );
      this.#world.demand(
        !passed,
        "queue order",
        () => `${job.jobId} goes before ${passed?.job.jobId}, which is like it`,
      );
    }
  }

  /** Each job comes to be first, so a bound on the first one's wait bounds them all. */
  #checkTurn(decision: Decision) {
    const [first] = this.promised;
    const name = first ? `allocation ${first.placed + 1} of ${first.job.jobId}` : "";
    const mayPass = decision.placed.some(
      (alloc) => alloc.jobType !== "batch" || alloc.previousId || (first && isOwedRoom(decision, alloc, first.job)),
    );
    if (this.#turn?.name !== name || mayPass) this.#turn = { name, rounds: 0, ...newRound(decision) };

    const turn = this.#turn;
    const runs = (id: string) => decision.allocations.some((alloc) => alloc.id === id && !scene.hasExited(alloc));
    if (!first || decision.nowMs < turn.roundBeganMs + SHORTEST_ROUND_MS || turn.runningIds.some(runs)) return;
    Object.assign(turn, { rounds: turn.rounds + 1, ...newRound(decision) });
    this.#world.count(`waits at the front of ${turn.rounds} rounds`);
    this.#world.demand(turn.rounds < MAX_ROUNDS, "starvation", () => `${name} has been next for ${turn.rounds} rounds`);
  }
}

/** Fair share: its namespace held less than the waiting job's, whose wait therefore starts again. */
function isOwedRoom(now: Decision, alloc: Allocation, waiting: JobRecord) {
  const heldBy = (name: string) =>
    now.allocations
      .filter((each) => each.namespace === name && each.jobType === "batch" && scene.isMeantToRun(each))
      .filter((each) => !now.placed.includes(each))
      .reduce((sum, each) => sum + now.pinned(each).group.Tasks[0].Resources.MemoryMB, 0);
  return heldBy(alloc.namespace) < heldBy(waiting.namespace);
}

function newRound({ allocations, nowMs }: Decision) {
  const running = allocations.filter((alloc) => alloc.jobType === "batch" && !scene.hasExited(alloc));
  return { roundBeganMs: nowMs, runningIds: running.map(({ id }) => id) };
}

/** By priority, and then as they were submitted. */
function waitingJobs(now: scene.Scene): Waiting[] {
  return now
    .runningJobs()
    .filter(({ type, status }) => type === "batch" && status !== "dead")
    .flatMap((job) => now.specs(job.versionId).map((spec) => ({ job, spec, placed: now.membersOf(spec).length })))
    .filter(({ spec, placed }) => placed < spec.group.Count)
    .sort((a, b) => b.job.priority - a.job.priority || a.job.createIndex - b.job.createIndex);
}

function requestOf({ job, group }: scene.Spec) {
  return JSON.stringify([job.Namespace, job.Priority, job.NodePool, job.Datacenters, job.Constraints, group]);
}

/** A service may never end, so a job that needs its room is promised nothing. */
function fitsBesideServices(now: scene.Scene, spec: scene.Spec) {
  const batchIds = now.allocations.filter(({ jobType }) => scene.isBatch(jobType)).map(({ id }) => id);
  return now.hasRoomFor(spec, spec.job.AllAtOnce ? spec.group.Count : 1, batchIds);
}
