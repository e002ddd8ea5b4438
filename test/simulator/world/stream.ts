import { admitJob } from "../../../src/model/job/admit.ts";
import { isMeantToRun } from "../checks/scene.ts";
import { SECOND_MS } from "./clock.ts";
import type { Operator } from "./operator.ts";
import { sketchNode } from "./sketches.ts";
import type { Storage } from "./store.ts";
import type { World } from "./world.ts";

const NODE_MB = 1000;
const SMALL_MB = 200;
/** So many small jobs are kept waiting, so that there is a taker for any room that comes free. */
const BACKLOG = 4;
const LONG_TASK_MS = 45 * SECOND_MS;
const SHORT_TASK_MS = 10 * SECOND_MS;
const OTHER_NAMESPACE = { name: "other", description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };

interface Work {
  readonly memoryMb: number;
  readonly count?: number;
  readonly type?: "batch" | "service";
  readonly priority?: number;
  readonly isParameterized?: boolean;
  readonly isGang?: boolean;
  readonly namespace?: string;
  /** Its tasks take this long at most, and a third of it at least. */
  readonly taskMs?: number;
  readonly declaresLimit?: boolean;
}

function buildWork(id: string, work: Work) {
  const { memoryMb, count = 1, type = "batch", priority = 50, taskMs = LONG_TASK_MS } = work;
  const limit = type === "batch" && work.declaresLimit && { MaxRunDuration: taskMs * 1e6 };
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "work" },
    Env: type === "batch" ? { RUNS_FOR_MS: `${Math.round(taskMs / 3)}-${taskMs}` } : {},
    Resources: { CPU: 100, MemoryMB: memoryMb },
  };
  const job = {
    ID: id,
    Type: type,
    Priority: priority,
    Datacenters: ["*"],
    Namespace: work.namespace ?? "default",
    AllAtOnce: work.isGang ?? false,
    ParameterizedJob: work.isParameterized ? {} : null,
    TaskGroups: [{ Name: "a", Count: count, Tasks: [task], ...limit }],
  };
  return admitJob(job).job;
}

/** More small batch jobs than a few nodes can run, without end, and now and then other work among them. */
export class Stream {
  readonly #world: World;
  readonly #operator: Operator;
  readonly #storage: Storage;
  /** The part of the jobs that declare a time limit, and so let others backfill. */
  readonly #limitedShare: number;
  readonly #isShared: boolean;

  constructor(world: World, operator: Operator, storage: Storage) {
    this.#world = world;
    this.#operator = operator;
    this.#storage = storage;
    this.#limitedShare = world.random.pick([0, 0.7, 1]);
    this.#isShared = world.random.chance(0.3);
  }

  open() {
    const { random } = this.#world;
    if (this.#isShared) void this.#operator.command("putNamespaces", { namespaces: [OTHER_NAMESPACE] });
    for (let number = random.between(2, 3); number > 0; number--) {
      const node = sketchNode(random, number);
      const [capacity, reserved] = [
        { ...node.capacity, memoryMb: NODE_MB },
        { ...node.reserved, memoryMb: 0 },
      ];
      this.#operator.join({ ...node, pool: "default", capacity, reserved });
    }
  }

  /** Adds small jobs until enough of them wait. */
  topUp() {
    const { random } = this.#world;
    const placed = new Set(this.#storage.records("allocation").map(({ jobId }) => jobId));
    const small = this.#storage.records("job").filter(({ jobId }) => jobId.startsWith("small"));
    const waiting = small.filter((job) => job.status === "pending" && !placed.has(job.jobId));
    const parent = small.find(({ parameterized }) => parameterized);
    if (!parent) return this.#submit("small", { memoryMb: SMALL_MB, isParameterized: true });

    const order = { namespace: parent.namespace, jobId: parent.jobId, payload: null, meta: {} };
    for (let count = waiting.length; count < BACKLOG; count++) {
      const taskMs = random.pick([LONG_TASK_MS, LONG_TASK_MS, SHORT_TASK_MS]);
      if (random.chance(0.6)) this.#submit("small", { memoryMb: SMALL_MB, taskMs });
      else void this.#operator.command("dispatchJob", { ...order, idempotencyToken: "", idPrefix: "" });
    }
  }

  /** It needs most of a node at once, or as a gang most of two. */
  submitLarge() {
    const { random } = this.#world;
    const alone = { memoryMb: random.pick([700, 900, NODE_MB]), count: random.pick([1, 1, 2, 4]) };
    const gang = {
      ...random.pick([
        { memoryMb: 900, count: 2 },
        { memoryMb: 450, count: 4 },
      ]),
      isGang: true,
    };
    this.#submit("large", { ...(random.chance(0.35) ? gang : alone), priority: random.pick([50, 50, 70]) });
  }

  /** Something that may pass the queue, or that must not hold it up. */
  interfere() {
    const { random } = this.#world;
    const deeds = [
      () => this.#submit("service", { memoryMb: random.pick([100, 400]), type: "service" }),
      () => this.#submit("urgent", { memoryMb: SMALL_MB, priority: 70 }),
      () => this.#submit("oversized", { memoryMb: 2 * NODE_MB }),
      () => this.#stopService(),
      () => this.#failTask(),
      () => this.#operator.command("collectGarbage", {}),
    ] as const;
    void random.pick<() => unknown>(deeds)();
  }

  #stopService() {
    const services = this.#storage.records("allocation").filter((alloc) => alloc.jobType === "service");
    const { namespace, jobId } = this.#world.random.pick(services.filter(isMeantToRun)) ?? {};
    if (!namespace || !jobId) return;
    void this.#operator.command("stopJob", { namespace, jobId, purge: false, skipShutdownDelay: false });
  }

  #failTask() {
    const { random } = this.#world;
    const agent = random.pick(this.#operator.agents);
    const run = random.pick(agent?.processes ?? []);
    if (run) agent?.exit(run, "failed");
  }

  /** The names are random, so that their order says nothing of the jobs'. */
  #submit(kind: string, work: Work) {
    const { random } = this.#world;
    const id = `${kind}-${random.id().slice(0, 8)}`;
    const namespace = this.#isShared && random.chance(0.5) ? OTHER_NAMESPACE.name : "default";
    const declaresLimit = random.chance(this.#limitedShare);
    void this.#operator.command("registerJob", { job: buildWork(id, { ...work, namespace, declaresLimit }) });
  }
}
