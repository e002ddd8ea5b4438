// A whole region in one reply. Like allocations are counted instead of listed, which keeps it small.

/** What one allocation of a group reserves. Work in a namespace that was not asked for has empty names. */
export interface MapShape {
  readonly Namespace: string;
  readonly JobID: string;
  readonly Group: string;
  readonly CPU: number;
  readonly MemoryMB: number;
}

export type StackState = "running" | "starting" | "stopping" | "misplaced" | "unknown";

/** A node's allocations of one shape and state. The shape is a position in `Shapes`. */
export type MapStack = readonly [shape: number, state: StackState, count: number];

export interface MapNode {
  readonly ID: string;
  readonly Name: string;
  readonly Pool: string;
  readonly Datacenter: string;
  readonly Status: "ready" | "down" | "disconnected";
  readonly Eligible: boolean;
  /** Null unless it is draining. `StuckOn` is a cause that waiting does not cure, or empty. */
  readonly Drain: { readonly WaitingFor: readonly string[]; readonly StuckOn: string } | null;
  /** What allocations may use in all. */
  readonly CPU: number;
  readonly MemoryMB: number;
  readonly Stacks: readonly MapStack[];
}

export interface JobConcern {
  readonly Kind: "blocked" | "misplaced" | "deployment-failing" | "deployment-waiting";
  readonly Namespace: string;
  readonly JobID: string;
  /** How many allocations it is about. */
  readonly Count: number;
  readonly Reason: string;
}

export interface ClusterMap {
  readonly Nodes: readonly MapNode[];
  readonly Shapes: readonly MapShape[];
  readonly Concerns: readonly JobConcern[];
}
