// What becomes of an allocation while its node is silent, and when that node returns.
import { type Allocation, hasExited } from "../../model/allocation.ts";
import { toMs } from "../../model/job/duration.ts";
import { restartReason } from "../../model/job/field-classes.ts";
import { runsOnEveryNode, runsToCompletion } from "../../model/job-record.ts";
import { isHeld } from "../silence.ts";
import { conditionOf, isServing, isSound, type Slot } from "../slot.ts";
import type { Pass } from "./pass.ts";
import { rescheduleTimeMs } from "./reschedule.ts";

const VERDICT_MARGIN_MS = 1500;

/** Lets the times pass that a silent node's allocation is given. */
export function expireAbsence(pass: Pass, alloc: Allocation): void {
  if (alloc.stopsByMs !== undefined && pass.isDue(alloc.stopsByMs)) pass.draft.amend(alloc, { stopsByMs: undefined });
  if (alloc.absence !== "unknown" || isHeld(pass.view, alloc)) return;

  const disconnect = pass.demandOf(alloc).group.Disconnect;
  if (disconnect && !disconnect.Replace && alloc.role === "holder") return;
  const lostAfterMs = toMs(disconnect?.LostAfter ?? 0);
  const isLost = lostAfterMs === 0 || pass.hasRunOut((alloc.absentSinceMs ?? 0) + lostAfterMs);
  if (isLost) pass.draft.amend(alloc, { absence: "lost" });
}

/** Why nothing may take its place yet, or null. */
export function reasonToAwaitNode(pass: Pass, alloc: Allocation): string | null {
  const condition = conditionOf(alloc);
  if (condition !== "unknown" && condition !== "lost") return null;
  if (isHeld(pass.view, alloc)) return "many nodes fell silent together, so their work is held";
  if (alloc.stopsByMs !== undefined) return "stop_on_client_after may not have stopped it yet";
  if (condition === "lost") return null;

  const demand = pass.demandOf(alloc);
  if (demand.group.Disconnect?.Replace === false) return "its disconnect block waits for its node";
  const mayBeRescheduled = rescheduleTimeMs({ ...alloc, exitedAtMs: alloc.absentSinceMs }, demand) !== null;
  return mayBeRescheduled ? null : "it may not be rescheduled, so it gets no stand-in";
}

/** Takes an allocation out of its seat for another. A holder that may still be running is not given up on. */
export function relieve(pass: Pass, slot: Slot, alloc: Allocation, reason: string, more: Partial<Allocation>): void {
  const mayReturn = alloc.role === "holder" && !runsOnEveryNode(alloc.jobType);
  if (mayReturn && conditionOf(alloc) === "unknown" && !slot.original) {
    pass.draft.amend(alloc, { ...more, role: "original", itinerary: undefined });
  } else {
    pass.dismiss(alloc, reason, { ...more, replacedUnheard: (mayReturn && mayBeRunning(pass, alloc)) || undefined });
  }
}

function mayBeRunning(pass: Pass, alloc: Allocation): boolean {
  if (!alloc.absence || alloc.desired !== "run" || hasExited(alloc) || alloc.reported !== "running") return false;
  return !pass.demandOf(alloc).group.Disconnect?.StopOnClientAfter;
}

/** Keeps either the original or the holder that has stood in for it, once it is known which. */
export function settleOriginal(pass: Pass, slot: Slot, original: Allocation): void {
  const { holder, successor } = slot;
  const kept = holder ? choose(pass, original, holder) : original;
  if (kept === null) return;
  if (kept !== original) {
    const reason = original.absence ? "it was replaced while its node was silent" : "its replacement was kept instead";
    pass.dismiss(original, reason, { replacedUnheard: mayBeRunning(pass, original) || undefined });
    return;
  }
  const reason = `the original allocation has ${hasExited(original) ? "finished" : "reconnected"}`;
  if (successor) pass.dismiss(successor, reason);
  if (holder) pass.dismiss(holder, reason, { nextId: original.id });
  pass.draft.amend(original, { role: "holder", nextId: undefined });
}

/** Null if it is too early to say. */
function choose(pass: Pass, original: Allocation, standIn: Allocation): Allocation | null {
  const condition = conditionOf(original);
  if (conditionOf(standIn) === "finished") return standIn;
  if (condition === "finished") return original;
  if (condition !== "unknown" && condition !== "serving") return standIn;
  // Only once it has reported again has the returned node said how the original fares.
  if (original.absentSinceMs !== undefined) return null;

  const needsOriginalGone = standIn.waitsFor?.includes(original.id) || standIn.disk?.via === "undecided";
  if (!isServing(standIn) || standIn.health === "unhealthy" || needsOriginalGone) return original;

  const { group, version } = pass.demandOf(original);
  const policy = group.Disconnect?.Reconcile;
  const isOutdated = restartReason(version.spec, pass.demandOf(standIn).version.spec, group.Name) !== null;
  if (isOutdated || policy === "keep_replacement") return isWell(original) && !isWell(standIn) ? null : standIn;
  if (policy === "keep_original") return original;
  if (!group.Disconnect && isSound(standIn)) return standIn;
  if (!group.Disconnect && isAboutToBeJudged(pass, standIn)) return null;
  if (isWell(original) !== isWell(standIn)) return isWell(original) ? original : standIn;
  if (policy === "best_score") return standIn.score > original.score ? standIn : original;
  return (standIn.startedAtMs ?? Infinity) < (original.startedAtMs ?? Infinity) ? standIn : original;
}

/** It may be healthy already, with its report on the way. Both go on running for that moment. */
function isAboutToBeJudged(pass: Pass, standIn: Allocation): boolean {
  const { Update } = pass.demandOf(standIn).group;
  if (!Update || standIn.startedAtMs === undefined) return false;
  const earliestMs = standIn.startedAtMs + toMs(Update.MinHealthyTime);
  return earliestMs - pass.request.nowMs < VERDICT_MARGIN_MS && !pass.isDue(earliestMs + VERDICT_MARGIN_MS);
}

function isWell(alloc: Allocation): boolean {
  return alloc.reported === "running" && (isSound(alloc) || runsToCompletion(alloc.jobType));
}
