import type { Kind } from "./records.ts";

/** How much of one kind of record a region holds in memory. History does not count. */
export interface KindLimit {
  /** What a refusal calls them. */
  readonly name: string;
  readonly count?: number;
  /** As JSON. */
  readonly bytes?: number;
}

export type KindLimits = { readonly [K in Kind]?: KindLimit };

export const KIND_LIMITS: KindLimits = {
  node: { name: "nodes", count: 10_000, bytes: 32_000_000 },
  allocation: { name: "live allocations", count: 120_000 },
  job: { name: "jobs", count: 20_000, bytes: 20_000_000 },
  version: { name: "job specifications", bytes: 40_000_000 },
  shelf: { name: "tails of waiting children", count: 2000 },
  service: { name: "service registrations", count: 100_000, bytes: 40_000_000 },
  namespace: { name: "namespaces", count: 1000, bytes: 2_000_000 },
  quota: { name: "quotas", count: 1000, bytes: 2_000_000 },
  pool: { name: "node pools", count: 1000, bytes: 2_000_000 },
  variable: { name: "variables", count: 20_000 },
  token: { name: "tokens", count: 10_000, bytes: 8_000_000 },
  policy: { name: "policies", count: 1000, bytes: 4_000_000 },
  joinToken: { name: "join tokens", count: 1000 },
};

/** The ports of live allocations, which a submission, a scaling or a dispatch may not take beyond this. */
export const MAX_PORTS = 1_000_000;

/** A full region must still update, drain and repair, so what it holds already may grow or be replaced this far. */
export const HEADROOM = 1.1;

/** Dispatched and periodic children may fill only this much of each limit, so that other jobs always find room. */
export const CHILD_SHARE = 0.9;

export interface ShelfLimits {
  /** How many children wait in memory ahead of one tail, and how many once the region is half full. */
  readonly head: number;
  readonly crowdedHead: number;
  /** In all tails. A dispatch that would pass either is refused. Bytes are of the children's own specifications. */
  readonly waiting: { readonly count: number; readonly bytes: number };
  /** Past either, the children that finished first are collected early. */
  readonly finished: { readonly count: number; readonly bytes: number };
}

/** The last two keep a region within the 10 GB that D1 allows a database. */
export const SHELF_LIMITS: ShelfLimits = {
  head: 500,
  crowdedHead: 20,
  waiting: { count: 1_500_000, bytes: 1_500_000_000 },
  finished: { count: 1_000_000, bytes: 1_000_000_000 },
};

/** A record and its details. D1 allows a row 2,000,000 bytes, of which its key and the columns for queries take some. */
export const MAX_RECORD_BYTES = 1_995_000;
export const MAX_DETAILS_BYTES = 900_000;
/** While this much waits for a commit, a command that would add more than `SMALL_WRITE_BYTES` is turned away. */
export const MAX_PENDING_BYTES = 32_000_000;
export const SMALL_WRITE_BYTES = 64_000;

/** A poll's reply takes no further order once those that it has, with their jobs, come to this. */
export const POLL_REPLY_BYTES = 2_000_000;

/** A wait costs memory until its time is up, even if its client has long gone. */
export const MAX_BLOCKING_QUERIES = 5000;
/** Each is sent its own copy of every commit. */
export const MAX_EVENT_STREAMS = 200;
/** What the region sends to the Worker at once, as `roughBytes` counts. The runtime's limit is 32 MiB. */
export const MAX_ANSWER_BYTES = 28_000_000;
/** The recent commits that event streams are served from. */
export const FEED_LIMITS = { commits: 1000, changes: 4096, bytes: 8_000_000 };

/** In steps: one look at a node or an allocation. The clock cannot measure this, as it stands still during CPU work. */
export const MAX_PREVIEW_STEPS = 10_000_000;
export const PREVIEW_STEPS_PER_SECOND = 1_000_000;
/** The groups of a job times the nodes of its region. */
export const MAX_EXPLAINED_ROWS = 100_000;

/** A region is overloaded while an answer has waited this long for its commit. */
export const OVERLOAD_LAG_MS = 10_000;
/** Previews and new jobs that wait for a commit at one time. */
export const MAX_WAITING_REQUESTS = 2000;
export const RETRY_AFTER_SECONDS = 2;
