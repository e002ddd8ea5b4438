// Nothing starts before what it waits for. These checks keep their own history, and do not ask the region whether a job
// has been let through or how a collected one ended.
import type { JobRecord } from "../../../src/model/job-record.ts";
import type { Change } from "../../../src/model/records.ts";
import type { Run } from "../world/agent.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import { hasExited, nameOf, type Scene } from "./scene.ts";

const NOT_YET = "not yet";
const ACCEPTED = {
  success: ["succeeded"],
  failure: ["failed", "timed-out"],
  any: ["succeeded", "failed", "timed-out", "stopped", "skipped"],
};

function endingOf(job: JobRecord): string {
  if (!job.parameterized) return job.outcome?.kind ?? NOT_YET;
  const { pending, running, dead } = job.children;
  const lacksRows = job.fanOuts?.some(({ rows, total }) => rows < total);
  if (pending + running > 0 || (!job.stop && (lacksRows || dead === 0))) return NOT_YET;
  const bad = (["failed", "timed-out", "stopped", "skipped"] as const).find((kind) => job.childOutcomes?.[kind]);
  return bad ?? (lacksRows || dead === 0 ? "stopped" : "succeeded");
}

const versionOf = ({ jobId, versionId }: { jobId: string; versionId: number }) => `${jobId}@${versionId}`;

/** A lost commit or a restore takes back what it has seen, so its history says what may have happened. */
export class AfterAuditor {
  readonly #world: World;
  /** The versions of jobs whose conditions have held at some moment of their run. */
  readonly #cleared = new Set<string>();
  /** Those among them that took over work from before a restore, which a later version may have run. */
  readonly #declared = new Set<string>();
  /** By job, how it had ended whenever it was collected or purged. */
  readonly #departures = new Map<string, Set<string>>();
  /** The jobs of which a task has really finished, on a machine. */
  readonly #completed = new Set<string>();
  /** By job, the era in which it last left. A restore since then may have gone back to before it existed. */
  readonly #leftInEra = new Map<string, number>();
  readonly #era: () => number;

  constructor(world: World, era: () => number) {
    this.#world = world;
    this.#era = era;
  }

  completes({ job }: Run) {
    this.#completed.add(job.ParentID || job.ID);
  }

  check(decision: Decision, changes: readonly Change[], isDeclaring: boolean) {
    for (const change of changes) if (change.kind === "job") this.#noteJob(decision, change);
    for (const job of decision.records.all("job")) {
      const conditions = this.#conditionsOf(decision, job, () => true);
      if (conditions.every(({ mayHold }) => mayHold)) this.#cleared.add(versionOf(job));
    }
    for (const alloc of decision.placed) {
      const job = decision.job(alloc);
      const { After } = decision.pinned(alloc)?.job ?? {};
      if (!job || !After) continue;
      // It was placed before a restore, and judged then.
      if (isDeclaring) for (const set of [this.#cleared, this.#declared]) set.add(versionOf(job));
      this.#world.count("placements after other jobs");
      this.#demand(this.#cleared.has(versionOf(job)), () => `${nameOf(alloc)} starts before ${JSON.stringify(After)}`);
      // A later version may have gained its blocks when the run was under way.
      if (this.#declared.has(versionOf(job)) || job.version > 0) continue;
      const idle = After.find(({ Job, Outcome }) => Outcome === "success" && !this.#completed.has(Job));
      this.#demand(!idle, () => `${nameOf(alloc)} starts, and no task of ${idle?.Job} has ever finished`);
    }
  }

  /** Once all is quiet, no job waits or is skipped without cause. */
  checkAtRest(now: Scene, purged: ReadonlySet<string>) {
    const mayBeForgotten = (jobId: string) => purged.has(jobId) || this.#leftInEra.get(jobId) !== this.#era();
    for (const job of now.records.all("job")) {
      const isSkipped = job.outcome?.kind === "skipped";
      if (!job.awaits || (isSkipped && job.parentId)) continue;
      const conditions = this.#conditionsOf(now, job, mayBeForgotten);
      this.#world.count(isSkipped ? "jobs skipped" : "jobs left waiting");
      const named = job.awaits.code === "after" ? job.awaits.unmet.map((unmet) => unmet.job) : [];
      const waitsInVain = conditions.find(({ Job, mayWait }) => named.includes(Job) && !mayWait);
      this.#demand(!waitsInVain, () => `${job.jobId} says that it waits for ${waitsInVain?.Job}, which has ended`);
      const hasCause = isSkipped
        ? conditions.some(({ mayFail }) => mayFail)
        : conditions.some(({ mayWait }) => mayWait) && conditions.every((each) => each.mayHold || each.mayWait);
      this.#demand(hasCause, () => `${job.jobId} is ${job.status}, with conditions ${JSON.stringify(conditions)}`);
    }
  }

  #noteJob(decision: Decision, { record, previous, deleted }: Change & { kind: "job" }) {
    if (deleted) {
      this.#leftInEra.set(record.jobId, this.#era());
      const ending = endingOf(record);
      const endings = this.#departures.get(record.jobId) ?? new Set();
      this.#departures.set(record.jobId, endings.add(ending === NOT_YET ? "stopped" : ending));
    } else if (previous && this.#cleared.has(versionOf(previous))) {
      const isScaling = decision.records.get("version", String(record.versionId))?.scaled;
      if (previous.status !== "dead" || isScaling) this.#cleared.add(versionOf(record));
    }
    if (!deleted && previous?.outcome?.kind === "skipped" && !record.outcome) this.#world.count("skips taken back");
  }

  #conditionsOf(now: Scene, job: JobRecord, mayBeForgotten: (jobId: string) => boolean) {
    const { After = [] } = now.records.get("version", String(job.versionId))?.spec ?? {};
    return After.map(({ Job, Outcome }) => {
      const endings = this.#endingsOf(now, Job, mayBeForgotten(Job));
      const holds = (ending: string) => ACCEPTED[Outcome].includes(ending);
      const mayFail = endings.some((ending) => ending !== NOT_YET && !holds(ending));
      return { Job, Outcome, mayHold: endings.some(holds), mayWait: endings.includes(NOT_YET), mayFail };
    });
  }

  #endingsOf(now: Scene, jobId: string, mayBeForgotten: boolean) {
    if (now.allocations.some((alloc) => alloc.jobId === jobId && !hasExited(alloc) && !alloc.absence)) return [NOT_YET];
    const job = now.records.get("job", `default/${jobId}`);
    if (job) return [endingOf(job)];
    const departures = [...(this.#departures.get(jobId) ?? [])];
    return departures.length === 0 || mayBeForgotten ? [...departures, NOT_YET] : departures;
  }

  #demand(holds: unknown, describe: () => string) {
    this.#world.demand(holds, "after", describe);
  }
}
