import type { Job } from "../../../src/model/job/job.ts";
import { Refusal } from "../../../src/model/refusal.ts";
import type { RegionCore } from "../../../src/region/core/core.ts";
import { EVERY_JOB, sketchDrain } from "./operator.ts";
import { Random } from "./random.ts";
import type { World } from "./world.ts";

/** Each gives an answer again, or throws its refusal. */
export type Answers = (() => unknown)[];

/** What becomes of a run's previews, other than being answered. */
export type Questioning =
  /** Many more are thrown in, and the answers to the run's own are kept. */
  | { readonly record: Answers }
  /** None reaches the region. The run's own get the answers that were kept. */
  | { readonly replay: Answers };

/** Stands between a region and all questions. It draws nothing from the run's own source of chance. */
export class Questioner {
  readonly #world: World;
  readonly #questioning: Questioning | undefined;
  readonly #random: Random;
  readonly #asks = new WeakMap<RegionCore, RegionCore["ask"]>();
  #isAsking = false;

  constructor(world: World, seed: number, questioning: Questioning | undefined) {
    this.#world = world;
    this.#questioning = questioning;
    this.#random = new Random(~seed);
  }

  /** Real ids are random, so it is no fault of a preview that it uses some up. */
  newId() {
    return (this.#isAsking ? this.#random : this.#world.random).id();
  }

  intercept(core: RegionCore) {
    const questioning = this.#questioning;
    const original = core.ask.bind(core);
    const ask: RegionCore["ask"] = (...question) => {
      this.#isAsking = true;
      try {
        return original(...question);
      } finally {
        this.#isAsking = false;
      }
    };
    this.#asks.set(core, ask);
    if (!questioning) core.ask = ask;
    else if ("replay" in questioning) core.ask = () => questioning.replay.shift()?.() as never;
    else core.ask = (...question) => recorded(questioning.record, () => ask(...question));
  }

  /** Called between any two steps, and so also while evaluations wait and commits are in flight. */
  maybeAsk(core: RegionCore | undefined) {
    const ask = core && this.#asks.get(core);
    if (!ask || !this.#questioning || "replay" in this.#questioning) return;
    const { nowMs } = this.#world.clock;
    const random = this.#random;
    if (!random.chance(core.state.pendingCount > 0 ? 0.3 : 0.03)) return;

    const job = random.pick([...core.state.all("job")].filter(({ status }) => status !== "dead"));
    const nodeIds = random.some([...core.state.all("node")], 0.4).map(({ id }) => id);
    const questions: [string, () => unknown][] = [
      ["drain", () => ask("previewDrain", { nodeIds, spec: sketchDrain(random) }, nowMs)],
      ["rebalance", () => ask("previewRebalance", EVERY_JOB, nowMs)],
      ["audit", () => ask("audit", EVERY_JOB, nowMs)],
    ];
    if (job) {
      const { spec } = core.state.version(job.versionId);
      questions.push(["plan", () => ask("planJob", { job: this.#varied(spec) }, nowMs)]);
      questions.push(["explanation", () => ask("explainJob", job, nowMs)]);
    }
    const [name, question] = random.pick(questions) as (typeof questions)[number];
    try {
      question();
      this.#world.count(`previews thrown in: ${name}`);
    } catch (error) {
      this.#world.demand(error instanceof Refusal, "no fault", () => String((error as Error).stack));
    }
  }

  #varied(job: Job): Job {
    const random = this.#random;
    const recounted = job.TaskGroups.map((group) => ({ ...group, Count: random.between(0, 1) }));
    const changes = [
      {},
      { Meta: { plan: "only" } },
      { Priority: 90 },
      { TaskGroups: recounted },
      { Stop: true },
    ] as const;
    return { ...job, ...random.pick<Partial<Job>>(changes) };
  }
}

function recorded<T>(answers: Answers, ask: () => T) {
  try {
    const answer = ask();
    answers.push(() => answer);
    return answer;
  } catch (error) {
    answers.push(() => {
      throw error;
    });
    throw error;
  }
}
