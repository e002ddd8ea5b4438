import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRecord } from "../../model/job-record.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import type { Reason } from "../../model/reasons.ts";
import { firstMisfit, fits } from "../allocate/fit.ts";
import { failureOf, measure } from "../allocate/metrics.ts";
import { Neighbours } from "../allocate/neighbours.ts";
import { compareNodes } from "../allocate/score.ts";
import type { Demand } from "../capacity/demand.ts";
import { conditionOf, isServing, type Slot } from "../slots/slot.ts";
import { abandonHandover, vacate } from "../slots/transitions.ts";
import type { Pass } from "./pass.ts";
import { enforceDrain } from "./settle.ts";

export interface GroupSlots {
  /** Of the job's current version. */
  readonly demand: Demand;
  /** The slots that the job wants, in a stable order. */
  readonly slots: readonly Slot[];
}

/** Works out which slots the job's current version wants, and empties all the others. */
export function wantedSlots(pass: Pass, job: JobRecord): GroupSlots[] {
  const demands = pass.view.demandsOf(job.versionId);
  const neighbours = new Neighbours();
  const { onEveryNode } = JOB_TYPES[job.type];
  const groups = [...demands.values()].map((demand) => ({
    demand,
    slots: onEveryNode ? slotsOnMatchingNodes(pass, demand, neighbours) : slotsByCount(pass, demand),
  }));

  // A system job that matches no node is more likely a slip than a wish to stop it everywhere.
  const sparesRemovedGroups = onEveryNode && pass.failures.size === groups.length;
  for (const group of pass.slots.groups.filter((name) => !demands.has(name))) {
    for (const slot of pass.slots.ofGroup(group)) {
      if (!(sparesRemovedGroups && mayStay(pass, slot))) vacateSlot(pass, slot, { code: "group-removed" });
    }
  }
  return groups;
}

export function vacateSlot(pass: Pass, slot: Slot, reason: Reason): void {
  if (slot.state.kind !== "empty" && !pass.isFull) pass.apply(slot, vacate(slot.state, reason));
}

function slotsByCount(pass: Pass, { group }: Demand): Slot[] {
  const reason = { code: "count-changed", count: group.Count } as const;
  for (const slot of pass.slots.ofGroup(group.Name)) {
    if (slot.index >= group.Count) vacateSlot(pass, slot, reason);
  }
  return Array.from({ length: group.Count }, (_, index) => pass.slots.at(group.Name, index));
}

/** Targets come first: what follows counts, places and fails on these nodes alone. Ineligible ones are among them. */
function slotsOnMatchingNodes(pass: Pass, demand: Demand, neighbours: Neighbours): Slot[] {
  const { Name: name, Count: count } = demand.group;
  const existing = pass.slots.ofGroup(name);
  const targets = count === 0 ? [] : matchingNodes(pass, demand, existing, neighbours);
  const matchesNone = count > 0 && !targets.some((node) => node.status === "ready");
  if (matchesNone && pass.job?.status !== "dead") {
    pass.failures.set(name, failureOf(demand, measure(demand, pass.view.ledger.loads(), { neighbours, index: 0 }), 1));
  }

  const targetIds = new Set(targets.map((node) => node.id));
  for (const slot of existing) {
    if (slot.nodeId === null || targetIds.has(slot.nodeId)) continue;
    // The node may match again, and its slot must then remember that the work was done.
    if (count > 0 && hasRunItsCourse(slot) && pass.view.node(slot.nodeId)) continue;
    if (matchesNone && mayStay(pass, slot)) {
      if (slot.state.holder) pass.wait(slot.state.holder, { code: "matches-no-node" });
    } else {
      vacateSlot(pass, slot, count === 0 ? { code: "count-changed", count } : whyNotMatched(pass, demand, slot.nodeId));
    }
  }
  return targets.map((node) => pass.slots.at(name, node.id));
}

function hasRunItsCourse({ state: { holder } }: Slot): boolean {
  return (
    holder !== undefined &&
    JOB_TYPES[holder.jobType].oncePerNode &&
    ["finished", "failed"].includes(conditionOf(holder))
  );
}

function matchingNodes(pass: Pass, demand: Demand, existing: readonly Slot[], neighbours: Neighbours): NodeFacts[] {
  const nodes = Array.from(pass.view.ledger.loads(), ({ node }) => node);
  const matching = nodes.filter((node) => fits(demand, node, { index: 0 }));
  matching.sort(compareNodes);
  if (demand.distinct.length === 0) return matching;

  // Where distinctness admits only some nodes, those that have the job keep it, and those that can take it come next.
  const held = new Set(
    existing.filter(({ state }) => state.holder && !state.holder.absence).map(({ nodeId }) => nodeId),
  );
  const keepers = existing.filter((slot) => isServing(slot.state.holder) || hasRunItsCourse(slot));
  const kept = new Set(keepers.map(({ nodeId }) => nodeId));
  const rank = (node: NodeFacts): number => {
    if (kept.has(node.id)) return 0;
    if (!takesNewWork(node)) return 3;
    return held.has(node.id) ? 1 : 2;
  };
  return matching
    .sort((a, b) => rank(a) - rank(b))
    .filter((node) => {
      const admitted = fits(demand, node, { neighbours, index: 0 });
      if (admitted) neighbours.add(demand.distinct, node);
      return admitted;
    });
}

/** Whether a system job's slot still suits the version that it is pinned to. If so, a drain still applies to it. */
function mayStay(pass: Pass, slot: Slot): boolean {
  const { state } = slot;
  const node = state.holder && pass.view.node(state.holder.nodeId);
  if (!node || !fits(pass.demandOf(state.holder), node, { index: 0 })) return false;
  if (state.kind === "handover") pass.apply(slot, abandonHandover(state, { code: "deployment-ended" }));
  enforceDrain(pass, slot);
  return true;
}

function whyNotMatched(pass: Pass, demand: Demand, nodeId: string): Reason {
  const node = pass.view.node(nodeId);
  if (!node) return { code: "node-gone" };
  return firstMisfit(demand, node, { index: 0 }) ?? { code: "distinct-value-taken" };
}
