import type { JobRecord, ScalingEvent } from "../../../src/model/job-record.ts";
import { COOLDOWN_SECONDS } from "../world/sketches.ts";
import { REPORT_MS, type Traffic } from "../world/traffic.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import { isMeantToRun } from "./scene.ts";

/** A report may wait a moment for a region that is loading. */
const STALE_AFTER_MS = 3 * REPORT_MS;

/** Each step of the autoscaler keeps to its bounds and its cooldown, and is taken on fresh figures between deployments. */
export function checkScaling(world: World, decision: Decision, traffic: Traffic) {
  for (const job of decision.records.all("job")) {
    const before = decision.before("job", `${job.namespace}/${job.jobId}`);
    const [step] = job.scalingEvents;
    if (!before || step === before.scalingEvents[0] || !step?.meta?.["drover.autoscaler"]) continue;
    world.count(`steps ${Number(step.count) > step.previousCount ? "up" : "down"}`);
    const fault = faultOf(decision, traffic, before, step, job.versionId);
    const what = `${job.jobId}.${step.group} goes from ${step.previousCount} to ${step.count}`;
    world.demand(!fault, "autoscaling", () => `${what} ${fault}`);
  }
}

function faultOf(decision: Decision, traffic: Traffic, job: JobRecord, step: ScalingEvent, versionId: number) {
  const { records, nowMs } = decision;
  const groups = records.get("version", String(versionId))?.spec.TaskGroups;
  const { Min = Infinity, Max = 0 } = groups?.find(({ Name }) => Name === step.group)?.Scaling ?? {};
  if (Number(step.count) < Math.max(1, Min) || Number(step.count) > Max) return "out of its bounds";

  // Only the first group is never taken out of its job, which would end its cooldown.
  const last = job.scalingEvents.find(({ group, count, previousCount }) => group === "a" && count !== previousCount);
  if (step.group === "a" && last && nowMs - last.atMs < COOLDOWN_SECONDS * 1000) return "within its cooldown";

  const status = decision.before("deployment", job.deploymentId ?? "")?.status;
  if (status === "running" || status === "paused") return "during a deployment";

  const unheard = decision.allocations
    .filter((alloc) => alloc.jobId === job.jobId && alloc.group === step.group && alloc.role === "holder")
    .filter((alloc) => isMeantToRun(alloc) && alloc.reported === "running")
    .find(({ nodeId }) => nowMs - (traffic.reportedAtMs.get(nodeId) ?? 0) > STALE_AFTER_MS);
  return unheard && `without fresh figures from ${unheard.nodeName}`;
}
