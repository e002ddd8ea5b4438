import { type EntryType, familyOf, type Note } from "../../model/history.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";

const HOUR_MS = 3_600_000;
/** More jobs than this within an hour start all allowances afresh, which bounds the memory that they take. */
const MAX_FAMILIES = 2000;

interface TallyRule {
  readonly type: EntryType;
  readonly perHour: number;
  readonly counts: string;
}

/** What can happen to one job by the thousand. */
const TALLIES = {
  launched: { type: "job", perHour: 1000, counts: "launches came due" },
  blocked: { type: "job", perHour: 1000, counts: "evaluations could not place everything" },
  finished: { type: "job", perHour: 1000, counts: "runs ended without failing" },
  placed: { type: "allocation", perHour: 1000, counts: "allocations were placed" },
  stopped: { type: "allocation", perHour: 1000, counts: "allocations were stopped" },
  completed: { type: "allocation", perHour: 1000, counts: "allocations completed" },
  troubled: { type: "allocation", perHour: 1000, counts: "allocations failed, or were unhealthy or cut off" },
  restarted: { type: "restart", perHour: 1000, counts: "tasks were restarted" },
  failedRun: { type: "failure", perHour: 10_000, counts: "runs failed or timed out" },
  failedTask: { type: "failure", perHour: 10_000, counts: "tasks failed" },
} satisfies Record<string, TallyRule>;

export type Tally = keyof typeof TALLIES;

interface Family {
  readonly job: JobRef;
  readonly used: { [T in Tally]?: number };
  /** Since the last commit. */
  over: { [T in Tally]?: number };
}

/** Keeps one large job, with its children, from costing the region its speed and the others their history. */
export class Allowance {
  readonly #families = new Map<string, Family>();
  readonly #overdrawn = new Set<Family>();
  #last: { readonly key: string; readonly family: Family } | undefined;
  #untilMs = 0;

  /** False if the event has been counted, and is to have no entry of its own. */
  admits(job: JobRef, tally: Tally, nowMs: number): boolean {
    if (nowMs >= this.#untilMs || this.#families.size > MAX_FAMILIES) {
      this.#families.clear();
      this.#last = undefined;
      this.#untilMs = nowMs + HOUR_MS;
    }
    const family = this.#familyOf(job);
    const used = family.used[tally] ?? 0;
    if (used < TALLIES[tally].perHour) {
      family.used[tally] = used + 1;
      return true;
    }
    family.over[tally] = (family.over[tally] ?? 0) + 1;
    this.#overdrawn.add(family);
    return false;
  }

  /** One for each job and tally that has been counted since the last call. */
  takeCounts(): Note[] {
    const notes: Note[] = [];
    for (const family of this.#overdrawn) {
      for (const [tally, count] of Object.entries(family.over)) {
        const { type, perHour, counts } = TALLIES[tally as Tally];
        const reason = `only ${perHour} an hour are listed`;
        notes.push({ type, ...family.job, message: `${count} more ${counts}`, reason, count });
      }
      family.over = {};
    }
    this.#overdrawn.clear();
    return notes;
  }

  #familyOf(member: JobRef): Family {
    const key = jobKey(member);
    if (this.#last?.key === key) return this.#last.family;
    const job = { namespace: member.namespace, jobId: familyOf(member.jobId) };
    const family = this.#families.get(jobKey(job)) ?? { job, used: {}, over: {} };
    this.#families.set(jobKey(job), family);
    this.#last = { key, family };
    return family;
  }
}
