import type { NodeFingerprint } from "./protocol/registration.ts";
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
  /** What holds the drain up, in words, one entry a job and cause. */
  readonly waitingFor: readonly string[];
  /** The namespaces of the jobs that `waitingFor` names. */
  readonly waitingIn?: readonly string[];
  /** The first of those causes that waiting does not cure, if there is one. */
  readonly stuckOn?: string;
}

export interface DrainHistory {
  readonly status: "draining" | "complete" | "canceled";
  readonly startedAtMs: number;
  readonly updatedAtMs: number;
  readonly meta: Readonly<Record<string, string>>;
}

export interface NodeEvent {
  readonly atMs: number;
  readonly subsystem: "Cluster" | "Drain";
  readonly message: string;
}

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
  readonly drain: Drain | null;
  readonly lastDrain: DrainHistory | null;
  readonly events: readonly NodeEvent[];
  /** The one pool that its join token allowed. */
  readonly allowedPool?: string;
}

/** A node that the region no longer lists. Its credential holds until it is purged. These are stored, and not held. */
export interface FormerNode extends Stamped, Pick<Node, "id" | "name" | "allowedPool" | "restoreId"> {
  readonly purged: boolean;
  readonly leftAtMs: number;
}

/** "May take new work". Whether a node may keep its work is a different question, which `fits` answers. */
export function takesNewWork(node: Node): boolean {
  return node.status === "ready" && node.eligible && node.drain === null;
}

/** A drain's notes name jobs, which whoever may read the node need not be allowed to know of. */
export function withVisibleDrain(node: Node, mayRead: (namespace: string) => boolean): Node {
  const { drain } = node;
  if (!drain?.waitingIn || drain.waitingIn.every(mayRead)) return node;
  const hidden = "work in a namespace that is not shown";
  return { ...node, drain: { ...drain, waitingFor: [hidden], stuckOn: drain.stuckOn && hidden } };
}
