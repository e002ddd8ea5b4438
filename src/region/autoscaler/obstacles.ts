// What keeps the autoscaler from changing a count, whatever the load.

import { isActive } from "../../model/allocation.ts";
import { type AutoscaledGroup, recountOf } from "../../model/autoscaling.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { own } from "../../model/own.ts";
import type { State } from "../state/state.ts";

/** Null if nothing keeps it from any of the job's groups. */
export function obstacleFor(state: State, job: JobRecord): string | null {
  if (job.stop) return "the job is stopped";
  if (state.cluster().restore?.awaitsNodes) return "the nodes have yet to declare their work after a restore";
  if (isUnderHold(state, job)) return "nodes have fallen silent together, and their work is held";
  if (state.config().pauseEvaluations) return "the scheduler is paused";
  if (state.pendingEvaluation(job)) return "the job waits for its evaluation";
  const deployment = state.latestDeployment(job);
  const isDeploying = deployment && isUnderWay(deployment) && !isOwnStepShortOfRoom(state, job, deployment);
  return isDeploying ? "a deployment is under way" : null;
}

/** Another datacenter's hold leaves the job free to take on that datacenter's load. */
function isUnderHold(state: State, job: JobRecord): boolean {
  const held = state.cluster().holds.map((hold) => hold.datacenter);
  if (held.length === 0) return false;
  const allocs = [...state.allocationsOfJob(job)];
  return held.includes(null) || allocs.some(({ nodeId }) => held.includes(state.node(nodeId)?.datacenter ?? null));
}

/** Such a deployment may never end, and the count would stay high long after the load had gone. */
function isOwnStepShortOfRoom(state: State, job: JobRecord, deployment: Deployment): boolean {
  const version = state.version(deployment.versionId);
  const isOwn = job.autoscaling?.recounts.some(({ atMs, isOwnStep }) => isOwnStep && atMs === version.submittedAtMs);
  if (deployment.status !== "running" || !version.scaled || !isOwn) return false;
  const queuedIn = (group: string): number => own(job.summary, group)?.queued ?? 0;
  const groups = Object.entries(deployment.groups);
  const isRestHealthy = groups.every(([name, { healthy, desiredTotal }]) => healthy + queuedIn(name) >= desiredTotal);
  return isRestHealthy && groups.some(([name]) => queuedIn(name) > 0);
}

/** A step down stops the highest indexes, which may be the only ones that serve. */
export function obstacleToStepDown(state: State, job: JobRecord, { group }: AutoscaledGroup): string | null {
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
