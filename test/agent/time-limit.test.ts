import { randomUUID } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { recordedExitCode } from "../../src/agent/drivers/process/supervised-process.ts";
import { readState, writeState } from "../../src/agent/files/state-file.ts";
import { AllocRunner } from "../../src/agent/runner/alloc-runner.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import { killAll } from "../support/processes.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { bareNode } from "./bare-node.ts";
import { rawExec } from "./raw-exec.ts";
import { MS, shellTask } from "./sketches.ts";

const HOUR_MS = 3_600_000;
const TIMED_OUT = { status: "complete", timedOut: true, description: "allocation exceeded max_run_duration" };
const FOR_EVER = "exec sleep 600";

const dataDir = temporaryFolder();
afterAll(async () => {
  await killAll(dataDir);
  rmSync(dataDir, { recursive: true });
});

/** One allocation with a `poststop` task, on a node that never hears from its region unless the test says so. */
class Limited {
  alloc: AllocRunner;
  readonly #tasks;

  constructor({ main = FOR_EVER, sweeper = "true", limitMs = HOUR_MS, ageMs = 0, agentDies = false, action = "run" }) {
    this.#tasks = [shellTask("main", main)];
    if (sweeper) this.#tasks.push(shellTask("sweeper", sweeper, { Lifecycle: { Hook: "poststop" } }));
    const ids = { id: randomUUID(), namespace: "default", jobId: "app", group: "main" };
    // The region's clock is decades behind.
    const assignment = { ...ids, action, ports: [], cores: {}, health: null, disk: null, createdAtMs: 1, ageMs };
    const start = (...args) => rawExec.start(...args).then(() => new Promise(() => {}));
    const node = this.#node(agentDies ? { ...rawExec, start } : rawExec);
    this.alloc = new AllocRunner(node, { assignment, job: this.#job(limitMs) });
    void this.alloc.run();
  }

  #job(limitMs) {
    const group = { Name: "main", Tasks: this.#tasks, MaxRunDuration: limitMs && limitMs * MS };
    return admitJob({ ID: "app", Type: "batch", TaskGroups: [group] }).job;
  }

  #node(driver) {
    return bareNode(dataDir, driver, () => this.alloc);
  }

  update(limitMs, ageMs) {
    this.alloc.update({ job: this.#job(limitMs), assignment: { ...this.alloc.assignment, ageMs } });
  }

  /** The next agent starts as if the allocation had been made this much earlier. */
  handOver(earlierMs, changes = {}) {
    const path = join(this.alloc.dir.state, "progress.json");
    const saved = readState(path);
    const created = {
      uptimeMs: saved.created.uptimeMs - earlierMs,
      timeOfDayMs: saved.created.timeOfDayMs - earlierMs,
    };
    writeState(path, { ...saved, created, ...changes });
    this.alloc = AllocRunner.load(this.#node(rawExec), this.alloc.id);
    void this.alloc.run();
  }

  task(name) {
    return this.alloc.report().tasks[name];
  }

  untilRunning(name = "main") {
    return until(`${name} runs`, () => this.task(name).state === "running");
  }

  untilWritten(name) {
    return until(`${name} is written`, () => existsSync(join(this.alloc.tasks.get("main").dir.local, name)));
  }

  untilExited() {
    return until(
      "main has exited",
      () => recordedExitCode(join(this.alloc.tasks.get("main").dir.state, "run")) !== null,
    );
  }

  async end() {
    await until("it has finished", () => this.alloc.finishedAtMs);
    return this.alloc.report();
  }
}

describe.concurrent("max_run_duration", () => {
  test("ends the tasks when the time is up, and starts no poststop task", async () => {
    const limited = new Limited({});
    await limited.untilRunning();
    limited.update(HOUR_MS, HOUR_MS - 200);
    expect(await limited.end()).toMatchObject(TIMED_OUT);
    expect(limited.task("main").events.map(({ message }) => message)).toContain(TIMED_OUT.description);
    expect(limited.task("sweeper")).toMatchObject({ state: "dead", startedAtMs: null });
  });

  test("leaves work alone that ends in time, whatever the region's clock says", async () => {
    const report = await new Limited({ main: "true" }).end();
    expect(report).toMatchObject({ status: "complete", description: "All tasks have completed" });
    expect(report.timedOut).toBeUndefined();
  });

  test.each(["run", "prepare"])("counts from creation, so one told to %s too late starts nothing", async (action) => {
    const limited = new Limited({ ageMs: HOUR_MS, action });
    expect(await limited.end()).toMatchObject(TIMED_OUT);
    expect(limited.task("main").startedAtMs).toBeNull();
  });

  test("is no success for a task that exits with 0 when it is told to stop", async () => {
    const limited = new Limited({ main: "trap 'exit 0' INT; touch local/up; while true; do sleep 0.1; done" });
    await limited.untilWritten("up");
    limited.update(1, 1);
    expect(await limited.end()).toMatchObject(TIMED_OUT);
  });

  test("can be set on what runs already, and ends a poststop task too", async () => {
    const limited = new Limited({ main: "true", sweeper: FOR_EVER, limitMs: null, ageMs: undefined });
    await limited.untilRunning("sweeper");
    limited.update(HOUR_MS, HOUR_MS);
    expect(await limited.end()).toMatchObject(TIMED_OUT);
  });

  test("can be taken away", async () => {
    const limited = new Limited({ main: "sleep 1", limitMs: 500 });
    limited.update(null, undefined);
    expect((await limited.end()).timedOut).toBeUndefined();
  });
});

describe.concurrent("max_run_duration, for the next agent,", () => {
  test.each([
    ["in the same boot", {}],
    ["whose uptime means nothing", { bootId: "another" }],
  ])("%s, ends what has run too long", async (_, changes) => {
    const limited = new Limited({ main: `touch local/up; ${FOR_EVER}`, agentDies: true });
    await limited.untilWritten("up");
    limited.handOver(HOUR_MS, changes);
    expect(await limited.end()).toMatchObject(TIMED_OUT);
    expect(limited.task("main").events.at(-1).type).toBe("Killed");
  });

  test("counts a task that ended too late while nobody watched as timed out", async () => {
    const limited = new Limited({ main: "true", sweeper: null, agentDies: true });
    await limited.untilExited();
    limited.handOver(2 * HOUR_MS);
    expect(await limited.end()).toMatchObject(TIMED_OUT);
  });

  test("keeps the success of a task that ended in time, however late the agent is back", async () => {
    const createdAtMs = Date.now();
    const limited = new Limited({ main: "true", sweeper: null, agentDies: true });
    await limited.untilExited();
    const deadlineMs = Date.now() + 200;
    await until("the deadline has passed", () => Date.now() > deadlineMs + 200);
    limited.handOver(HOUR_MS - (deadlineMs - createdAtMs));
    expect(await limited.end()).toMatchObject({ status: "complete", description: "All tasks have completed" });
  });
});
