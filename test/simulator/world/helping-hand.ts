import { isBatch, isMeantToRun, type Scene } from "../checks/scene.ts";
import type { Operator } from "./operator.ts";

function jobsInOrder(now: Scene) {
  return [...now.records.all("job")].sort((a, b) => (a.jobId < b.jobId ? -1 : 1));
}

/** Does what only an operator or a task can: promotes, resumes, vouches for health, ends schedules and batch work. */
export function lendAHand(operator: Operator, now: Scene) {
  for (const job of jobsInOrder(now)) {
    const { namespace, jobId } = job;
    if (job.periodic && !job.stop) {
      void operator.command("stopJob", { namespace, jobId, purge: false, skipShutdownDelay: false });
    }
    const { id: deploymentId = "", status, groups = {} } = now.deployment(job) ?? {};
    if (status === "paused") void operator.command("pauseDeployment", { deploymentId, pause: false });
    if (status !== "running") continue;
    if (Object.values(groups).some((group) => group.desiredCanaries > 0 && !group.promoted)) {
      void operator.command("promoteDeployment", { deploymentId, groups: "all" });
    }
  }
  vouchForHealth(operator, now);
  for (const agent of operator.agents) {
    for (const run of agent.processes) if (isBatch(run.job.Type)) agent.exit(run, "complete");
  }
}

export function vouchForHealth(operator: Operator, now: Scene) {
  for (const job of jobsInOrder(now)) {
    const { id: deploymentId = "", status } = now.deployment(job) ?? {};
    if (status !== "running") continue;
    const healthyIds = now.allocations
      .filter((alloc) => alloc.deploymentId === deploymentId && isMeantToRun(alloc) && !alloc.health)
      .filter((alloc) => alloc.reported === "running" && now.pinned(alloc).group.Update?.HealthCheck === "manual")
      .map(({ id }) => id)
      .sort();
    if (healthyIds.length === 0) continue;
    void operator.command("setAllocationHealth", { deploymentId, healthyIds, unhealthyIds: [] });
  }
}
