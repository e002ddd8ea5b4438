import { isActive } from "../../model/allocation.ts";
import { type Deployment, isUnderWay } from "../../model/deployment.ts";
import { own } from "../../model/own.ts";
import type { Reason } from "../../model/reasons.ts";
import { stoppedByDrain } from "../moves/drain.ts";
import { migrationOf } from "../moves/migration.ts";
import { conditionOf, type InHandover, isServing, membersOf, type Slot, wasFoundHealthy } from "../slots/slot.ts";
import { abandonHandover, completeHandover, dropCanary, promoteCanary } from "../slots/transitions.ts";
import { settleOriginal } from "./absence.ts";
import type { Pass } from "./pass.ts";

/**
 * Carries out what needs neither a place nor a budget: deadlines, promotions, and the ends of handovers. `deployment`
 * is that of the job's current version.
 */
export function settleSlot(pass: Pass, slot: Slot, deployment: Deployment | undefined): void {
  enforceDrain(pass, slot);
  if (slot.state.kind === "handover") settleHandover(pass, slot, slot.state, deployment);
  settleCanary(pass, slot, deployment);
  settleOriginal(pass, slot);
}

export function enforceDrain(pass: Pass, slot: Slot): void {
  if (pass.view.drains.size === 0) return;
  for (const alloc of membersOf(slot.state).filter(isActive)) {
    const stopped = stoppedByDrain(pass.view, alloc, (atMs) => pass.isDue(atMs));
    if (!stopped?.stopReason) continue;
    pass.slots.put(stopped);
    pass.decide({ kind: "stop", alloc, reason: stopped.stopReason });
  }
}

function settleCanary(pass: Pass, slot: Slot, deployment: Deployment | undefined): void {
  const { state } = slot;
  if (state.kind === "empty") return;
  const { canary, holder } = state;
  const promoted = deployment !== undefined && own(deployment.groups, slot.group)?.promoted === true;
  if (!canary) {
    // A system job has one allocation a node, so its canary is the holder already.
    const isPromoted = promoted && holder.canary && holder.versionId === deployment.versionId;
    if (isPromoted) pass.slots.amend(holder, { canary: undefined });
  } else if (canary.versionId !== deployment?.versionId) {
    pass.apply(slot, dropCanary(state, canary, { code: "canary-outdated" }));
  } else if (promoted) {
    pass.apply(slot, promoteCanary(pass.view, state, canary));
  } else if (!isUnderWay(deployment)) {
    pass.apply(slot, dropCanary(state, canary, { code: "deployment-failed" }));
  }
}

function settleHandover(pass: Pass, slot: Slot, state: InHandover, deployment: Deployment | undefined): void {
  const { holder, successor } = state;
  const abandoned = reasonToAbandon(pass, state, deployment);
  const isReady = successor.handover === "prepared" ? successor.prepared : wasFoundHealthy(successor);
  // After a restore, its node may have declared that it has the disk already. The slot must then go on from it.
  const hasDisk = successor.handover === "prepared" && pass.view.demandOf(successor).sticky && !successor.disk;
  if (abandoned && !hasDisk) pass.apply(slot, abandonHandover(state, abandoned));
  else if (hasDisk || !isServing(holder) || (isReady && isServing(successor)))
    pass.apply(slot, completeHandover(pass.view, state));
}

function reasonToAbandon(
  pass: Pass,
  { holder, successor }: InHandover,
  deployment: Deployment | undefined,
): Reason | null {
  const condition = conditionOf(successor);
  if (condition !== "serving" && condition !== "failed") return { code: "ended-before-handover" };
  if (condition === "serving" && migrationOf(pass.view, successor)) return { code: "successor-drained" };

  if (successor.handover === "prepared") {
    const isWanted = successor.versionId === deployment?.versionId && isUnderWay(deployment);
    return isWanted ? null : { code: "deployment-ended" };
  }
  if (!isServing(holder)) return null;
  if (migrationOf(pass.view, holder)?.manner !== "surge") return { code: "drain-ended" };
  return !pass.isCurrent(successor) && successor.health === "unhealthy" ? { code: "successor-outdated" } : null;
}
