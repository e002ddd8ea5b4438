import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { AllocRunner } from "../../src/agent/runner/alloc-runner.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import type { Assignment } from "../../src/model/replies/agent.ts";
import { killAll } from "../support/processes.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { bareNode } from "./bare-node.ts";
import { rawExec } from "./raw-exec.ts";
import { MS, shellTask } from "./sketches.ts";

const dataDir = temporaryFolder();
afterAll(async () => {
  await killAll(dataDir);
  rmSync(dataDir, { recursive: true });
});

/** Runs a group whose main task ends at once, as a node would. */
function runGroup(script: string, fields: object, limitPoststop?: true) {
  const sweeper = shellTask("sweeper", script, { Lifecycle: { Hook: "poststop" }, KillTimeout: 100 * MS, ...fields });
  const group = { Name: "main", Tasks: [shellTask("main", "true"), sweeper] };
  const { job } = admitJob({ ID: "app", Type: "batch", TaskGroups: [group] });
  const orders = {
    id: randomUUID(),
    namespace: "default",
    jobId: "app",
    group: "main",
    action: "run",
    ports: [],
    cores: {},
    health: null,
    disk: null,
  };
  const assignment = { ...orders, limitPoststop } as unknown as Assignment;
  const node = bareNode(dataDir, rawExec, () => alloc);
  const alloc: AllocRunner = new AllocRunner(node, { assignment, job });
  const finished = alloc.run();
  const state = () => alloc.report().tasks.sweeper;
  return { alloc, finished, state, messages: () => state().events.map(({ message }) => message) };
}

test.concurrent("a poststop task that hangs is left alone until the region limits it", async () => {
  const { alloc, finished, state, messages } = runGroup("trap '' INT TERM; exec sleep 600", {});
  await until("it has outlasted the limit", () => Date.now() - (state().startedAtMs ?? Infinity) > 11_000);
  expect(state().state).toBe("running");
  alloc.update({ job: alloc.job, assignment: { ...alloc.assignment, limitPoststop: true } });
  await finished;
  expect(messages().join()).toMatch(/Still not finished after 10s, and its job was purged.*Signal: 9/);
  expect(alloc.report().status).toBe("complete");
});

test.concurrent.each([
  [100, 10_000],
  [12_000, 12_000],
])("with a kill_timeout of %i ms it gets %i ms from its start", async (timeoutMs, allowedMs) => {
  const { finished, state } = runGroup("exec sleep 600", { KillTimeout: timeoutMs * MS }, true);
  await finished;
  expect(Number(state().finishedAtMs) - Number(state().startedAtMs)).toBeGreaterThan(allowedMs - 50);
});

test.concurrent("a limit lets a short one finish", async () => {
  const { finished, messages } = runGroup("sleep 1", {}, true);
  await finished;
  expect(messages().at(-1)).toBe("Exit Code: 0");
});

test.concurrent("a limit ends one that fails and restarts for ever", async () => {
  const RestartPolicy = { Attempts: 1, Delay: 100 * MS, Interval: 600_000 * MS, Mode: "delay" };
  const { finished, messages } = runGroup("exit 1", { RestartPolicy }, true);
  await finished;
  expect(messages().join()).toContain("Still not finished after 10s");
});
