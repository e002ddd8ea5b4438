import { type EntryType, familyOf, type Note } from "../../model/history.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { HOUR_MS, MINUTE_MS } from "../../model/units.ts";

/** Of each tally in an hour, however busy the other jobs are. */
const ALWAYS_LISTED = 5;
/** More jobs than this within an hour renew the allowances early, which bounds the memory that they take. */
const MAX_FAMILIES = 2000;
/** After this many commits in an hour have told a job's counts, one a minute does. */
const PROMPT_COUNTS = 50;

interface TallyRule {
  readonly type: EntryType;
  /** How many get entries: of one job's in an hour, and of all jobs' in a minute. */
  readonly most: number;
  /** How many of those a job gets back in an hour, if not all. A crash loop would otherwise fill the history in a night. */
  readonly renewed?: number;
  readonly counts: string;
}

/** What can happen to one job by the thousand. */
const TALLIES = {
  launched: { type: "job", most: 1000, counts: "launches came due" },
  blocked: { type: "job", most: 1000, counts: "evaluations could not place everything" },
  finished: { type: "job", most: 1000, counts: "runs ended without failing" },
  placed: { type: "allocation", most: 1000, counts: "allocations were placed" },
  stopped: { type: "allocation", most: 1000, counts: "allocations were stopped" },
  completed: { type: "allocation", most: 1000, counts: "allocations completed" },
  troubled: { type: "allocation", most: 1000, counts: "allocations failed, or were unhealthy or cut off" },
  restarted: { type: "restart", most: 1000, counts: "tasks were restarted" },
  failedRun: { type: "failure", most: 10_000, renewed: 60, counts: "runs failed or timed out" },
  failedTask: { type: "failure", most: 10_000, renewed: 60, counts: "tasks failed" },
} satisfies Record<string, TallyRule>;

export type Tally = keyof typeof TALLIES;

type Counts = { [T in Tally]?: number };

interface Family {
  readonly job: JobRef;
  used: Counts;
  /** Not told yet. */
  over: Counts;
  timesTold: number;
  toldAtMs: number;
}

/** Keeps large jobs, with their children, from costing the region its speed and the others their history. */
export class Allowance {
  readonly #families = new Map<string, Family>();
  readonly #overdrawn = new Set<Family>();
  #last: { readonly key: string; readonly family: Family } | undefined;
  #untilMs = 0;
  #minute: { readonly untilMs: number; readonly used: Counts } = { untilMs: 0, used: {} };

  /** False if the event has been counted, and is to have no entry of its own. */
  admits(job: JobRef, tally: Tally, nowMs: number): boolean {
    if (nowMs >= this.#untilMs || this.#families.size > MAX_FAMILIES) this.#renew(nowMs);
    const family = this.#familyOf(job);
    if (nowMs >= this.#minute.untilMs) this.#minute = { untilMs: nowMs + MINUTE_MS, used: {} };
    const used = family.used[tally] ?? 0;
    const usedByAll = this.#minute.used[tally] ?? 0;
    if (used < ALWAYS_LISTED || Math.max(used, usedByAll) < TALLIES[tally].most) {
      family.used[tally] = used + 1;
      this.#minute.used[tally] = usedByAll + 1;
      return true;
    }
    family.over[tally] = (family.over[tally] ?? 0) + 1;
    this.#overdrawn.add(family);
    return false;
  }

  /** One for each job and tally that has been counted, and is due to be told. */
  takeCounts(nowMs: number): Note[] {
    const notes: Note[] = [];
    for (const family of this.#overdrawn) {
      if (family.timesTold >= PROMPT_COUNTS && nowMs < family.toldAtMs + MINUTE_MS) continue;
      for (const [tally, count] of Object.entries(family.over)) {
        const { type, counts } = TALLIES[tally as Tally];
        notes.push({ type, ...family.job, message: `${count} more ${counts}`, reason: "too many to list", count });
      }
      Object.assign(family, { over: {}, timesTold: family.timesTold + 1, toldAtMs: nowMs });
      this.#overdrawn.delete(family);
    }
    return notes;
  }

  #renew(nowMs: number): void {
    const hours = Math.max(0, 1 + Math.floor((nowMs - this.#untilMs) / HOUR_MS));
    for (const [key, family] of this.#families) {
      const stillUsed = Object.entries(family.used).flatMap(([tally, used]) => {
        const { renewed }: TallyRule = TALLIES[tally as Tally];
        return renewed && used > renewed * Math.max(1, hours) ? [[tally, used - renewed * hours]] : [];
      });
      Object.assign(family, { used: Object.fromEntries(stillUsed), timesTold: 0 });
      if (stillUsed.length === 0) this.#families.delete(key);
    }
    if (this.#families.size > MAX_FAMILIES / 2) this.#families.clear();
    this.#last = undefined;
    if (hours > 0) this.#untilMs = nowMs + HOUR_MS;
  }

  #familyOf(member: JobRef): Family {
    const key = jobKey(member);
    if (this.#last?.key === key) return this.#last.family;
    const job = { namespace: member.namespace, jobId: familyOf(member.jobId) };
    const family = this.#families.get(jobKey(job)) ?? { job, used: {}, over: {}, timesTold: 0, toldAtMs: 0 };
    this.#families.set(jobKey(job), family);
    this.#last = { key, family };
    return family;
  }
}
