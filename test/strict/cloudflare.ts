// What Cloudflare documents, and local workerd does not impose. Paths are under https://developers.cloudflare.com/.
// workerd imposes these itself, which strict.test.ts checks: a statement's 100,000 bytes and 100 parameters
// (d1/platform/limits/), and the 32 MiB of an RPC message (workers/runtime-apis/rpc/#limitations).

/** d1/platform/limits/: "Maximum string, BLOB or table row size". workerd lets 2,200,000 through. */
export const MAX_ROW_BYTES = 2_000_000;
/** changelog/post/2026-10-30-query-result-size-limit/ */
export const MAX_RESULT_BYTES = 50_000_000;

/** d1/observability/debug-d1/#error-list. D1 puts "D1_ERROR: " in front of each. */
export const D1_ERRORS = {
  overloaded: "D1 DB is overloaded. Too many requests queued.",
  queuedTooLong: "D1 DB is overloaded. Requests queued for too long.",
  timeout: "D1 DB storage operation exceeded timeout which caused object to be reset.",
  outOfMemory: "D1 DB's isolate exceeded its memory limit and was reset.",
  outOfCpu: "D1 DB exceeded its CPU time limit and was reset.",
  codeUpdated: "D1 DB reset because its code was updated.",
  reset: "Internal error in D1 DB storage caused object to be reset.",
  failedToStart: "Internal error while starting up D1 DB storage caused object to be reset.",
  connectionLost: "Network connection lost.",
  unresolved: "Cannot resolve D1 DB due to transient issue on remote node.",
  disconnected: "Can't read from request stream because client disconnected.",
  full: "Exceeded maximum DB size.",
  resultTooLarge: "D1 query result exceeded the maximum response size limit of 50 MB",
  rowTooLarge: "string or blob too big: SQLITE_TOOBIG",
};

/** d1/platform/limits/, "Batch limits". */
export const TOO_MANY_QUERIES = "Too many API requests by single Worker invocation.";
/** workers/platform/limits/#subrequests */
export const TOO_MANY_SUBREQUESTS = "Too many subrequests.";

/** durable-objects/observability/troubleshooting/, and best-practices/error-handling/ for the properties. */
export const OBJECT_ERRORS = {
  overloaded: { message: "Durable Object is overloaded. Too many requests queued.", overloaded: true },
  outOfMemory: {
    message: "Durable Object's isolate exceeded its memory limit and was reset.",
    overloaded: true,
    remote: true,
  },
  codeUpdated: { message: "Durable Object reset because its code was updated.", retryable: true },
};

export interface StrictSettings {
  /** A query's way to D1 and back. Any number of queries can be on their way. */
  latencyMs: number;
  /** How long D1 works on a query, one at a time (d1/platform/limits/#concurrency-and-throughput), beside SQLite's time. */
  queryMs: number;
  /** A query that would wait longer for its turn is refused as overload. Cloudflare gives no figure but a query's 30 s. */
  longestQueueMs: number;
  /** d1/platform/limits/. A batch counts as one. An object gets them anew with each event, as workerd's source has it. */
  queriesPerInvocation: number;
  /** Queries and calls to objects together (workers/platform/limits/#subrequests). wrangler.toml may raise it. */
  subrequestsPerInvocation: number;
  /** For a test of what lasts only a moment: the clock does not move with I/O either. Timers still fire. */
  clockIsHeld: boolean;
}

export const DOCUMENTED: StrictSettings = {
  latencyMs: 0,
  queryMs: 0,
  longestQueueMs: 30_000,
  queriesPerInvocation: 1000,
  subrequestsPerInvocation: 10_000,
  clockIsHeld: false,
};

interface Fault {
  /** A regular expression, for a query's SQL or the name of an object's method. Without it, all fail. */
  matching?: string;
  /** How many pass first. */
  after?: number;
  /** Without it, they fail until the faults are replaced. */
  times?: number;
  /** The work is done, and only its answer is lost. */
  lands?: boolean;
}

export interface D1Fault extends Fault {
  d1: keyof typeof D1_ERRORS;
}

export interface ObjectFault extends Fault {
  object: keyof typeof OBJECT_ERRORS;
}

export interface Orders {
  settings?: Partial<StrictSettings>;
  faults?: (D1Fault | ObjectFault)[];
  /** Drops every object's memory, calls and sockets, with this as the reason. */
  reset?: string;
  /** Gives the counts, and begins them again. */
  takeCounts?: boolean;
}

export interface Counts {
  /** All that were sent, failed or not. */
  queries: number;
  /** Those sent by the Worker's own invocations, and not by objects. */
  workerQueries: number;
  injectedFaults: number;
  largestResultBytes: number;
  /** By binding: the location hints that its stubs were made with, or "none". */
  locations: Record<string, string[]>;
}

/** Taken by the wrapper, before the Worker sees it. */
export const CONTROL_PATH = "/strict-mode";
