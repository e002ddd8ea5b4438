// What keeps the autoscaler from changing a count, whatever the load.

import { isActive } from "../../model/allocation.ts";
import { type AutoscaledGroup, recountOf } from "../../model/autoscaling.ts";
import { isUnderWay } from "../../model/deployment.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { State } from "../state/state.ts";
import { queuedIn } from "./figures.ts";

export const DEPLOYING = "a deployment is under way";

/** Null if nothing keeps it from any of the job's groups. */
export function obstacleFor(state: State, job: JobRecord): string | null {
  if (job.stop) return "the job is stopped";
  if (state.cluster().restore?.awaitsNodes) return "the nodes have yet to declare their work after a restore";
  if (isUnderHold(state, job)) return "nodes have fallen silent together, and their work is held";
  if (state.config().pauseEvaluations) return "the scheduler is paused";
  if (state.pendingEvaluation(job)) return "the job waits for its evaluation";
  const deployment = state.latestDeployment(job);
  return deployment && isUnderWay(deployment) ? DEPLOYING : null;
}

/** Another datacenter's hold leaves the job free to take on that datacenter's load. */
function isUnderHold(state: State, job: JobRecord): boolean {
  const held = state.cluster().holds.map((hold) => hold.datacenter);
  if (held.length === 0) return false;
  const allocs = [...state.allocationsOfJob(job)];
  return held.includes(null) || allocs.some(({ nodeId }) => held.includes(state.node(nodeId)?.datacenter ?? null));
}

export function obstacleToStepDown(state: State, job: JobRecord, { group }: AutoscaledGroup): string | null {
  // It may take back its own step. Anyone else's count is owed the room that it waits for.
  const isOwed = queuedIn(job, group.Name) > 0 && !recountOf(job, group.Name)?.isOwnStep;
  if (isOwed) return "some allocations wait for room";
  const isUnproven = [...state.allocationsOfJob(job)].some(
    (alloc) => alloc.group === group.Name && isActive(alloc) && alloc.disrupted && !alloc.health,
  );
  return isUnproven ? "an allocation has been moved or restarted, and is not yet healthy" : null;
}

/** Null once it has ended. */
export function cooldownEndMs(job: JobRecord, { group, policy }: AutoscaledGroup, nowMs: number): number | null {
  const recount = recountOf(job, group.Name);
  const endMs = recount ? recount.atMs + (recount.rose ? policy.cooldownAfterRiseMs : policy.cooldownMs) : 0;
  return endMs > nowMs ? endMs : null;
}
