import { randomUUID } from "node:crypto";
import type { Driver, TaskProcess } from "../../src/agent/drivers/driver.ts";
import { type AllocOwner, AllocRunner } from "../../src/agent/runner/alloc-runner.ts";
import type { Phase } from "../../src/agent/runner/phase.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import type { Assignment } from "../../src/model/replies/agent.ts";
import { until } from "../support/until.ts";
import { bareNode } from "./bare-node.ts";
import { rawExec } from "./raw-exec.ts";
import { shellTask } from "./sketches.ts";

export type HeldPhase = Exclude<Phase["name"], "halted">;
type Call = "prepare" | "setUpAlloc" | "recover" | "stop" | "start sweeper" | "tearDownAlloc" | "upload";

export const RESTART = { reason: "asked for", failure: false };

/** The call in which an allocation is kept from leaving each phase. It stays in the others by itself. */
const HELD_IN: Partial<Record<HeldPhase, Call>> = {
  pulling: "prepare",
  "setting up": "setUpAlloc",
  recovering: "recover",
  restarting: "stop",
  stopping: "stop",
  poststop: "start sweeper",
  "tearing down": "tearDownAlloc",
  uploading: "upload",
};

function jobWith(meta: Record<string, string>) {
  const Tasks = [
    shellTask("main", "exec sleep 600"),
    shellTask("sweeper", "true", { Lifecycle: { Hook: "poststop" } }),
  ];
  return admitJob({ ID: "app", Meta: meta, TaskGroups: [{ Name: "main", Tasks }] }).job;
}

/** A service with a `poststop` task, on `raw_exec`, that is held in one phase until `release` is called. */
export class HeldAllocation {
  /** The names of the tasks that have been started, by any agent. */
  readonly started: string[] = [];
  /** The names of those whose processes are not known to have exited. */
  readonly alive = new Set<string>();
  /** The signal of each upload that has begun. */
  readonly uploads: AbortSignal[] = [];
  alloc: AllocRunner;
  release = () => {};
  readonly #dataDir: string;
  readonly #heldCall: Call | undefined;
  readonly #released = new Promise<void>((resolve) => {
    this.release = resolve;
  });
  #isHeld = false;

  private constructor(dataDir: string, phase: HeldPhase, agentDies: boolean) {
    this.#dataDir = dataDir;
    this.#heldCall = HELD_IN[phase];
    const action = phase === "waiting" || phase === "pulling" ? "prepare" : "run";
    const fields = { id: randomUUID(), namespace: "default", jobId: "app", group: "main", action };
    const assignment = { ...fields, ports: [], cores: {}, health: null, disk: null } as unknown as Assignment;
    const driver = agentDies ? this.#dyingDriver() : this.#driver();
    this.alloc = new AllocRunner(this.#node(driver), { assignment, job: jobWith({}) });
    void this.alloc.run();
  }

  static async in(dataDir: string, phase: HeldPhase): Promise<HeldAllocation> {
    const held = new HeldAllocation(dataDir, phase, phase === "recovering");
    await held.#reach(phase);
    if (held.#heldCall !== undefined) await until(`it is ${phase}`, () => held.#isHeld);
    return held;
  }

  /** Its main task runs, and no agent watches it. */
  static async leftByDeadAgent(dataDir: string): Promise<HeldAllocation> {
    const held = new HeldAllocation(dataDir, "running", true);
    await until("its task has started", () => held.alive.size);
    return held;
  }

  order(fields: Partial<Assignment>, meta: Record<string, string> = {}): void {
    this.alloc.update({ job: jobWith(meta), assignment: { ...this.alloc.assignment, ...fields } });
  }

  /** Has another agent take over from what was saved. */
  handOver(): void {
    this.alloc = AllocRunner.load(this.#node(this.#driver()), this.alloc.id);
    void this.alloc.run();
  }

  untilRunning(starts: number): Promise<unknown> {
    const isRunning = () => this.alloc.tasks.get("main")?.steady;
    return until("its main task runs", () => this.started.length >= starts && isRunning());
  }

  untilFinished(): Promise<unknown> {
    return until("it has finished", () => this.alloc.finishedAtMs);
  }

  async #reach(phase: HeldPhase): Promise<unknown> {
    if (phase === "pulling" || phase === "setting up") return;
    if (phase === "waiting") return until("it is prepared", () => this.alloc.report().prepared);
    if (phase === "recovering") return until("its task has started", () => this.alive.size).then(() => this.handOver());
    await this.untilRunning(1);
    if (phase === "running") return;
    if (phase === "restarting") return void this.alloc.restart(RESTART, true);
    this.order({ action: "stop", uploadDisk: phase === "uploading" });
    if (phase === "finished") await this.untilFinished();
  }

  async #pass(call: string): Promise<void> {
    if (call !== this.#heldCall) return;
    this.#isHeld = true;
    await this.#released;
  }

  #node(driver: Driver): AllocOwner {
    const post = async (_path: string, _body: unknown, { signal }: { signal: AbortSignal }) => {
      if (!this.uploads.includes(signal)) this.uploads.push(signal);
      await this.#pass("upload");
      signal.throwIfAborted();
      return { uploadId: "1" };
    };
    return bareNode(this.#dataDir, driver, () => this.alloc, { client: { post, request: async () => ["{}"] } });
  }

  #watched(name: string, process: TaskProcess): TaskProcess {
    this.alive.add(name);
    void process.wait().then(() => this.alive.delete(name));
    const stop = process.stop.bind(process);
    return Object.assign(process, {
      stop: (signal: string, timeoutMs: number) => this.#pass("stop").then(() => stop(signal, timeoutMs)),
    });
  }

  #driver(): Driver {
    return {
      ...rawExec,
      prepare: () => this.#pass("prepare"),
      setUpAlloc: () => this.#pass("setUpAlloc").then(() => null),
      tearDownAlloc: () => this.#pass("tearDownAlloc"),
      recover: (spec, handle) => this.#pass("recover").then(() => rawExec.recover(spec, handle)),
      start: async (spec, save, signal) => {
        await this.#pass(`start ${spec.task.Name}`);
        signal.throwIfAborted();
        const process = await rawExec.start(spec, save, signal);
        this.started.push(spec.task.Name);
        return this.#watched(spec.task.Name, process);
      },
    };
  }

  /** That of an agent that dies as soon as it has started a task. */
  #dyingDriver(): Driver {
    const driver = this.#driver();
    return { ...driver, start: (...args) => driver.start(...args).then(() => new Promise(() => {})) };
  }
}
