// Children come by the million, so those that the scheduler has no use for are shelved: their rows stay in storage, where
// the API reads them like any others, and memory holds only a record that counts them.
import type { JobRecord, JobRef } from "./job-record.ts";
import type { Stamped } from "./stamped.ts";

interface Tally extends Stamped {
  readonly name: string;
  readonly namespace: string;
  readonly count: number;
  /** Of their specifications, as stored. */
  readonly bytes: number;
}

/**
 * Dispatched children that wait behind a head of their like, which is in memory. They come from one version of one parent
 * and have one priority, so none could be placed where the head cannot.
 */
export interface Tail extends Tally {
  readonly holds: "waiting";
  readonly parentId: string;
  readonly pool: string;
  readonly priority: number;
}

/** A namespace's finished children. */
export interface FinishedShelf extends Tally {
  readonly holds: "finished";
  /** Set while those that finished by this time are being collected. */
  readonly ripeThroughMs?: number;
}

/** An empty one has no record. */
export type Shelf = Tail | FinishedShelf;

/** `baseId` is that of the version which the children are derived from. */
export function tailName(baseId: number, priority: number): string {
  return `waiting/${baseId}/${priority}`;
}

export function finishedShelfName(namespace: string): string {
  return `finished/${namespace}`;
}

/** Names one idempotency token of one parent. A namespace's name has no slash, and the length shows where the id ends. */
export function tokenKey({ namespace, jobId }: JobRef, token: string): string {
  return `${namespace}/${jobId.length}/${jobId}${token}`;
}

/** Whether it is in a tail, or in the head before one. */
export function awaitsFirstPlace(job: JobRecord): job is JobRecord & { readonly tail: string } {
  return job.tail !== undefined && job.status === "pending";
}
