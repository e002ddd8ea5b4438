import { awaitsPromotion, type Deployment, isUnderWay } from "../../model/deployment.ts";
import { Refusal } from "../../model/refusal.ts";
import { isHealthy } from "../../scheduler/index.ts";
import type { DeploymentWritten } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import { type Context, requireJob } from "../core/context.ts";
import { requestEvaluation } from "../core/evaluations.ts";
import { propagate } from "../core/propagate.ts";
import { saveDeployment } from "../core/versions.ts";
import type { Handler } from "./handler.ts";

/** The region remembers only each job's latest deployment; any other has ended. */
function requireUnderWay({ state }: Context, id: string, verb: string): Deployment {
  const deployment = state.deployment(id);
  if (!deployment || !isUnderWay(deployment)) throw new Refusal(400, `can't ${verb} terminal deployment`);
  return deployment;
}

function save(context: Context, deployment: Deployment, revert = false): DeploymentWritten {
  const revertedToVersion = saveDeployment(context, deployment, revert);
  // After a revert the client follows the new version's deployment instead.
  const deploymentId = revertedToVersion === null ? deployment.id : undefined;
  const evalId = requestEvaluation(context, requireJob(context, deployment), "deployment-watcher", { deploymentId });
  return { evalId, revertedToVersion };
}

export const promoteDeployment: Handler<"promoteDeployment"> = (context, input): DeploymentWritten => {
  const deployment = requireUnderWay(context, input.deploymentId, "promote");
  const groups = new Map(Object.entries(deployment.groups));
  const unknown = input.groups === "all" ? undefined : input.groups.find((name) => !groups.has(name));
  if (unknown !== undefined) throw new Refusal(400, `the deployment has no task group "${unknown}"`);

  const chosen = [...groups].filter(
    ([name, group]) => awaitsPromotion(group) && (input.groups === "all" || input.groups.includes(name)),
  );
  if (chosen.length === 0) throw new Refusal(400, "no canaries to promote");
  for (const [name, group] of chosen) {
    const healthy = group.canaryIds.filter((id) => isHealthy(context.state.allocation(id))).length;
    if (healthy < group.desiredCanaries) {
      throw new Refusal(400, `Task group "${name}" has ${healthy}/${group.desiredCanaries} healthy allocations`);
    }
    groups.set(name, { ...group, promoted: true });
  }
  return save(context, { ...deployment, groups: Object.fromEntries(groups) });
};

export const failDeployment: Handler<"failDeployment"> = (context, { deploymentId }): DeploymentWritten => {
  const deployment = requireUnderWay(context, deploymentId, "fail");
  const revert = Object.values(deployment.groups).some((group) => group.autoRevert);
  return save(context, { ...deployment, status: "failed", description: "Deployment marked as failed" }, revert);
};

export const pauseDeployment: Handler<"pauseDeployment"> = (context, { deploymentId, pause }): DeploymentWritten => {
  const deployment = requireUnderWay(context, deploymentId, pause ? "pause" : "resume");
  const status = pause ? "paused" : "running";
  const result = save(context, { ...deployment, status, description: `Deployment is ${status}` });
  // A client that followed this evaluation would wait on the paused deployment for ever.
  return pause ? { ...result, evalId: "" } : result;
};

export const setAllocationHealth: Handler<"setAllocationHealth"> = (context, input): DeploymentWritten => {
  const { state, nowMs } = context;
  const { deploymentId, healthyIds, unhealthyIds } = input;
  const { groups } = requireUnderWay(context, deploymentId, "set health of allocations for a");
  if (healthyIds.length + unhealthyIds.length === 0)
    throw new Refusal(400, "must specify at least one healthy/unhealthy allocation ID");

  let revert = false;
  for (const id of [...healthyIds, ...unhealthyIds]) {
    const alloc = state.allocation(id);
    if (alloc?.deploymentId !== deploymentId)
      throw new Refusal(400, `allocation "${id}" is no live part of this deployment`);
    const isSound = !unhealthyIds.includes(id);
    const disrupted = isSound ? undefined : alloc.disrupted;
    saveAllocation(context, { ...alloc, health: isSound ? "healthy" : "unhealthy", healthAtMs: nowMs, disrupted });
    revert ||= !isSound && groups[alloc.group]?.autoRevert === true;
  }
  // That counts the unhealthy ones, while the deployment is still under way.
  propagate(context);

  const deployment = requireUnderWay(context, deploymentId, "set health of allocations for a");
  if (unhealthyIds.length === 0) return save(context, deployment);
  return save(context, { ...deployment, status: "failed", description: "Failed due to unhealthy allocations" }, revert);
};
