import type { Operator } from "./operator.ts";
import * as sketches from "./sketches.ts";
import type { Theme, World } from "./world.ts";

/** What the operator leans towards while caps are in play. */
export const CAPS_THEME: Theme = {
  traits: ["memory", "canary", "secondGroup", "retries", "priority", "pool"],
  deeds: ["endTask", "endTask", "drain", "cutOff", "stopAllocation", "stopJob", "configure"],
};

const PARENT_TRAITS = ["count", "memory", "secondGroup", "retries", "priority", "disconnect", "build"] as const;
const MAX_CHILDREN = 30;
const NO_LIMITS = { cores: 0, cpu: 0, memory: 0, memoryMax: 0, secrets: 0 };

/** An operator who changes a quota and a parent's `max_running`, and dispatches more than they allow. */
export class Capping {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #parent: sketches.JobSketch;
  #children = 0;

  constructor(world: World, operator: Operator) {
    this.#world = world;
    this.#operator = operator;
    const type = world.random.pick(["batch", "batch", "batch", "sysbatch"] as const);
    this.#parent = { id: "work", type, launch: "dispatch", groups: [{ count: 1 }, { count: 1 }] };
  }

  open() {
    void this.#setQuota();
    void this.#submitParent();
  }

  act() {
    const { random } = this.#world;
    const deeds = [
      () => this.#dispatch(),
      () => this.#dispatch(),
      () => this.#endChild(),
      () => this.#endChild(),
      () => this.#submitParent(),
      () => this.#setQuota(),
    ] as const;
    void random.pick<() => unknown>(deeds)();
  }

  #submitParent() {
    const { random } = this.#world;
    this.#parent.maxRunning = random.pick([1, 2, 2, 3, undefined]);
    for (const trait of random.some(PARENT_TRAITS, 0.15)) sketches.editJob(random, this.#parent, trait);
    this.#world.trace(() => `sketch ${JSON.stringify(this.#parent)}`);
    return this.#operator.command("registerJob", { job: sketches.buildJob(this.#parent) });
  }

  #dispatch() {
    const order = { namespace: "default", jobId: "work", payload: null, meta: {}, idempotencyToken: "", idPrefix: "" };
    for (let count = this.#world.random.between(1, 4); count > 0 && this.#children < MAX_CHILDREN; count--) {
      this.#children++;
      void this.#operator.command("dispatchJob", order);
    }
  }

  #endChild() {
    const { random } = this.#world;
    const runs = this.#operator.agents.flatMap((agent) => agent.processes.map((run) => ({ agent, run })));
    const chosen = random.pick(runs.filter(({ run }) => run.job.ParentID === "work"));
    chosen?.agent.exit(chosen.run, random.chance(0.7) ? "complete" : "failed");
  }

  async #setQuota() {
    const { random } = this.#world;
    const limits = () => ({
      ...NO_LIMITS,
      memory: random.pick([0, 600, 1200, 2500]),
      cpu: random.pick([0, 0, 1500, 3000]),
      cores: random.pick([0, 0, -1, 2]),
    });
    const pools = random.some(["default", "blue"], 0.25).map((pool) => ({ pool, amounts: limits() }));
    const quota = { name: "q", description: "", amounts: limits(), pools, variablesMb: 0 };
    const namespace = { name: "default", description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };
    const namespaces = [{ ...namespace, quota: random.chance(0.85) ? quota.name : undefined }];
    if (await this.#operator.command("putQuota", { quota }))
      await this.#operator.command("putNamespaces", { namespaces });
  }
}
