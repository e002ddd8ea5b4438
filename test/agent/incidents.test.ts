import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bareReport } from "../../src/agent/control/bare-report.ts";
import { allocDir } from "../../src/agent/files/alloc-dir.ts";
import { addIncident, failureOf } from "../../src/agent/runner/incidents.ts";
import { newAllocProgress, newTaskProgress } from "../../src/agent/runner/progress.ts";
import { taskEvent } from "../../src/agent/runner/task-events.ts";
import { TaskRecord } from "../../src/agent/runner/task-record.ts";
import { reportRequestSchema } from "../../src/model/protocol/report.ts";
import { temporaryFolder } from "../support/programs.ts";

const folder = temporaryFolder();
const dir = allocDir(folder, "one");
mkdirSync(dir.logs, { recursive: true });
afterAll(() => rmSync(folder, { recursive: true }));

const EXIT = taskEvent.terminated({ exitCode: 137, signal: 9, oomKilled: true });

function taskWith(logs: string[], progress = newTaskProgress(crypto.randomUUID())) {
  const { name } = progress;
  for (const [index, text] of logs.entries()) writeFileSync(join(dir.logs, `${name}.stderr.${index}`), text);
  return new TaskRecord({ dir, group: { Tasks: [{ Name: name }] } }, progress, new Map());
}

test("a failure has its cause, and the end of its stderr across a rotation", () => {
  expect(failureOf(taskWith(["old\n", "before\n", "after\n"]), EXIT, undefined, "no more")).toMatchObject({
    exitCode: 137,
    reason: 'Signal: 9, Exit Message: "OOM Killed"; no more',
    stderr: "before\nafter\n",
  });
  const unstarted = failureOf(taskWith(["of an earlier run"]), taskEvent.driverFailure("no such file"));
  expect([unstarted.reason, unstarted.stderr]).toEqual(["Driver Failure: no such file", undefined]);
});

test("a link in the log's place is not followed", () => {
  const task = taskWith([]);
  writeFileSync(join(folder, "outside"), "the agent's own");
  symlinkSync(join(folder, "outside"), join(dir.logs, `${task.name}.stderr.0`));
  expect(failureOf(task, EXIT)).toMatchObject({ exitCode: 137, stderr: undefined });
});

test("a secret is hidden even where the cut goes through it, and an agent that has forgotten it sends no stderr", () => {
  const secret = `BEGIN ${"0123456789".repeat(300)} END`;
  const progress = newTaskProgress("keeper");
  const task = taskWith([`bad key ${secret}\n`], progress);
  task.conceal([secret]);
  expect(failureOf(task, EXIT).stderr).toBe("bad key [secret]\n");
  expect(failureOf(taskWith([], progress), EXIT).stderr).toBeUndefined();
});

test.each(["界", "\u0001", "x"])("however often a task fails with a flood of %j, its report stays valid", (text) => {
  const [task, progress] = [taskWith([text.repeat(50_000)]), newAllocProgress()];
  for (let turn = 0; turn < 30; turn++) addIncident(progress, failureOf(task, EXIT));
  const report = { ...bareReport("alloc", 1, "running"), incidents: progress.incidents };
  expect(reportRequestSchema.safeParse({ reports: [report] }).error).toBeUndefined();
  expect(JSON.stringify(report).length).toBeLessThan(17_000);
  expect(progress.incidents.at(-1)).toMatchObject({ number: 30, stderr: expect.stringMatching(`^${text}{600,}$`) });
});
