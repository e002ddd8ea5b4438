import { existsSync, rmSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { killAll } from "../support/processes.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { HeldAllocation, type HeldPhase, RESTART } from "./held-allocation.ts";

const dataDir = temporaryFolder();
afterAll(async () => {
  await killAll(dataDir);
  rmSync(dataDir, { recursive: true });
});

const BEFORE_TASKS: HeldPhase[] = ["waiting", "pulling", "setting up"];
const WITH_TASKS: HeldPhase[] = ["recovering", "running", "restarting"];
const ENDING: HeldPhase[] = ["stopping", "poststop", "tearing down", "finished", "uploading"];
const EVERY_PHASE = [...BEFORE_TASKS, ...WITH_TASKS, ...ENDING];

/** It ends well, and its `poststop` task runs once if its main task ever did. */
async function expectCleanEnd(held: HeldAllocation, phase: HeldPhase) {
  await held.untilFinished();
  expect(held.started).toEqual(BEFORE_TASKS.includes(phase) ? [] : ["main", "sweeper"]);
  expect(held.alive).toEqual(new Set());
  expect(held.alloc.report().status).toBe("complete");
  for (const { dir } of held.alloc.tasks.values()) expect(existsSync(dir.secrets)).toBe(false);
}

describe.concurrent("a stop", () => {
  test.each(EVERY_PHASE)("while %s ends the allocation, and a later order to run does not undo it", async (phase) => {
    const held = await HeldAllocation.in(dataDir, phase);
    held.order({ action: "stop" });
    held.order({ action: "run" });
    held.release();
    await expectCleanEnd(held, phase);
  });

  test.each(EVERY_PHASE)("of the agent's own while %s is given as the reason, unless it came second", async (phase) => {
    const held = await HeldAllocation.in(dataDir, phase);
    held.alloc.abandon("Cut off");
    held.release();
    await expectCleanEnd(held, phase);
    expect(held.alloc.report().description).toBe(ENDING.includes(phase) ? "All tasks have completed" : "Cut off");
  });
});

describe.concurrent("an update", () => {
  test.each([...BEFORE_TASKS, ...WITH_TASKS])("while %s takes effect, and restarts nothing", async (phase) => {
    const held = await HeldAllocation.in(dataDir, phase);
    held.order({ action: "run" }, { colour: "blue" });
    held.release();
    const started = phase === "restarting" ? ["main", "main"] : ["main"];
    await held.untilRunning(started.length);
    expect(held.started).toEqual(started);
    expect(held.alloc.tasks.get("main")?.env().NOMAD_META_colour).toBe("blue");
    await held.alloc.halt();
  });
});

describe.concurrent("a halt", () => {
  async function haltAndHandOver(phase: HeldPhase) {
    const held = await HeldAllocation.in(dataDir, phase);
    const halted = held.alloc.halt();
    held.release();
    await halted;
    expect(held.alive).toEqual(new Set());
    expect(held.started.filter((name) => name === "main").length).toBe(BEFORE_TASKS.includes(phase) ? 0 : 1);
    held.alloc.save();
    held.handOver();
    return held;
  }

  test.each([...BEFORE_TASKS, ...WITH_TASKS])("while %s leaves the next agent to start the task", async (phase) => {
    const held = await haltAndHandOver(phase);
    held.order({ action: "run" });
    const started = BEFORE_TASKS.includes(phase) ? ["main"] : ["main", "main"];
    await held.untilRunning(started.length);
    expect(held.started).toEqual(started);
    await held.alloc.halt();
  });

  test("that comes as soon as the agent has started ends the task of the agent before it", async () => {
    const held = await HeldAllocation.leftByDeadAgent(dataDir);
    held.handOver();
    await held.alloc.halt();
    expect(held.alive).toEqual(new Set());
  });

  test.each(ENDING)("while %s leaves the next agent to end the allocation", async (phase) => {
    await expectCleanEnd(await haltAndHandOver(phase), phase);
  });
});

describe.concurrent("a restart of all tasks", () => {
  test.each(BEFORE_TASKS)("while %s has nothing to do", async (phase) => {
    const held = await HeldAllocation.in(dataDir, phase);
    await held.alloc.restart(RESTART, true);
    held.order({ action: "run" });
    held.release();
    await held.untilRunning(1);
    expect(held.alloc.report().tasks.main?.restarts).toBe(0);
    await held.alloc.halt();
  });

  test("while restarting joins the one under way", async () => {
    const held = await HeldAllocation.in(dataDir, "restarting");
    const second = held.alloc.restart(RESTART, true);
    held.release();
    await second;
    await held.untilRunning(2);
    expect(held.alloc.report().tasks.main?.restarts).toBe(1);
    await held.alloc.halt();
  });

  test.each<HeldPhase>(["recovering", ...ENDING])("while %s is refused", async (phase) => {
    const held = await HeldAllocation.in(dataDir, phase);
    await expect(held.alloc.restart(RESTART, true)).rejects.toThrow("no task is running");
    held.order({ action: "stop" });
    held.release();
    await expectCleanEnd(held, phase);
  });
});

describe.concurrent("an upload", () => {
  test("starts again after a restore, which has lost its parts", async () => {
    const held = await HeldAllocation.in(dataDir, "uploading");
    held.order({ restoreId: "restored" });
    held.release();
    await until("it is uploaded", () => held.alloc.report().upload === "done");
    expect(held.uploads.map(({ aborted }) => aborted)).toEqual([true, false]);
  });

  test("ends when the region no longer wants it, and starts again when it does", async () => {
    const held = await HeldAllocation.in(dataDir, "uploading");
    held.order({ uploadDisk: false });
    await until("it is cancelled", () => held.uploads[0]?.aborted);
    held.release();
    expect(held.alloc.report().upload).toBeNull();
    held.order({ uploadDisk: true });
    await until("it is uploaded", () => held.alloc.report().upload === "done");
    expect(held.uploads).toHaveLength(2);
  });
});
