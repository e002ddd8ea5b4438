import { isActive } from "../../model/allocation.ts";
import { type JobVersion, runsOnEveryNode } from "../../model/job-record.ts";
import { type Node, takesNewWork } from "../../model/node.ts";
import { type Demand, demandsOf } from "../placement/demand.ts";
import { fits, misfits } from "../placement/fit.ts";
import { failureOf, measure } from "../placement/metrics.ts";
import { Neighbours } from "../placement/neighbours.ts";
import { compareNodes } from "../placement/score.ts";
import { conditionOf, isServing, type Slot, seated } from "../slot.ts";
import { enforceDrain } from "./departure.ts";
import type { Pass } from "./pass.ts";
import type { GroupSlots } from "./standing.ts";

/** Works out which slots the job's current version wants, and empties all the others. */
export function wantedSlots(pass: Pass, version: JobVersion): GroupSlots[] {
  const demands = demandsOf(version);
  const neighbours = new Neighbours();
  const everyNode = runsOnEveryNode(version.spec.Type);
  const groups = [...demands.values()].map((demand) => ({
    demand,
    slots: everyNode ? slotsOnMatchingNodes(pass, demand, neighbours) : countedSlots(pass, demand),
  }));

  // A system job that matches no node is more likely a slip than a wish to stop it everywhere.
  const sparesRemovedGroups = everyNode && pass.failures.size === groups.length;
  for (const alloc of pass.view.allocationsOfJob(version)) {
    if (!alloc.role || pass.isFull) continue;
    if (pass.draft.belongsToPurgedJob(alloc)) pass.dismiss(alloc, "its job was purged");
    else if (!demands.has(alloc.group) && !(sparesRemovedGroups && mayStay(pass, alloc.group, alloc.nodeId))) {
      pass.dismiss(alloc, "the job no longer has its group");
    }
  }
  return groups;
}

function empty(pass: Pass, slot: Slot, reason: string): void {
  if (pass.isFull) return;
  for (const alloc of seated(slot)) pass.dismiss(alloc, reason);
}

function countedSlots(pass: Pass, { group }: Demand): Slot[] {
  for (const slot of pass.draft.slotsOf(group.Name)) {
    if (slot.index >= group.Count) empty(pass, slot, `the group's count is now ${group.Count}`);
  }
  return Array.from({ length: group.Count }, (_, index) => pass.draft.slot(group.Name, index));
}

/** Targets come first: what follows counts, places and fails on these nodes alone. Ineligible ones are among them. */
function slotsOnMatchingNodes(pass: Pass, demand: Demand, neighbours: Neighbours): Slot[] {
  const { Name: name, Count: count } = demand.group;
  const existing = pass.draft.slotsOf(name);
  const targets = count === 0 ? [] : matchingNodes(pass, demand, existing, neighbours);
  const matchesNone = count > 0 && !targets.some((node) => node.status === "ready");
  if (matchesNone && pass.view.job(demand.version)?.status !== "dead") {
    pass.failures.set(name, failureOf(demand, measure(demand, pass.view.hosts(), { neighbours, index: 0 }), 1));
  }

  const targetIds = new Set(targets.map((node) => node.id));
  for (const slot of existing) {
    if (slot.nodeId === null || targetIds.has(slot.nodeId)) continue;
    // The node may match again, and its slot must then remember that the work was done.
    if (count > 0 && hasRunItsCourse(slot) && pass.view.node(slot.nodeId)) continue;
    if (matchesNone && mayStay(pass, name, slot.nodeId)) {
      if (slot.holder) pass.wait(slot.holder, "node", "the job's new version matches no node");
    } else {
      empty(pass, slot, count === 0 ? "the group's count is now 0" : whyNotMatched(pass, demand, slot.nodeId));
    }
  }
  return targets.map((node) => pass.draft.slot(name, node.id));
}

/** A sysbatch job runs once on a node, however that ends. */
function hasRunItsCourse({ holder }: Slot): boolean {
  return holder?.jobType === "sysbatch" && ["finished", "failed"].includes(conditionOf(holder));
}

function matchingNodes(pass: Pass, demand: Demand, existing: readonly Slot[], neighbours: Neighbours): Node[] {
  const matching = Array.from(pass.view.hosts(), ({ node }) => node).filter((node) => fits(demand, node, { index: 0 }));
  matching.sort(compareNodes);
  if (demand.distinct.length === 0) return matching;

  // Where distinctness admits only some nodes, those that have the job keep it, and those that can take it come next.
  const held = new Set(existing.filter(({ holder }) => holder && !holder.absence).map(({ nodeId }) => nodeId));
  const keepers = existing.filter((slot) => isServing(slot.holder) || hasRunItsCourse(slot));
  const kept = new Set(keepers.map(({ nodeId }) => nodeId));
  const claim = (node: Node): number => {
    if (kept.has(node.id)) return 0;
    if (!takesNewWork(node)) return 3;
    return held.has(node.id) ? 1 : 2;
  };
  return matching
    .sort((a, b) => claim(a) - claim(b))
    .filter((node) => {
      const admitted = fits(demand, node, { neighbours, index: 0 });
      if (admitted) neighbours.add(demand.distinct, node);
      return admitted;
    });
}

/** Whether a system job's slot still suits the version that it is pinned to, on a node that is not being emptied. */
function mayStay(pass: Pass, group: string, nodeId: string): boolean {
  const node = pass.view.node(nodeId);
  const { holder, successor } = pass.draft.slot(group, nodeId);
  if (!node || !holder || !fits(pass.demandOf(holder), node, { index: 0 })) return false;
  if (successor) pass.dismiss(successor, "its deployment has ended");
  if (isActive(holder)) enforceDrain(pass, holder);
  return true;
}

function whyNotMatched(pass: Pass, demand: Demand, nodeId: string): string {
  const node = pass.view.node(nodeId);
  if (!node) return "its node is gone";
  return misfits(demand, node, { index: 0 })[0]?.reason ?? "another node has the job's distinct value";
}
