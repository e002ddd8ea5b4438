import { type Api, path } from "../client/api.ts";
import { jobAllocations } from "../client/lookup.ts";
import type { AllocationStub, Deployment, DeploymentGroup, Evaluation, PlacementFailures } from "../client/shapes.ts";
import type { Progress } from "./progress.ts";

/** Larger deployments are followed by their counts alone. */
export const MAX_ALLOCATIONS_FOLLOWED = 100;

export interface DeploymentEnding {
  /** `blocked` and `awaits-promotion` leave the deployment running: it can go no further by itself. */
  Outcome: "successful" | "failed" | "blocked" | "awaits-promotion";
  Deployment: Deployment;
  FailedTGAllocs?: PlacementFailures;
}

function sum(deployment: Deployment, count: (group: DeploymentGroup) => number): number {
  return Object.values(deployment.TaskGroups).reduce((total, group) => total + count(group), 0);
}

function describe(deployment: Deployment): string {
  const healthy = sum(deployment, (group) => group.HealthyAllocs);
  const unhealthy = sum(deployment, (group) => group.UnhealthyAllocs);
  const counts = `${healthy} of ${sum(deployment, (group) => group.DesiredTotal)} healthy`;
  const paused = deployment.Status === "paused" ? ', paused until "drover deployment resume"' : "";
  return `Deploying version ${deployment.JobVersion}: ${counts}${unhealthy > 0 ? `, ${unhealthy} unhealthy` : ""}${paused}`;
}

function awaitsPromotion({ TaskGroups }: Deployment): boolean {
  const waiting = Object.values(TaskGroups).filter((group) => group.DesiredCanaries > 0 && !group.Promoted);
  const healthy = waiting.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
  return healthy && waiting.some((group) => !group.AutoPromote);
}

/** A system job's group that matches no node has nothing to run, so it does not hold up the other groups' deployment. */
export function blocksDeployment({ Type, FailedTGAllocs }: Evaluation): boolean {
  return Object.values(FailedTGAllocs ?? {}).some((failure) => Type !== "system" || failure.NodesExhausted > 0);
}

/** The evaluation that says why some of a job's allocations wait for a place, if any do. */
export async function failingEvaluation(api: Api, jobId: string): Promise<Evaluation | undefined> {
  const evaluations = await api.list<Evaluation>(path`/v1/job/${jobId}/evaluations`);
  if (!evaluations.some(({ Status }) => Status === "blocked")) return undefined;
  const failed = evaluations.filter(({ FailedTGAllocs }) => Object.keys(FailedTGAllocs ?? {}).length > 0);
  const blocked = failed.find(({ Status }) => Status === "blocked");
  return blocked ?? failed.sort((a, b) => b.CreateTime - a.CreateTime)[0];
}

async function endingOf(api: Api, deployment: Deployment): Promise<DeploymentEnding | undefined> {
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

function isTouchedBy(deployment: Deployment, alloc: AllocationStub): boolean {
  if (alloc.DesiredStatus === "run") return alloc.JobVersion === deployment.JobVersion;
  return alloc.ModifyTime >= deployment.CreateTime;
}

export function followDeployment(api: Api, id: string, progress: Progress): Promise<DeploymentEnding> {
  let isFirstLook = true;
  return progress.until(async () => {
    const deployment = await api.get<Deployment>(path`/v1/deployment/${id}`);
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
