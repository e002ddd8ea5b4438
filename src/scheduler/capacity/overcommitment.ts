// A node may come back with less than its allocations hold. Nothing stops for that, but some of them are misplaced.
import type { Allocation } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Reason } from "../../model/reasons.ts";
import { resourcesOf } from "./claims.ts";
import type { LedgerSource } from "./ledger.ts";
import { holdsAs, type NodeLoad } from "./node-load.ts";
import { DIMENSION_NAMES, DIMENSIONS, type DimensionName, isLeft, Total } from "./resources.ts";

/** As a reason speaks of them, where that differs from their labels. */
const NOUNS: { readonly [Name in DimensionName]?: string } = { ports: "dynamic ports", allocations: "places" };
const NOTHING = new Total();

export function isOvercommitted({ usable, committed }: NodeLoad): boolean {
  return !isLeft(committed.amounts, usable, NOTHING.amounts);
}

/** What no rebalance moves comes first, then what a move costs its progress or its data. */
function rankOf(source: LedgerSource, alloc: Allocation): number {
  const { onEveryNode, runsToCompletion } = JOB_TYPES[alloc.jobType];
  if (onEveryNode || alloc.role !== "holder") return 0;
  const { sticky, requirements } = source.demandOf(alloc);
  return runsToCompletion || sticky || requirements.volumes.length > 0 ? 1 : 2;
}

/** By id, those that find no room once the ones before them have theirs: by rank, and then the older first. */
export function excessOn(source: LedgerSource, { node, usable }: NodeLoad): Map<string, Reason> {
  // A successor that only prepares takes its holder's room.
  const isCounted = (alloc: Allocation): boolean =>
    holdsAs(alloc) === "committed" && !(alloc.role === "successor" && alloc.handover === "prepared");
  const allocs = [...source.allocationsOnNode(node.id)].filter(isCounted);
  allocs.sort(
    (a, b) => rankOf(source, a) - rankOf(source, b) || a.createIndex - b.createIndex || (a.id < b.id ? -1 : 1),
  );

  const kept = new Total();
  const excess = new Map<string, Reason>();
  for (const alloc of allocs) {
    const { amounts } = resourcesOf(alloc, source.demandOf(alloc), node);
    const lacking = DIMENSION_NAMES.find(
      (name) => (amounts[name] ?? 0) > Math.max(0, usable[name] - kept.amounts[name]),
    );
    if (lacking && rankOf(source, alloc) > 0) {
      const { label, unit } = DIMENSIONS[lacking];
      excess.set(alloc.id, { code: "overcommitted", dimension: NOUNS[lacking] ?? label, unit, has: usable[lacking] });
    } else kept.add({ amounts, claims: [] });
  }
  return excess;
}
