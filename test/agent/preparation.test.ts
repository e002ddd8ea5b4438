import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { AllocRunner } from "../../src/agent/runner/alloc-runner.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import type { Assignment } from "../../src/model/replies/agent.ts";
import { unmountBelow } from "../support/processes.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { bareNode } from "./bare-node.ts";
import { MS, shellTask } from "./sketches.ts";

const dataDir = temporaryFolder();
afterAll(() => {
  unmountBelow(dataDir);
  rmSync(dataDir, { recursive: true });
});

/** An allocation told to prepare, whose driver's first pulls fail. */
function preparing(failingPulls: number, delayMs = 5, task = {}) {
  const group = {
    Name: "main",
    RestartPolicy: { Attempts: 2, Delay: delayMs * MS },
    Tasks: [shellTask("main", "true", task)],
  };
  const { job } = admitJob({ ID: "app", Type: "batch", TaskGroups: [group] });
  const fields = { id: randomUUID(), group: "main", action: "prepare", ports: [], cores: {}, health: null, disk: null };
  const assignment = { ...fields, namespace: "default", jobId: "app" } as unknown as Assignment;
  const calls = { pulls: 0, starts: 0 };
  const configs = [];
  const driver = {
    paths: () => ({ alloc: "/alloc", local: "/local", secrets: "/secrets" }),
    prepare: async ({ config }) => {
      configs.push(config);
      if (++calls.pulls <= failingPulls) throw new Error(`no such image ${config.command}`);
    },
    start: () => new Promise(() => calls.starts++),
  };
  const client = { post: async () => ({ answers: [{ found: { items: [["password", "sesame"]] } }] }) };
  const node = bareNode(dataDir, driver, () => alloc, { client });
  const alloc: AllocRunner = new AllocRunner(node, { assignment, job });
  return { alloc, calls, configs, finished: alloc.run() };
}

test("an allocation whose image never comes fails, and is never prepared", async () => {
  const { alloc, calls, finished } = preparing(99);
  await finished;
  expect(calls.pulls).toBe(3);
  expect(alloc.report()).toMatchObject({ status: "failed", prepared: false });
  expect(JSON.stringify(alloc.report().tasks)).toContain("no such image");
});

test("a pull has the task's secrets, and its failure does not show them", async () => {
  const task = { Secrets: [{ Name: "a", Provider: "nomad", Path: "a" }], Config: { command: "${secret.a.password}" } };
  const { alloc, configs, finished } = preparing(99, 5, task);
  await finished;
  expect(configs[0]).toEqual({ command: "sesame" });
  expect(JSON.stringify(alloc.report().tasks)).toContain("no such image [secret]");
});

test("it is prepared once a pull succeeds", async () => {
  const { alloc, calls } = preparing(2);
  await until("it is prepared", () => alloc.report().prepared);
  expect(calls).toEqual({ pulls: 3, starts: 0 });
});

test("told to run, it stops waiting to pull again", async () => {
  const { alloc, calls } = preparing(99, 300_000);
  await until("a pull has failed", () => calls.pulls === 1);
  alloc.update({ job: alloc.job, assignment: { ...alloc.assignment, action: "run" } });
  await until("it starts", () => calls.starts === 1, 10_000);
  expect(calls.pulls).toBe(1);
});
