import { admitJob } from "../../../src/model/job/admit.ts";
import type { Operator } from "./operator.ts";
import type { Storage } from "./store.ts";
import type { Theme, World } from "./world.ts";

const STEPS = ["p1", "p2", "p3", "p4", "p5"] as const;
const OUTCOMES = ["success", "success", "success", "failure", "any"] as const;
const ROWS = 4;

/** The operator's other deeds fall on the pipeline's jobs too. */
export const PIPELINE_THEME: Theme = {
  traits: ["retries"],
  deeds: ["collect", "stopJob", "endTask", "revertJob", "scaleJob", "powerOff", "save", "restore"],
};

/** Short batch jobs that come after one another. They are submitted in any order, changed, retried and fanned out. */
export class Pipeline {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #storage: Storage;
  readonly #kinds: Map<string, "batch" | "sysbatch" | "parent">;
  #rowsSent = 0;

  constructor(world: World, operator: Operator, storage: Storage) {
    this.#world = world;
    this.#operator = operator;
    this.#storage = storage;
    this.#kinds = new Map(STEPS.map((id) => [id, world.random.pick(["batch", "batch", "sysbatch", "parent"])]));
  }

  open() {
    for (const id of this.#world.random.some(STEPS, 0.8)) this.#submit(id);
  }

  act() {
    const deeds = [() => this.#submit(), () => this.#submit(), () => this.#retry(), () => this.#fanOut()] as const;
    this.#world.random.pick<() => void>(deeds)();
  }

  /** It mostly comes after steps with lower numbers, and now and then tries to close a cycle. */
  #submit(id = this.#world.random.pick<string>(STEPS)) {
    const { random } = this.#world;
    const kind = this.#kinds.get(id);
    const earlier = STEPS.filter((other) => other !== id && random.chance(other < id ? 0.4 : 0.03));
    const Env = { BUILD: random.id(), ...(random.chance(0.2) ? { TEMPER: "crashes" } : { RUNS_FOR_MS: "500-8000" }) };
    const task = { Name: "main", Driver: "raw_exec", Config: { command: "step" }, Env, Resources: { MemoryMB: 50 } };
    const retries = { Count: random.between(1, 2), ReschedulePolicy: { Attempts: random.between(0, 1) } };
    const { job } = admitJob({
      ID: id,
      Type: kind === "sysbatch" ? kind : "batch",
      NodePool: "all",
      After: earlier.map((Job) => ({ Job, Outcome: random.pick(OUTCOMES) })),
      ParameterizedJob: kind === "parent" ? {} : null,
      TaskGroups: [{ Name: "a", Tasks: [task], ...(kind !== "sysbatch" && retries) }],
    });
    this.#world.trace(() => `step ${id} is a ${kind} after ${JSON.stringify(job.After)}`);
    void this.#operator.command("registerJob", { job });
  }

  #retry() {
    const { random } = this.#world;
    const ended = this.#storage.records("job").filter(({ jobId, outcome }) => jobId.startsWith("p") && outcome);
    for (const { namespace, jobId, versionId, outcome } of random.some(ended, 0.3)) {
      const whole = outcome?.kind === "succeeded" || random.chance(0.3);
      void this.#operator.command("retryJobs", { runs: [{ namespace, jobId, versionId }], whole });
    }
  }

  /** Half of a list's rows, so that the other half comes later or never. */
  #fanOut() {
    const jobId = this.#world.random.pick(STEPS.filter((id) => this.#kinds.get(id) === "parent"));
    if (!jobId) return;
    this.#rowsSent = (this.#rowsSent % ROWS) + ROWS / 2;
    const rows = Array.from({ length: ROWS / 2 }, () => ({ payload: null, meta: {}, idempotencyToken: "" }));
    const fanOut = { id: "list", rows: this.#rowsSent, total: ROWS, digest: "" };
    void this.#operator.command("dispatchMany", { namespace: "default", jobId, idPrefix: "", rows, fanOut });
  }
}
