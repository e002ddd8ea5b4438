// What the planner says about changes that have not been made. These are the wire shapes of Drover's own routes.

export type VerdictKind = "keep" | "in-place" | "replace" | "move" | "place" | "stop" | "blocked";

/** What a whole change does to one allocation, or to a slot that has none yet. */
export interface PlannedVerdict {
  /** Empty for a new slot. */
  readonly AllocID: string;
  readonly Name: string;
  readonly Group: string;
  readonly Verdict: VerdictKind;
  /** Node names; empty where there is none. */
  readonly From: string;
  readonly To: string;
  readonly Reason: string;
  readonly DiskLeftBehind: boolean;
}

export interface AllocationNote {
  readonly AllocID: string;
  readonly Namespace: string;
  readonly JobID: string;
  readonly Name: string;
  readonly Node: string;
  readonly Reason: string;
}

export interface Move extends Omit<AllocationNote, "Node"> {
  readonly From: string;
  readonly To: string;
  /** The successor is healthy before the old allocation stops. */
  readonly Surge: boolean;
  readonly DiskLeftBehind: boolean;
}

export interface RebalancePreview {
  readonly Moves: readonly Move[];
  /** These should move and have no place to go. */
  readonly Stranded: readonly AllocationNote[];
}

export interface DrainPreview extends RebalancePreview {
  /** These may end by themselves until the deadline. */
  readonly Waits: readonly AllocationNote[];
  /** These stop and are not replaced: system jobs, batch work under force, and other jobs' allocations that a move preempts. */
  readonly Stops: readonly AllocationNote[];
  /** How many entries are left out, as the token may not read their namespaces. */
  readonly Hidden?: number;
}

export interface NodeReasons {
  readonly ID: string;
  readonly Name: string;
  /** Empty if the node could take one more allocation of the group. */
  readonly Reasons: readonly string[];
  /** How many of the group's allocations it has now. */
  readonly Allocations: number;
}

export interface Explanation {
  /** How many nodes are left out, as the token may not read them. */
  readonly HiddenNodes?: number;
  readonly Groups: Readonly<Record<string, { readonly Unplaced: number; readonly Nodes: readonly NodeReasons[] }>>;
}

export interface Audit {
  readonly Misplaced: readonly AllocationNote[];
  readonly Outdated: readonly AllocationNote[];
}
