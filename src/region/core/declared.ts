// The record of an allocation that the region knows only from its node's declaration.
import type { Allocation } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import type { JobRecord, JobVersion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { Declared } from "../../model/protocol/declaration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Context } from "./context.ts";

export const STOPPED_SINCE = { stopReason: { code: "stopped-since-snapshot" } } as const;

/** A node that is free to choose its pool could have any job scheduled on it, and so gains nothing by a false claim. */
export function mayRunOn({ allowedPool }: Node, { pool }: JobRecord): boolean {
  return allowedPool === undefined || allowedPool === pool || pool === ALL_POOLS;
}

/** Its node has reported or declared it. */
export function hasReachedNode({ reported, reportSequence }: Allocation): boolean {
  return reported !== "pending" || reportSequence !== undefined;
}

export function declaredEnd(
  outcome: Declared["outcome"],
  nowMs: number,
): Pick<Allocation, "reported" | "timedOut" | "exitedAtMs"> {
  const timedOut = outcome === "timed-out" || undefined;
  return { reported: outcome === "failed" ? "failed" : "complete", timedOut, exitedAtMs: nowMs };
}

export function allocationOf(
  { state, nowMs }: Context,
  node: Node,
  version: JobVersion,
  declared: Declared,
): Allocation {
  const { id, namespace, jobId, group, index, outcome, presence } = declared;
  if (version.namespace !== namespace || version.jobId !== jobId || !state.demandsOf(version.id).has(group)) {
    throw new Refusal(400, `invalid request: job: is not that of allocation ${id}`);
  }
  const isOver = presence?.hasExited ?? true;
  return {
    ...{ id, namespace, jobId, group, index, nodeId: node.id, nodeName: node.name },
    jobType: version.spec.Type,
    versionId: version.id,
    jobVersion: version.version,
    evalId: "",
    desired: "run",
    reported: "running",
    revision: (presence?.revision ?? 0) + 1,
    reportSequence: 0,
    score: 0,
    ports: presence?.ports,
    cores: presence?.cores,
    devices: presence?.devices,
    diskBytes: presence?.diskBytes ?? undefined,
    createdAtMs: Math.min(declared.createdAtMs, nowMs),
    startedAtMs: nowMs,
    ...(isOver && declaredEnd(outcome, nowMs)),
    modifiedAtMs: nowMs,
    createIndex: 0,
    modifyIndex: 0,
  };
}
