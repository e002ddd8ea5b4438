import type { JobRef } from "./job-record.ts";
import type { NodeFingerprint } from "./protocol/registration.ts";
import type { VolumeOrder } from "./protocol/volumes.ts";
import { inWords, type Reason } from "./reasons.ts";
import type { Stamped } from "./stamped.ts";

/** `disconnected` is a silent node that has allocations whose `disconnect` block still waits for it. */
export type NodeStatus = "ready" | "down" | "disconnected";

export interface DrainSpec {
  /** Positive is a deadline, 0 is none, negative stops everything at once. */
  readonly deadlineMs: number;
  readonly ignoreSystemJobs: boolean;
  /** Start each successor, and see it healthy, before the old allocation stops. */
  readonly surge: boolean;
  /** These kinds of work may end by themselves, or by redeployment, until the deadline. */
  readonly waitFor: readonly ("batch" | "service")[];
}

export interface Drain extends DrainSpec {
  readonly startedAtMs: number;
  readonly deadlineAtMs: number | null;
}

/** One thing that holds a drain up. */
export interface DrainWait {
  /** Left out for a reader who may not know of that job. */
  readonly work?: JobRef & { readonly group: string };
  readonly reason: Reason;
  /** Waiting does not cure it. */
  readonly isStuck: boolean;
}

export interface DrainRecord {
  readonly status: "draining" | "complete" | "canceled";
  readonly startedAtMs: number;
  readonly updatedAtMs: number;
  readonly meta: Readonly<Record<string, string>>;
  /** The node was ineligible when the drain began, or an operator has declared it so since. */
  readonly wasIneligible?: true;
}

export interface NodeEvent {
  readonly atMs: number;
  readonly subsystem: "Cluster" | "Drain";
  readonly message: string;
}

/** What a node's record repeats of each volume on it. So a change to one wakes the node's poll, and the jobs that wait. */
export type NodeVolume = Pick<
  VolumeOrder,
  "id" | "namespace" | "name" | "hostPath" | "capabilities" | "state" | "revision"
>;

export interface Node extends Stamped, Readonly<NodeFingerprint> {
  /** What constraints see: `staticMeta` with `dynamicMeta` laid over it. */
  readonly meta: Readonly<Record<string, string>>;
  /** Set by operators; null hides a static key. */
  readonly dynamicMeta: Readonly<Record<string, string | null>>;
  readonly status: NodeStatus;
  readonly statusUpdatedAtMs: number;
  readonly eligible: boolean;
  readonly ineligibleReason: string;
  /** It fell silent together with most of the region, or with its whole datacenter, and that hold has not ended. */
  readonly hold?: "region" | "datacenter";
  /** The last restore after which it declared its allocations. */
  readonly restoreId?: string;
  /** It has missed a restore, so the records lack what it did after this index, and so does any snapshot of them. */
  readonly undeclaredAfterIndex?: number;
  readonly drain: Drain | null;
  /** One entry a group and reason, those that are stuck first. */
  readonly drainWaits?: readonly DrainWait[];
  readonly lastDrain: DrainRecord | null;
  readonly events: readonly NodeEvent[];
  /** The one pool that its join token allowed. */
  readonly allowedPool?: string;
  /** Its dynamic host volumes, by name. Absent if it has none. */
  readonly volumes?: readonly NodeVolume[];
}

/** A change to these wakes no job, so the scheduler cannot read them. A change to any other field does. */
const BOOKKEEPING = [
  "modifyIndex",
  "statusUpdatedAtMs",
  "events",
  "drainWaits",
  "lastDrain",
  "restoreId",
  "undeclaredAfterIndex",
] as const;

/** A node as the scheduler sees it. */
export type NodeFacts = Omit<Node, (typeof BOOKKEEPING)[number]>;

/** Records share what they have not changed, so it compares by identity. */
export function haveSameFacts(a: Node, b: Node): boolean {
  const fields = Object.keys({ ...a, ...b }) as (keyof Node)[];
  return fields.every((field) => a[field] === b[field] || BOOKKEEPING.some((name) => name === field));
}

/** A node that the region no longer lists. Its credential holds until it is purged. These are stored, and not held. */
export interface FormerNode extends Stamped, Pick<Node, "id" | "name" | "allowedPool" | "restoreId"> {
  readonly purged: boolean;
  readonly leftAtMs: number;
}

/** "May take new work". Whether a node may keep its work is a different question, which `fits` answers. */
export function takesNewWork(node: NodeFacts): boolean {
  return node.status === "ready" && node.eligible && node.drain === null;
}

/** If so, to end its drain is to make it eligible again. */
export function isIneligibleByDrainAlone({ eligible, lastDrain }: Node): boolean {
  return !eligible && lastDrain !== null && !lastDrain.wasIneligible;
}

/** Empty if it is eligible. */
export function whyIneligible(node: Node): string {
  if (node.eligible || node.ineligibleReason) return node.ineligibleReason;
  if (node.drain) return "it is being drained";
  return isIneligibleByDrainAlone(node) ? "it was drained" : "no reason was given";
}

/** What a drain waits for names jobs, which whoever may read the node need not be allowed to know of. */
export function withVisibleDrain(node: Node, mayRead: (namespace: string) => boolean): Node {
  const drainWaits = node.drainWaits?.map((wait): DrainWait => {
    return wait.work && mayRead(wait.work.namespace) ? wait : { reason: { code: "hidden" }, isStuck: wait.isStuck };
  });
  return { ...node, drainWaits };
}

/** What holds its drain up, in words. */
export function describeDrain({ drainWaits = [] }: Node): { waitingFor: string[]; stuckOn: string } {
  const describe = ({ work, reason }: DrainWait): string =>
    `${work ? `${work.jobId}.${work.group}: ` : ""}${inWords(reason)}`;
  const stuck = drainWaits.find(({ isStuck }) => isStuck);
  return { waitingFor: [...new Set(drainWaits.map(describe))].sort(), stuckOn: stuck ? describe(stuck) : "" };
}
