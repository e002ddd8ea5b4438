// The wire shapes of Drover's own routes for holds and kept disks. Times are RFC 3339, and durations nanoseconds.

export interface HoldStatus {
  /** Empty for the whole region. */
  readonly Datacenter: string;
  readonly StartedAt: string;
  /** Null while every node is silent, when the hold's clock stands still. */
  readonly EndsAt: string | null;
  readonly Remaining: number;
  /** How many nodes are under it. */
  readonly Nodes: number;
}

export interface HoldsStatus {
  /** How long a new hold lasts. */
  readonly Duration: number;
  readonly IsDefault: boolean;
  readonly Holds: readonly HoldStatus[];
}

export interface KeptDisk {
  /** The allocation whose folder has it. */
  readonly ID: string;
  readonly Namespace: string;
  readonly JobID: string;
  readonly Name: string;
  readonly NodeID: string;
  readonly NodeName: string;
  /** Null until its node has been heard from again. */
  readonly SizeBytes: number | null;
  /** Null while its slot or a successor waits for it, or its node is silent. */
  readonly ExpiresAt: string | null;
}
