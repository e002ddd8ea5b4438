// Cloudflare's published prices for the Workers Paid plan. The sources are under https://developers.cloudflare.com/.

export const MONTH_SECONDS = 30 * 86_400;

/** One month's. */
export interface Usage {
  readonly workerRequests: number;
  /** Calls, connections and alarms. */
  readonly objectRequests: number;
  /** Those that come in. The prices do not say whether a ping that the runtime answers is one, so it is counted. */
  readonly socketMessages: number;
  readonly objectSeconds: number;
  /** Setting the alarm writes one. */
  readonly objectRows: number;
  readonly d1Rows: number;
}

interface Price {
  readonly included: number;
  readonly dollarsPerMillion: number;
}

// workers/platform/pricing/
const PLAN_DOLLARS = 5;
const WORKER_REQUESTS: Price = { included: 10e6, dollarsPerMillion: 0.3 };
const WORKER_CPU_MS: Price = { included: 30e6, dollarsPerMillion: 0.02 };
/** Cloudflare's average for a Worker: workers/platform/limits/#cpu-time */
const CPU_MS_PER_REQUEST = 2.2;

// durable-objects/platform/pricing/
const OBJECT_REQUESTS: Price = { included: 1e6, dollarsPerMillion: 0.15 };
const OBJECT_GB_SECONDS: Price = { included: 400_000, dollarsPerMillion: 12.5 };
const OBJECT_ROWS: Price = { included: 50e6, dollarsPerMillion: 1 };
const OBJECT_GB = 0.128;
const MESSAGES_PER_REQUEST = 20;

// d1/platform/pricing/
const D1_ROWS: Price = { included: 50e6, dollarsPerMillion: 1 };

/** Each million that is begun is paid for. */
function dollarsFor(amount: number, { included, dollarsPerMillion }: Price): number {
  return Math.ceil(Math.max(0, amount - included) / 1e6) * dollarsPerMillion;
}

export function monthlyDollars(usage: Usage): number {
  return (
    PLAN_DOLLARS +
    dollarsFor(usage.workerRequests, WORKER_REQUESTS) +
    dollarsFor(usage.workerRequests * CPU_MS_PER_REQUEST, WORKER_CPU_MS) +
    dollarsFor(usage.objectRequests + usage.socketMessages / MESSAGES_PER_REQUEST, OBJECT_REQUESTS) +
    dollarsFor(usage.objectSeconds * OBJECT_GB, OBJECT_GB_SECONDS) +
    dollarsFor(usage.objectRows, OBJECT_ROWS) +
    dollarsFor(usage.d1Rows, D1_ROWS)
  );
}
