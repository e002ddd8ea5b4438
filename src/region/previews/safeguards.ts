import { allocationName } from "../../model/allocation.ts";
import type { Hold } from "../../model/cluster.ts";
import { toNs } from "../../model/job/duration.ts";
import type { HoldStatus, HoldsStatus, KeptDisk } from "../../model/replies/safeguards.ts";
import type { JobScope } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { lengthOfHold } from "../core/holds.ts";
import { hasKeptDisk } from "../core/kept-disks.ts";

function timeOf(atMs: number | null | undefined): string | null {
  return typeof atMs === "number" ? new Date(atMs).toISOString() : null;
}

function statusOf({ state, nowMs }: Context, { datacenter, startedAtMs, endsAtMs, leftMs }: Hold): HoldStatus {
  const nodes = [...state.all("node")].filter(
    (node) => node.hold && (datacenter ?? node.datacenter) === node.datacenter,
  );
  return {
    Datacenter: datacenter ?? "",
    StartedAt: new Date(startedAtMs).toISOString(),
    EndsAt: timeOf(endsAtMs),
    Remaining: toNs(endsAtMs === null ? leftMs : Math.max(0, endsAtMs - nowMs)),
    Nodes: nodes.length,
  };
}

export function holds(context: Context): HoldsStatus {
  const cluster = context.state.cluster();
  const Holds = cluster.holds.map((hold) => statusOf(context, hold));
  return { Duration: toNs(lengthOfHold(context)), IsDefault: cluster.holdMs === null, Holds };
}

export function keptDisks({ state }: Context, { namespaces, jobId }: JobScope): KeptDisk[] {
  return [...state.all("allocation")]
    .filter((alloc) => (namespaces?.includes(alloc.namespace) ?? true) && (jobId ?? alloc.jobId) === alloc.jobId)
    .filter((alloc) => hasKeptDisk(state, alloc))
    .sort((a, b) => a.createIndex - b.createIndex)
    .map((alloc) => ({
      ID: alloc.id,
      Namespace: alloc.namespace,
      JobID: alloc.jobId,
      Name: allocationName(alloc),
      NodeID: alloc.nodeId,
      NodeName: alloc.nodeName,
      SizeBytes: alloc.diskBytes ?? null,
      ExpiresAt: timeOf(alloc.keptUntilMs),
    }));
}
