import type { AllocationStub } from "../../model/replies/allocation.ts";
import type { DeploymentGroupReply, DeploymentReply } from "../../model/replies/deployment.ts";
import type { EvaluationOrFollowup } from "../../model/replies/evaluation.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { PlacementFailures } from "../../model/replies/placement.ts";
import type { Api } from "../client/api.ts";
import { jobAllocations } from "../client/lookup.ts";
import type { Progress } from "./progress.ts";

/** Larger deployments are followed by their counts alone. */
export const MAX_ALLOCATIONS_FOLLOWED = 100;

export interface DeploymentEnding {
  /** `blocked` and `awaits-promotion` leave the deployment running: it can go no further by itself. */
  Outcome: "successful" | "failed" | "blocked" | "awaits-promotion";
  Deployment: DeploymentReply;
  FailedTGAllocs?: PlacementFailures;
}

function sum(deployment: DeploymentReply, count: (group: DeploymentGroupReply) => number): number {
  return Object.values(deployment.TaskGroups).reduce((total, group) => total + count(group), 0);
}

function describe(deployment: DeploymentReply): string {
  const healthy = sum(deployment, (group) => group.HealthyAllocs);
  const unhealthy = sum(deployment, (group) => group.UnhealthyAllocs);
  const counts = `${healthy} of ${sum(deployment, (group) => group.DesiredTotal)} healthy`;
  const paused = deployment.Status === "paused" ? ', paused until "drover deployment resume"' : "";
  return `Deploying version ${deployment.JobVersion}: ${counts}${unhealthy > 0 ? `, ${unhealthy} unhealthy` : ""}${paused}`;
}

function awaitsPromotion({ TaskGroups }: DeploymentReply): boolean {
  const waiting = Object.values(TaskGroups).filter((group) => group.DesiredCanaries > 0 && !group.Promoted);
  const healthy = waiting.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
  return healthy && waiting.some((group) => !group.AutoPromote);
}

/** A system job's group that matches no node has nothing to run, so it does not hold up the other groups' deployment. */
export function blocksDeployment({ Type, FailedTGAllocs }: EvaluationOrFollowup): boolean {
  return Object.values(FailedTGAllocs ?? {}).some((failure) => Type !== "system" || failure.NodesExhausted > 0);
}

/** The evaluation that says why some of a job's allocations wait for a place, if any do. */
export async function failingEvaluation(api: Api, jobId: string): Promise<EvaluationOrFollowup | undefined> {
  const evaluations = await api.list(pathTo("/v1/job/:id/evaluations", jobId));
  if (!evaluations.some(({ Status }) => Status === "blocked")) return undefined;
  const failed = evaluations.filter(({ FailedTGAllocs }) => Object.keys(FailedTGAllocs ?? {}).length > 0);
  const blocked = failed.find(({ Status }) => Status === "blocked");
  return blocked ?? failed.sort((a, b) => b.CreateTime - a.CreateTime)[0];
}

async function endingOf(api: Api, deployment: DeploymentReply): Promise<DeploymentEnding | undefined> {
  if (deployment.Status === "paused") return undefined;
  if (deployment.Status !== "running") {
    return { Outcome: deployment.Status === "successful" ? "successful" : "failed", Deployment: deployment };
  }
  if (sum(deployment, (group) => group.PlacedAllocs - group.HealthyAllocs - group.UnhealthyAllocs) > 0)
    return undefined;
  const failing = await failingEvaluation(api, deployment.JobID);
  if (failing && blocksDeployment(failing)) {
    return { Outcome: "blocked", Deployment: deployment, FailedTGAllocs: failing.FailedTGAllocs };
  }
  return awaitsPromotion(deployment) ? { Outcome: "awaits-promotion", Deployment: deployment } : undefined;
}

function isTouchedBy(deployment: DeploymentReply, alloc: AllocationStub): boolean {
  if (alloc.DesiredStatus === "run") return alloc.JobVersion === deployment.JobVersion;
  return alloc.ModifyTime >= deployment.CreateTime;
}

export function followDeployment(api: Api, id: string, progress: Progress): Promise<DeploymentEnding> {
  let isFirstLook = true;
  return progress.until(async () => {
    const deployment = await api.get(pathTo("/v1/deployment/:id", id));
    if (sum(deployment, (group) => group.DesiredTotal) <= MAX_ALLOCATIONS_FOLLOWED) {
      const allocations = await jobAllocations(api, { ID: deployment.JobID, Namespace: deployment.Namespace });
      if (isFirstLook) progress.skip(allocations.filter((alloc) => !isTouchedBy(deployment, alloc)));
      progress.allocations(allocations);
    }
    isFirstLook = false;
    const ending = await endingOf(api, deployment);
    if (!ending) progress.status(describe(deployment));
    return ending;
  });
}
