import {
  type Counts,
  type D1Fault,
  DOCUMENTED,
  type ObjectFault,
  TOO_MANY_QUERIES,
  TOO_MANY_SUBREQUESTS,
} from "../cloudflare.ts";

export function noCounts(): Counts {
  return { queries: 0, workerQueries: 0, injectedFaults: 0, largestResultBytes: 0, locations: {} };
}

/** Locally the Worker and its objects share one isolate, and so this. */
export const platform = {
  settings: { ...DOCUMENTED },
  faults: [] as (D1Fault | ObjectFault)[],
  counts: noCounts(),
};

/** The fault, if any, that strikes a query or a call. */
export function strike(target: "d1" | "object", subjects: string[]) {
  for (const fault of platform.faults) {
    if (!(target in fault) || fault.times === 0) continue;
    if (!subjects.some((subject) => new RegExp(fault.matching ?? "", "is").test(subject))) continue;
    if (fault.after) {
      fault.after--;
      continue;
    }
    if (fault.times !== undefined) fault.times--;
    platform.counts.injectedFaults++;
    return fault;
  }
  return undefined;
}

/** What one request to the Worker, or one event of an object, has used. */
export class Invocation {
  readonly #isWorker: boolean;
  #queries = 0;
  #subrequests = 0;

  constructor(of: "worker" | "object") {
    this.#isWorker = of === "worker";
  }

  renew() {
    this.#queries = 0;
    this.#subrequests = 0;
  }

  countQuery() {
    platform.counts.queries++;
    if (this.#isWorker) platform.counts.workerQueries++;
    if (++this.#queries > platform.settings.queriesPerInvocation) throw new Error(TOO_MANY_QUERIES);
    this.countSubrequest();
  }

  countSubrequest() {
    if (++this.#subrequests > platform.settings.subrequestsPerInvocation) throw new Error(TOO_MANY_SUBREQUESTS);
  }
}
