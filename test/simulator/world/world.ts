import type { JobType } from "../../../src/model/job/job.ts";
import { Clock, START_MS } from "./clock.ts";
import { Random } from "./random.ts";

export type Promised =
  | `rule ${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12 | 13}`
  | "capacity"
  | "durability"
  | "index"
  | "reload"
  | "disks"
  | "volumes"
  | "convergence"
  | "preview"
  | "harmless previews"
  | "starvation"
  | "queue order"
  | "gangs"
  | "outcomes"
  | "caps"
  | "needless wait"
  | "runs once"
  | "shelves"
  | "after"
  | "autoscaling"
  | "no fault";

export interface Violation {
  readonly promise: Promised;
  readonly message: string;
}

export type Tracer = (line: string) => void;

/** A few nodes and any job; hundreds of nodes; more batch jobs than a few nodes can run; caps; a tail; `after`; GPUs. */
export const SCENARIOS = [
  "ordinary",
  "large",
  "queue",
  "caps",
  "fan-out",
  "pipeline",
  "devices",
  "volumes",
  "scaling",
] as const;
export type Scenario = (typeof SCENARIOS)[number];

/** Traits of jobs and deeds of the operator that are of interest together. */
export interface Theme {
  readonly traits: readonly string[];
  readonly deeds: readonly string[];
  readonly types?: readonly [JobType, ...JobType[]];
}

/** What every part of one simulation shares. */
export class World {
  readonly clock = new Clock();
  readonly random: Random;
  readonly scenario: Scenario;
  readonly violations: Violation[] = [];
  /** How often each thing has happened, to show what a run has covered. */
  readonly counts = new Map<string, number>();
  /** While it is, requests, commits and tasks go wrong. */
  stormy = true;
  readonly #tracer: Tracer | undefined;

  constructor(seed: number, scenario: Scenario, tracer?: Tracer) {
    this.scenario = scenario;
    this.random = new Random(seed);
    this.#tracer = tracer;
  }

  get isLarge() {
    return this.scenario === "large";
  }

  count(what: string) {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
  }

  /** Whether a fault of this kind strikes now. */
  strikes(fault: string, probability: number) {
    if (!this.stormy || !this.random.chance(probability)) return false;
    this.count(`fault: ${fault}`);
    this.trace(() => `fault: ${fault}`);
    return true;
  }

  /** It does not throw, as the region would catch that. The run ends after the step. */
  demand(holds: unknown, promise: Promised, describe: () => string) {
    if (!holds) this.violations.push({ promise, message: describe() });
  }

  trace(describe: () => string) {
    const line = this.#tracer && describe();
    if (line) this.#tracer?.(`${((this.clock.nowMs - START_MS) / 1000).toFixed(3)} ${line}`);
  }
}
