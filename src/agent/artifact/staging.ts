import type { ArtifactLimits } from "./limits.ts";

/** Where a getter works. */
export interface Staging {
  /** A folder of its own, which no task can reach. */
  readonly scratch: string;
  /** The empty folder that it is to fill, through a `StagedTree`. */
  readonly staged: string;
  /** The allocation's folder and the task's `secrets`, for what must stay off the disk. */
  readonly root: string;
  readonly secrets: string;
  readonly limits: ArtifactLimits;
  readonly signal: AbortSignal;
}

/** A getter reads an artifact's block, throwing at any fault in it, and gives this to do the fetching. */
export type Stage = (staging: Staging) => Promise<void>;
