// What earlier releases stored and no codec can read, as it takes more than one record. It is rewritten as it is loaded.
import type { Allocation } from "../../model/allocation.ts";
import { asHolder, asOriginal, resourcesNeeded, slotKeyOf } from "../../scheduler/index.ts";
import { saveAllocation } from "./allocations.ts";
import type { Context } from "./context.ts";

/** An allocation's moves were stored in the allocation. */
type WithMoves = Allocation & { readonly itinerary?: readonly { readonly nodeId: string; readonly turn: number }[] };

export function upgradeRecords(context: Context): void {
  const isOld = (alloc: Allocation): boolean => "itinerary" in alloc || String(alloc.handover) === "reconnect";
  for (const { id } of [...context.state.all("allocation")].filter(isOld)) {
    const alloc = context.state.allocation(id);
    if (alloc && "itinerary" in alloc) reserveMoves(context, alloc as WithMoves);
    else if (alloc) takeOverFromOriginal(context, alloc);
  }
}

function reserveMoves(context: Context, { itinerary = [], ...alloc }: WithMoves): void {
  const { state } = context;
  const { id: allocId, namespace, jobId, group } = alloc;
  let fromNodeId = alloc.nodeId;
  for (const { nodeId, turn } of itinerary) {
    const load = state.ledger.load(nodeId);
    if (!load) break;
    const resources = resourcesNeeded(state.demandOf(alloc), alloc.index, load);
    const move = { purpose: "move", turn, namespace, jobId, group, allocId, fromNodeId, nodeId } as const;
    state.put("reservation", { ...move, ...resources });
    fromNodeId = nodeId;
  }
  saveAllocation(context, alloc);
}

/** The replacement for a silent node's allocation was its successor, until that node returned. */
function takeOverFromOriginal(context: Context, replacement: Allocation): void {
  const holder = [...context.state.allocationsOfJob(replacement)].find(
    (alloc) =>
      alloc.role === "holder" && alloc.group === replacement.group && slotKeyOf(alloc) === slotKeyOf(replacement),
  );
  if (holder) saveAllocation(context, asOriginal({ ...holder, nextId: replacement.id }));
  saveAllocation(context, asHolder(replacement));
}
