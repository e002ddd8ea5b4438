// A deployment that waits for room may never end by itself, and no step is taken until it has.

import { type AutoscaledGroup, recountOf } from "../../model/autoscaling.ts";
import { sum } from "../../model/counts.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Context } from "../core/context.ts";
import { requestEvaluation } from "../core/evaluations.ts";
import { saveDeployment } from "../core/versions.ts";
import { queuedIn } from "./figures.ts";
import { cooldownEndMs, DEPLOYING, obstacleFor } from "./obstacles.ts";

/** However long the cooldown is, since the job's other groups wait too. */
const LONGEST_WAIT_MS = 5 * 60_000;

/** Fails the deployment of the autoscaler's own step, if room is all that it lacks when the step's cooldown ends. */
export function failStepWithoutRoom(context: Context, job: JobRecord, subjects: readonly AutoscaledGroup[]): void {
  const { state, nowMs } = context;
  const deployment = state.latestDeployment(job);
  if (deployment?.status !== "running" || obstacleFor(state, job) !== DEPLOYING) return;
  const { scaled, submittedAtMs } = state.version(deployment.versionId);
  const stepped = subjects.find(({ group }) => {
    const recount = recountOf(job, group.Name);
    return scaled && recount?.isOwnStep && recount.atMs === submittedAtMs;
  });
  if (!stepped || (cooldownEndMs(job, stepped, nowMs) !== null && nowMs < submittedAtMs + LONGEST_WAIT_MS)) return;

  const groups = Object.entries(deployment.groups);
  const unplaced = sum(groups.map(([name]) => queuedIn(job, name)));
  const isRestHealthy = groups.every(
    ([name, { healthy, desiredTotal }]) => healthy + queuedIn(job, name) >= desiredTotal,
  );
  if (unplaced === 0 || !isRestHealthy) return;
  const description = `Failed because there is no room for ${unplaced} of its allocations`;
  saveDeployment(context, { ...deployment, status: "failed", description }, false);
  // The next step waits for this evaluation.
  requestEvaluation(context, job, "deployment-watcher", { deploymentId: deployment.id });
}
