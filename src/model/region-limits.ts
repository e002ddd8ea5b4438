import type { Kind } from "./records.ts";
import { BYTES_PER_MB } from "./units.ts";

/** Cloudflare allows an isolate 128 MB. The code takes about 10 of them, and the requests being served need some. */
export const DEFAULT_MEMORY_BUDGET_MB = 112;
const LEAST_MEMORY_BUDGET_MB = 16;

/** From a region's `memory_budget_mb`. Throws if that makes no sense. */
export function memoryBudgetBytes(megabytes: unknown = DEFAULT_MEMORY_BUDGET_MB): number {
  if (typeof megabytes === "number" && megabytes >= LEAST_MEMORY_BUDGET_MB && Number.isFinite(megabytes)) {
    return megabytes * BYTES_PER_MB;
  }
  throw new Error(
    `memory_budget_mb must be a number, ${LEAST_MEMORY_BUDGET_MB} or more, not ${JSON.stringify(megabytes)}`,
  );
}

/**
 * How much of the memory budget may be in use for each purpose to take more. So children leave room for the jobs that
 * people submit, new work for updates, and updates for repairs and drains.
 */
export const MEMORY_SHARES = { children: 0.8, "new work": 0.9, updates: 0.95, repairs: 1 } as const;
export type MemoryPurpose = keyof typeof MEMORY_SHARES;

/** Jobs are placed this much further than they are taken in, or those that wait could leave no room for any to run. */
export const PLACEMENT_LEAD = 0.02;

export interface ListLimit {
  readonly count: number;
  /** Of memory. */
  readonly megabytes: number;
}

/** One request, or each step of the region, reads all the records of these kinds. */
export const LIST_LIMITS: { readonly [K in Kind]?: ListLimit } = {
  shelf: { count: 2000, megabytes: 8 },
  namespace: { count: 1000, megabytes: 8 },
  quota: { count: 1000, megabytes: 8 },
  pool: { count: 1000, megabytes: 8 },
  policy: { count: 1000, megabytes: 16 },
  role: { count: 1000, megabytes: 8 },
  authMethod: { count: 100, megabytes: 8 },
  bindingRule: { count: 1000, megabytes: 8 },
  oneTimeToken: { count: 1000, megabytes: 8 },
  intention: { count: 5000, megabytes: 8 },
  joinToken: { count: 1000, megabytes: 8 },
};

export interface ShelfLimits {
  /** How many children wait in memory ahead of one tail, and how many once jobs crowd the memory budget. */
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
export const FEED_LIMITS = { commits: 1000, changes: 4096, shareOfMemory: 0.05 };

/** How nodes report what they use, and how much of that the region holds. */
export const USAGE_LIMITS = {
  reportsPerTtl: 6,
  shortestIntervalMs: 1000,
  /** For scrapes, and as many again for the jobs and nodes that are watched. */
  reportsPerSecond: 200,
  freshForIntervals: 2.5,
  wantedForTtls: 5,
  /** It takes what is free of the budget. What is watched may take this share more, even where nothing is. */
  watchedShareOfMemory: 0.01,
  charts: 200,
  chartsPerJob: 50,
  chartPoints: 60,
};

export const SCRAPE_LIMITS = {
  /** How long the first scrape after a quiet time waits for usage, and how often it looks. */
  firstWaitMs: 3000,
  firstWaitLooks: 12,
  /** A page has at most so many jobs or nodes, and ends once it has about so many groups, tasks and cores. */
  pageKeys: 2000,
  pageWeight: 3000,
};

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
