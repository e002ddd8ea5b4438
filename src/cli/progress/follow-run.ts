import { Option } from "commander";
import { restartReason } from "../../model/job/field-classes.ts";
import { outcomeDetails } from "../../model/outcome-in-words.ts";
import type { GroupSummaryReply, JobReply, JobSummary } from "../../model/replies/job.ts";
import type { OutcomeReply } from "../../model/replies/outcome.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { Api } from "../client/api.ts";
import { type ClientOptions, present } from "../client/client-command.ts";
import { jobAllocations } from "../client/lookup.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { jobCommand, shortId, statusText } from "../terminal/wording.ts";
import { placementFailuresInWords } from "../views/evaluations.ts";
import { failingEvaluation, MAX_ALLOCATIONS_FOLLOWED } from "./follow-deployment.ts";
import { Progress } from "./progress.ts";

/** A task's restart does not change its job, so a blocking query alone would not show it. */
export const LONGEST_WAIT = "10s";

export function waitOption(): Option {
  return new Option("--wait", "follow the work to its end; exit 0 only if it succeeds").conflicts("detach");
}

/** One run of a batch job, by the version that began it. */
export interface Run {
  readonly JobID: string;
  readonly JobModifyIndex: number;
}

type Finished = JobReply & { Outcome: OutcomeReply };

class RunFollower {
  readonly #api: Api;
  readonly #run: Run;
  readonly #progress: Progress;
  /** The latest version that is known to do the run's work. */
  #known: JobReply | undefined;
  #seenIndex = 0;
  /** Why it had no place at the last look. */
  #obstacles = "";

  constructor(api: Api, run: Run, options: ClientOptions) {
    this.#api = api;
    this.#run = run;
    this.#progress = new Progress(options, { outageMs: Infinity });
  }

  follow(): Promise<Finished> {
    return this.#progress.until(() => this.#look());
  }

  async #look(): Promise<Finished | undefined> {
    const { JobID, JobModifyIndex } = this.#run;
    const blocking = { index: this.#seenIndex, wait: LONGEST_WAIT };
    const summary = await this.#api.find(pathTo("/v1/job/:id/summary", JobID), blocking);
    const job = await this.#api.find(pathTo("/v1/job/:id", JobID));
    if (!summary || !job || job.CreateIndex > JobModifyIndex)
      throw new Failure(`Job "${JobID}" is gone, as after a purge, and how it ended is not known.`);
    const isFirstLook = this.#known === undefined;
    await this.#checkSameWork(job);
    const isLogged = await this.#logAllocations(job, isFirstLook);
    if (job.Outcome) return { ...job, Outcome: job.Outcome };
    await this.#showState(job, summary, isLogged);
    this.#seenIndex = summary.ModifyIndex;
    return undefined;
  }

  /** A stop, a scaling or an update in place is still the same work. */
  async #checkSameWork(job: JobReply): Promise<void> {
    const known = this.#known ?? (await this.#firstVersion(job));
    const groups = [...(known?.TaskGroups ?? []), ...job.TaskGroups];
    const isSame = known && groups.every(({ Name }) => restartReason(known, job, Name) === null);
    if (!isSame) {
      const replaced = `Job "${job.ID}" was replaced by version ${job.Version}, which does other work.`;
      throw new Failure(`${replaced}\nTo see how that does: ${jobCommand("status", job)}`);
    }
    this.#known = job;
  }

  async #firstVersion(job: JobReply): Promise<JobReply | undefined> {
    if (job.JobModifyIndex === this.#run.JobModifyIndex) return job;
    const { Versions } = await this.#api.get(pathTo("/v1/job/:id/versions", job.ID));
    return Versions.find(({ JobModifyIndex }) => JobModifyIndex === this.#run.JobModifyIndex);
  }

  /** False if they are too many. */
  async #logAllocations(job: JobReply, isFirstLook: boolean): Promise<boolean> {
    if (job.TaskGroups.reduce((sum, group) => sum + group.Count, 0) > MAX_ALLOCATIONS_FOLLOWED) return false;
    const allocations = await jobAllocations(this.#api, job);
    const isOfEarlierRun = ({ CreateIndex }: { CreateIndex: number }): boolean =>
      CreateIndex < this.#run.JobModifyIndex;
    if (isFirstLook) this.#progress.skip(allocations.filter(isOfEarlierRun));
    if (allocations.length > MAX_ALLOCATIONS_FOLLOWED) return false;
    this.#progress.allocations(allocations);
    return true;
  }

  async #showState(job: JobReply, { Summary }: JobSummary, isLogged: boolean): Promise<void> {
    const total = (state: keyof GroupSummaryReply): number =>
      Object.values(Summary).reduce((sum, group) => sum + group[state], 0);
    const failing = total("Queued") > 0 ? await failingEvaluation(this.#api, job.ID) : undefined;
    const obstacles = placementFailuresInWords(failing?.FailedTGAllocs);
    if (obstacles && obstacles !== this.#obstacles) this.#progress.log(obstacles);
    this.#obstacles = obstacles;

    const counts = (["Queued", "Starting", "Running", "Unknown"] as const)
      .filter((state) => total(state) > 0)
      .map((state) => `${total(state)} ${state.toLowerCase()}`);
    const state = `Job is ${job.Status}: ${job.StatusDescription || counts.join(", ") || "waiting to run"}`;
    if (isLogged && job.Status === "running") this.#progress.liveStatus(state);
    else this.#progress.status(state);
  }
}

async function printOutcome(api: Api, job: Finished, options: ClientOptions): Promise<void> {
  const { Kind } = job.Outcome;
  const details = outcomeDetails(job.Outcome);
  print(`Job "${job.ID}": `, statusText(Kind), details && ` (${details})`);
  if (Kind !== "failed" && Kind !== "timed-out") return;
  // The outcome is known, and a hint is not worth losing it for.
  const allocations = await jobAllocations(api, job).catch(() => []);
  const last = allocations.findLast(({ ClientStatus }) => ClientStatus === "failed");
  if (last && Kind === "failed") print(`For its output: drover alloc logs --stderr ${shortId(last.ID, options)}`);
  print(`To try again: ${jobCommand("retry", job)}`);
}

/** Follows a run until it has an outcome, for however long the server is away, and sets the exit code by that. */
export async function followRun(api: Api, run: Run, options: ClientOptions, reply: object): Promise<void> {
  const job = await new RunFollower(api, run, options).follow();
  if (!options.json) await printOutcome(api, job, options);
  present(options, { ...reply, JobID: job.ID, Outcome: job.Outcome }, () => {});
  process.exitCode = job.Outcome.Kind === "succeeded" ? 0 : 1;
}
