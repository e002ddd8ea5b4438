// What becomes of an allocation while its node is silent, and when that node returns.
import type { Allocation } from "../../model/allocation.ts";
import { toMs } from "../../model/job/duration.ts";
import { restartReason } from "../../model/job/field-classes.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import { isHeld, isIrreplaceable } from "../slots/silence.ts";
import { conditionOf, isServing, type Slot, wasFoundHealthy } from "../slots/slot.ts";
import { dropOriginal, keepOriginal } from "../slots/transitions.ts";
import type { Pass } from "./pass.ts";
import { rescheduleTimeMs } from "./reschedule.ts";

const VERDICT_MARGIN_MS = 1500;

/** Lets the times pass that a silent node's allocation is given. */
export function expireAbsence(pass: Pass, alloc: Allocation): void {
  if (!alloc.absence) return;
  const stopsByMs = alloc.stopsByMs !== undefined && pass.isDue(alloc.stopsByMs) ? undefined : alloc.stopsByMs;
  const absence = alloc.absence === "unknown" && isLostByNow(pass, alloc) ? "lost" : alloc.absence;
  if (stopsByMs !== alloc.stopsByMs || absence !== alloc.absence) pass.slots.put({ ...alloc, absence, stopsByMs });
}

function isLostByNow(pass: Pass, alloc: Allocation): boolean {
  if (isHeld(pass.view, alloc) || (alloc.role === "holder" && isIrreplaceable(pass.view, alloc))) return false;
  const lostAfterMs = toMs(pass.demandOf(alloc).group.Disconnect?.LostAfter ?? 0);
  return lostAfterMs === 0 || pass.hasRunOut((alloc.absentSinceMs ?? 0) + lostAfterMs);
}

/** Why nothing may take its place yet, or null. */
export function reasonToAwaitNode(pass: Pass, alloc: Allocation): Reason | null {
  const condition = conditionOf(alloc);
  if (condition !== "unknown" && condition !== "lost") return null;
  if (isHeld(pass.view, alloc)) return { code: "held" };
  if (alloc.stopsByMs !== undefined) return { code: "may-still-run" };
  if (condition === "lost") return null;

  if (isIrreplaceable(pass.view, alloc)) return { code: "replace-forbidden" };
  const rescheduleAtMs = rescheduleTimeMs({ ...alloc, exitedAtMs: alloc.absentSinceMs }, pass.demandOf(alloc));
  return rescheduleAtMs === null ? { code: "reschedule-forbidden" } : null;
}

/** Keeps either a slot's original or the holder that has replaced it, once it is known which. */
export function settleOriginal(pass: Pass, slot: Slot): void {
  const { state } = slot;
  if (!state.original) return;
  const kept = choose(pass, state.original, state.holder);
  if (kept === state.original) pass.apply(slot, keepOriginal(state, state.original));
  else if (kept !== null) pass.apply(slot, dropOriginal(pass.view, state, state.original));
}

/** Null if it is too early to say. */
function choose(pass: Pass, original: Allocation, replacement: Allocation): Allocation | null {
  const condition = conditionOf(original);
  if (conditionOf(replacement) === "finished") return replacement;
  if (condition === "finished") return original;
  if (condition !== "unknown" && condition !== "serving") return replacement;
  // Only once it has reported again has the returned node said how the original fares.
  if (original.absentSinceMs !== undefined) return null;

  const needsOriginalGone = replacement.waitsFor?.includes(original.id) || replacement.disk?.via === "undecided";
  if (!isServing(replacement) || replacement.health === "unhealthy" || needsOriginalGone) return original;

  const { group, version } = pass.demandOf(original);
  const policy = group.Disconnect?.Reconcile;
  const isOutdated = restartReason(version.spec, pass.demandOf(replacement).version.spec, group.Name) !== null;
  if (isOutdated || policy === "keep_replacement") return isWell(original) && !isWell(replacement) ? null : replacement;
  if (policy === "keep_original") return original;
  if (!group.Disconnect && wasFoundHealthy(replacement)) return replacement;
  if (!group.Disconnect && isAboutToBeJudged(pass, replacement)) return null;
  if (isWell(original) !== isWell(replacement)) return isWell(original) ? original : replacement;
  if (policy === "best_score") return replacement.score > original.score ? replacement : original;
  return (replacement.startedAtMs ?? Infinity) < (original.startedAtMs ?? Infinity) ? replacement : original;
}

/** It may be healthy already, with its report on the way. Both go on running for that moment. */
function isAboutToBeJudged(pass: Pass, replacement: Allocation): boolean {
  const { Update } = pass.demandOf(replacement).group;
  if (!Update || replacement.startedAtMs === undefined) return false;
  const earliestMs = replacement.startedAtMs + toMs(Update.MinHealthyTime);
  return earliestMs - pass.request.nowMs < VERDICT_MARGIN_MS && !pass.isDue(earliestMs + VERDICT_MARGIN_MS);
}

function isWell(alloc: Allocation): boolean {
  return alloc.reported === "running" && (wasFoundHealthy(alloc) || JOB_TYPES[alloc.jobType].runsToCompletion);
}
