import { type Allocation, hasExited } from "../../model/allocation.ts";
import { isUnderWay } from "../../model/deployment.ts";
import { isCurrentVersion } from "../../model/job-record.ts";
import type { ClusterView } from "../allocate/view.ts";
import { conditionOf } from "../slots/slot.ts";

/** What has to follow from a change: a new plan now, one before long to count it in its deployment, or only a summary. */
export type Consequence = "plan" | "deployment" | "summary";

type Field = keyof Allocation;

/** What changes when an allocation starts, is found healthy or finishes. A change of any other field gets a plan. */
const ROUTINE: ReadonlySet<string> = new Set<Field>([
  "reported",
  "reportSequence",
  "startedAtMs",
  "exitedAtMs",
  "exitCodes",
  "health",
  "healthAtMs",
  "disk",
  "diskBytes",
  "modifiedAtMs",
  "modifyIndex",
]);

/** A holder's routine progress needs no plan, unless a step of its job could be waiting for it. */
export function consequenceOf(view: ClusterView, before: Allocation, after: Allocation): Consequence {
  const job = view.job(after);
  const condition = conditionOf(after);
  const isWell = condition === "serving" ? after.health !== "unhealthy" : condition === "finished";
  if (!job || !isWell || !isUndisturbed(view, after) || !isCurrentVersion(job, after.versionId)) return "plan";
  if (differsBeyondRoutine(before, after) || differsBeyondRoutine(after, before)) return "plan";
  // It leaves a distinct value free for another.
  if (hasExited(after) && view.demandOf(after).distinct.length > 0) return "plan";

  const deployment = job.deploymentId === null ? undefined : view.deployment(job.deploymentId);
  return deployment && isUnderWay(deployment) && before.health !== after.health ? "deployment" : "summary";
}

/** No budget, promotion or move has to do with it, and no choice between an original and its replacement. */
function isUndisturbed(view: ClusterView, alloc: Allocation): boolean {
  const { role, disrupted, canary, rebalance, nodeId } = alloc;
  return (
    role === "holder" && !(disrupted ?? canary ?? rebalance) && !view.drains.has(nodeId) && !view.hasOriginals(alloc)
  );
}

function differsBeyondRoutine(a: Allocation, b: Allocation): boolean {
  for (const field in a) {
    if (a[field as Field] !== b[field as Field] && !ROUTINE.has(field)) return true;
  }
  return false;
}
