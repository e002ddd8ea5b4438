import { type Allocation, isActive } from "../../model/allocation.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import { own } from "../placement/attributes.ts";
import { conditionOf, isServing, isSound, type Slot, seated } from "../slot.ts";
import { relieve, settleOriginal } from "./absence.ts";
import { departureOf, enforceDrain } from "./departure.ts";
import type { Pass } from "./pass.ts";

/** The job's current version, and that version's deployment if it has one. */
export interface Target {
  readonly versionId: number;
  readonly deployment: Deployment | undefined;
}

/** Carries out what needs neither a place nor a budget: deadlines, promotions, and the ends of handovers. */
export function settleSlot(pass: Pass, slot: Slot, target: Target): void {
  for (const alloc of seated(slot)) {
    if (isActive(alloc)) enforceDrain(pass, alloc);
  }
  if (slot.successor) settleSuccessor(pass, slot, slot.successor, target);
  settleCanary(pass, slot, target);
  if (slot.original) settleOriginal(pass, slot, slot.original);
}

function takeOver(pass: Pass, slot: Slot, heir: Allocation, reason: string): void {
  const { holder } = slot;
  if (holder) {
    const migrated = heir.handover === "healthy" || holder.migrated ? true : undefined;
    relieve(pass, slot, holder, reason, { nextId: heir.id, migrated });
  }
  pass.draft.amend(heir, { role: "holder", handover: undefined, canary: undefined });
}

function settleCanary(pass: Pass, slot: Slot, { versionId, deployment }: Target): void {
  const { canary, holder } = slot;
  const promoted = deployment !== undefined && own(deployment.groups, slot.group)?.promoted === true;
  // A system job has one allocation a node, so its canary is the holder already.
  if (promoted && holder?.canary && holder.versionId === versionId) pass.draft.amend(holder, { canary: undefined });
  if (!canary) return;

  if (canary.versionId !== versionId || !deployment) {
    pass.dismiss(canary, "a newer version of the job replaces this canary");
  } else if (promoted) {
    if (slot.successor) pass.dismiss(slot.successor, "its slot's canary was promoted");
    takeOver(pass, slot, canary, "its canary was promoted");
  } else if (!isUnderWay(deployment)) {
    pass.dismiss(canary, "its deployment failed");
  }
}

function settleSuccessor(pass: Pass, slot: Slot, successor: Allocation, target: Target): void {
  const { holder } = slot;
  if (successor.handover === "reconnect") {
    // A stand-in is the holder, and the allocation that it stands in for is the original.
    if (holder) pass.draft.amend(holder, { role: "original", nextId: successor.id });
    pass.draft.amend(successor, { role: "holder", handover: undefined });
    return;
  }

  const abandoned = holder && reasonToAbandon(pass, holder, successor, target);
  const isReady = successor.handover === "prepared" ? successor.prepared : isSound(successor);
  if (abandoned) pass.dismiss(successor, abandoned);
  else if (!isServing(holder) || (isReady && isServing(successor))) {
    takeOver(pass, slot, successor, successor.placeReason ?? "it was replaced");
  }
}

function reasonToAbandon(pass: Pass, holder: Allocation, successor: Allocation, target: Target): string | null {
  const condition = conditionOf(successor);
  if (condition !== "serving" && condition !== "failed") return "it ended before it could take over";
  if (condition === "serving" && departureOf(pass.view, successor)) return "its node is draining";

  const isCurrent = successor.versionId === target.versionId;
  if (successor.handover === "prepared") {
    const isWanted = isCurrent && target.deployment !== undefined && isUnderWay(target.deployment);
    return isWanted ? null : "its deployment has ended";
  }
  if (!isServing(holder)) return null;
  if (departureOf(pass.view, holder)?.manner !== "surge") return "the drain that it was started for has ended";
  return !isCurrent && successor.health === "unhealthy" ? "it is unhealthy, and the job has a newer version" : null;
}
