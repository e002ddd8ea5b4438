import { isActive } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import type { Node } from "../../model/node.ts";
import { checkCluster, type NodeFingerprint } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import { sameData } from "../../model/same-data.ts";
import type { Unstamped } from "../../model/stamped.ts";
import { stopped } from "../../scheduler/index.ts";
import type { Admission, Arrival } from "../commands.ts";
import { markReturned } from "../core/absence.ts";
import { saveAllocation } from "../core/allocations.ts";
import { plainPool } from "../core/built-ins.ts";
import { type Context, expectHeartbeat } from "../core/context.ts";
import { saveNode } from "../core/nodes.ts";
import type { Handler } from "./handler.ts";
import { checkSize, effectiveMeta } from "./nodes.ts";

function newNode({ state, nowMs }: Context, fingerprint: NodeFingerprint, arrival: Arrival): Unstamped<Node> {
  // One that has been in the cluster before may know what the latest restore lacks, however late it comes.
  const isNewcomer = arrival.clusterId === undefined && !arrival.former;
  return {
    ...fingerprint,
    meta: fingerprint.staticMeta,
    dynamicMeta: {},
    status: "ready",
    statusUpdatedAtMs: nowMs,
    eligible: true,
    ineligibleReason: "",
    restoreId: isNewcomer ? state.cluster().restore?.id : arrival.former?.restoreId,
    undeclaredAfterIndex: isNewcomer || arrival.former ? undefined : 0,
    drain: null,
    lastDrain: null,
    events: [],
  };
}

/** How the machine that registers differs from the one that did so last. A reboot looks like a perfect copy. */
function changeOfMachine({ machine: before }: Node, { machine }: NodeFingerprint): "boot" | "machine" | null {
  if (!before || !machine) return null;
  if (before.id !== machine.id) return "machine";
  return before.boot === machine.boot ? null : "boot";
}

function mayBeAtWork({ state }: Context, node: Node): boolean {
  const isStopping = [...state.allocationsOnNode(node.id)].some(({ stopsByMs }) => stopsByMs !== undefined);
  return node.status === "ready" || node.hold !== undefined || isStopping;
}

/** The old machine may be running them yet, so the new one gets none of them. Their slots are filled afresh. */
function giveUpAllocations(context: Context, node: Node): void {
  for (const alloc of [...context.state.allocationsOnNode(node.id)].filter(isActive)) {
    saveAllocation(context, stopped({ ...alloc, absence: "lost" }, { stopReason: { code: "node-taken-over" } }));
  }
}

/** What operators have decided about a node (eligibility, drain, dynamic metadata) outlives its agent's restarts. */
export const registerNode: Handler<"registerNode"> = (context, { arrival = {}, ...fingerprint }): Admission => {
  const { state } = context;
  const { id, pool } = fingerprint;
  const known = state.node(id);
  const clusterId = state.cluster().id;
  if (!known && !arrival.former) checkCluster(arrival.clusterId, clusterId);
  if (pool === ALL_POOLS) throw new Refusal(400, `pool: a node cannot be in the built-in pool "${ALL_POOLS}"`);
  checkSize("the node's fingerprint", fingerprint);

  const change = known && changeOfMachine(known, fingerprint);
  const isReady = known?.status === "ready";
  const isContested =
    known && change === "machine" ? mayBeAtWork(context, known) : change === "boot" && isReady && !arrival.isUnanswered;
  if (isContested) return { clusterId, isContested: true };

  if (!state.pool(pool)) state.put("pool", plainPool(pool, ""));
  expectHeartbeat(context, id);
  if (!known) {
    saveNode(context, newNode(context, fingerprint, arrival), "Node registered");
    // It is not held in memory, so it has to be brought in to be deleted.
    if (arrival.former) state.load("formerNode", arrival.former);
    state.delete("formerNode", id);
  } else {
    const { devices, dynamicPorts, staticMeta } = fingerprint;
    // What a fingerprint leaves out, the node no longer has.
    const updated = {
      ...known,
      ...fingerprint,
      devices,
      dynamicPorts,
      meta: effectiveMeta(staticMeta, known.dynamicMeta),
    };
    if (change === "machine") giveUpAllocations(context, known);
    if (!isReady) markReturned(context, updated, { hasRebooted: change !== null });
    else if (!sameData(updated, known)) saveNode(context, updated, "Node re-registered");
  }
  return { clusterId, isContested: false };
};
