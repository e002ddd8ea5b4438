import type { Allocation } from "../../../src/model/allocation.ts";
import type { JobRecord } from "../../../src/model/job-record.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

/** A gang is whole or absent: a decision that starts any of it leaves none of it without a place. */
export function checkGangs(world: World, decision: Decision) {
  const starts = decision.placed.filter((alloc) => startsWork(decision, alloc) && !decision.changesVersionOf(alloc));
  for (const job of new Set(starts.flatMap((alloc) => decision.job(alloc) ?? []))) {
    const specs = decision.specs(job.versionId);
    if (!specs[0]?.job.AllAtOnce || isHeldByRollout(decision, job)) continue;
    world.count("gangs placed");
    for (const spec of specs) {
      const missing = missingOf(decision, job, spec);
      world.demand(missing === 0, "gang", () => `${job.jobId} starts without ${missing} of group ${spec.group.Name}`);
    }
  }
}

/** A service is repaired and updated one by one, and so is anything that moves. */
function startsWork(decision: Decision, alloc: Allocation) {
  if (alloc.previousId === undefined) return true;
  return scene.isBatch(alloc.jobType) && decision.predecessorOf(alloc)?.rebalance === undefined;
}

/** Slots are left empty on purpose while canaries are tried, or a deployment is paused. */
function isHeldByRollout(decision: Decision, job: JobRecord) {
  const { id = "", status } = decision.deployment(job) ?? {};
  const states = [decision.before("deployment", id), decision.deployment(job)];
  const hasCanaries = (groups = {}) => Object.values(groups).some((group) => group.desiredCanaries && !group.promoted);
  return status === "paused" || states.some((each) => hasCanaries(each?.groups));
}

function missingOf(decision: Decision, job: JobRecord, spec: scene.Spec) {
  const holders = decision.membersOf(spec).filter((alloc) => alloc.role === "holder" && decision.job(alloc));
  if (scene.isOnEveryNode(job.type)) {
    const goesEverywhere =
      spec.group.Count > 0 && !scene.hasDistinctRule(spec) && decision.deployment(job)?.status !== "failed";
    const lacking = decision.targets(spec).filter((node) => holders.every(({ nodeId }) => nodeId !== node.id));
    return goesEverywhere && decision.jobBefore(job)?.status !== "dead" ? lacking.filter(scene.isOpen).length : 0;
  }
  const isDue = (alloc: Allocation) => job.type === "batch" && alloc.desired !== "run" && !alloc.cutShort;
  return spec.group.Count - holders.filter((alloc) => !isDue(alloc)).length;
}
