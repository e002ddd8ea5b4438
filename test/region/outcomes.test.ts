import { describe, expect, test } from "vitest";
import { dispatch, exit, NO_RETRY, PARAMETERIZED, stop, storedJob, taskThatEnded } from "./batch-work.ts";
import { jobSpec, SECOND, World } from "./world.ts";

function running(options = {}, nodes = ["a"]) {
  const world = new World(nodes.map((name) => ({ name })));
  world.run({ type: "batch", group: NO_RETRY, ...options });
  return world;
}

const exitCode = (code, count = 1) => ({ group: "main", task: "main", code, count });

describe("a batch job's outcome", () => {
  test("is absent until every allocation has ended, and counts exit codes", () => {
    const world = running({ count: 3 });
    const [first, second, third] = world.active();
    exit(world, first, 0);
    exit(world, second, 3);
    expect(world.job().outcome).toBeUndefined();
    exit(world, third, 0);
    expect(world.job().status).toBe("dead");
    expect(world.job().outcome).toEqual({ kind: "failed", exitCodes: [exitCode(3), exitCode(0, 2)] });
  });

  test("is a success if a failure was rescheduled and then succeeded", () => {
    const ReschedulePolicy = { Attempts: 1, Interval: 3600 * SECOND, Delay: 5 * SECOND, Unlimited: false };
    const world = running({ group: { ReschedulePolicy } });
    exit(world, world.active()[0], 1);
    expect(world.job().outcome).toBeUndefined();
    world.pass(6000);
    exit(world, world.active()[0], 0);
    expect(world.job().outcome).toEqual({ kind: "succeeded", exitCodes: [exitCode(0)] });
  });

  test("leaves out the exit code of a task that the agent ended", () => {
    const world = running();
    const main = taskThatEnded({ type: "Terminated", exitCode: 0 });
    const sidecar = taskThatEnded({ type: "Terminated", exitCode: 130 }, { type: "Killed" });
    world.report(world.active()[0], { status: "complete", tasks: { main, sidecar } });
    expect(world.job().outcome).toEqual({ kind: "succeeded", exitCodes: [exitCode(0)] });
  });

  test("is stopped for a job that was stopped, although its allocation reports complete", () => {
    const world = running();
    stop(world);
    world.settle();
    expect(world.job().outcome).toEqual({ kind: "stopped" });
  });

  test("stays through a later stop and a restart, and is cleared by a new run", () => {
    const world = running();
    exit(world, world.active()[0], 0);
    stop(world);
    world.restart();
    expect(world.job().outcome.kind).toBe("succeeded");
    world.run({ type: "batch", group: NO_RETRY });
    expect(world.job().outcome).toBeUndefined();
    exit(world, world.active()[0], 2);
    expect(world.job().outcome).toEqual({ kind: "failed", exitCodes: [exitCode(2)] });
  });

  test("is skipped if the job asks for nothing", () => {
    expect(running({ count: 0 }).job().outcome).toEqual({ kind: "skipped", reason: { code: "nothing-to-run" } });
  });

  test("is never given to a service or a parent", () => {
    for (const world of [running({ type: "service" }), running({ job: PARAMETERIZED })]) {
      stop(world);
      expect(world.job()).toMatchObject({ status: "dead", outcome: undefined });
    }
  });
});

describe("work that is interrupted", () => {
  test("by a drain's deadline has failed, and says why", () => {
    const world = running({}, ["a"]);
    world.drain(["a"], { deadlineMs: 1000 });
    world.pass(2000);
    world.settle();
    expect(world.job().outcome).toEqual({ kind: "failed", reason: { code: "drain-deadline" } });
  });

  test("in two ways gives the first slot's reason, in whatever order the records load", () => {
    const world = running({ count: 2, job: { Constraints: [{ Operand: "distinct_hosts" }] } }, ["a", "b"]);
    const [first, second] = world.active().sort((a, b) => a.index - b.index);
    const reversed = [...world.stored].reverse();
    world.stored.clear();
    for (const [key, row] of reversed) world.stored.set(key, row);
    world.restart();
    world.drain([first.nodeName], { deadlineMs: 1000 });
    world.drain([second.nodeName], { deadlineMs: -1 });
    world.pass(2000);
    world.settle();
    expect(world.job().outcome).toEqual({ kind: "failed", reason: { code: "drain-deadline" } });
  });

  test("by a lost node has no outcome until its replacement has ended", () => {
    const world = running({}, ["a", "b", "c"]);
    world.lose(world.where());
    world.pass(1000);
    expect(world.job().outcome).toBeUndefined();
    exit(
      world,
      world.active().find(({ absence }) => !absence),
      0,
    );
    expect(world.job().outcome.kind).toBe("succeeded");
  });

  test("by preemption has no outcome until it has run again", () => {
    const world = running({ memory: 3000 });
    const config = world.core.state.config();
    world.do("setSchedulerConfig", { config: { ...config, preemption: { ...config.preemption, batch: true } } });
    world.run({ id: "urgent", type: "batch", memory: 3000, job: { Priority: 90 } });
    expect(world.job()).toMatchObject({ status: "pending", outcome: undefined });
    exit(world, world.active("urgent")[0], 0);
    exit(world, world.active()[0], 0);
    expect(world.job().outcome.kind).toBe("succeeded");
  });

  test("on one node of a sysbatch job has failed, until that node tells of its success", () => {
    const world = running({ type: "sysbatch", group: {} }, ["a", "b", "c"]);
    const [onA, ...others] = world.active();
    for (const alloc of others) exit(world, alloc, 0);
    world.lose("a");
    world.pass(1000);
    expect(world.job().outcome).toMatchObject({ kind: "failed", reason: { code: "node-down", node: "a" } });
    world.pass(1000);
    world.core.heardFrom(onA.nodeId, world.nowMs);
    exit(world, onA, 0);
    expect(world.job().outcome.kind).toBe("succeeded");
  });
});

test("a failure in one group fails the job, and counts for more than a time-out in another", () => {
  const [group] = jobSpec({ type: "batch", group: NO_RETRY }).TaskGroups;
  const world = running({ job: { TaskGroups: ["a", "b", "c"].map((Name) => ({ ...group, Name })) } });
  const of = (name) => world.active().find((alloc) => alloc.group === name);
  exit(world, of("a"), 0);
  world.report(of("b"), { status: "complete", timedOut: true });
  exit(world, of("c"), 9);
  expect(world.job().outcome).toMatchObject({
    kind: "failed",
    exitCodes: [
      { group: "c", code: 9 },
      { group: "a", code: 0 },
    ],
  });
});

test("a sysbatch job's failure stands when the node that it failed on is purged", () => {
  const world = running({ type: "sysbatch", group: {} }, ["a", "b"]);
  const [onA, onB] = world.active();
  exit(world, onA, 1);
  exit(world, onB, 0);
  world.pass(1000);
  world.do("purgeNode", { nodeId: onA.nodeId });
  world.restart();
  expect(world.job().outcome.kind).toBe("failed");
});

test.each([
  ["succeeded", 0, false],
  ["failed", 1, false],
  ["succeeded", 0, true],
  ["failed", 1, true],
  ["stopped", null, true],
])("a dead job that was stored without an outcome has %s (exit code %s, stopped %s)", (kind, code, isStopped) => {
  const world = running();
  if (code !== null) exit(world, world.active()[0], code);
  world.pass(1000);
  if (isStopped) stop(world);
  world.settle();
  const before = storedJob(world);
  world.stored.set("job:default/app", { kind: "job", record: { ...before, outcome: undefined } });
  world.restart();
  expect(storedJob(world)).toMatchObject({ outcome: { kind }, statusUpdatedAtMs: before.statusUpdatedAtMs });
});

test("a parent counts its children by outcome, collected and purged ones too", () => {
  const world = running({ job: PARAMETERIZED });
  const [good, bad, stopped, purged] = [1, 2, 3, 4, 5].map(() => dispatch(world));
  exit(world, world.active(good)[0], 0);
  exit(world, world.active(bad)[0], 1);
  stop(world, stopped);
  stop(world, purged, { purge: true });
  expect(storedJob(world, bad).outcome.kind).toBe("failed");
  world.settle();
  world.pass(6 * 3_600_000);
  expect(world.job().children).toEqual({ pending: 0, running: 1, dead: 4 });
  expect(world.job().childOutcomes).toEqual({ succeeded: 1, failed: 1, stopped: 2 });
});

describe("max_run_duration", () => {
  const limited = (seconds) => ({ type: "batch", count: 2, group: { MaxRunDuration: seconds * SECOND } });

  test("gives an allocation that is complete and not rescheduled, and a job that has timed out", () => {
    const world = running(limited(60));
    const [quick, slow] = world.active();
    exit(world, quick, 0);
    world.report(slow, { status: "complete", timedOut: true });
    world.pass(600_000);
    expect(world.job().outcome).toEqual({ kind: "timed-out", exitCodes: [exitCode(0)] });
    expect(world.job().summary.main).toMatchObject({ complete: 2, failed: 0, starting: 0 });
  });

  test("is updated in place, and the agent is told the allocation's age", () => {
    const world = running(limited(60));
    const ids = world.ids();
    world.pass(20_000);
    world.run(limited(90));
    expect(world.ids()).toEqual(ids);
    expect(world.assignment(world.active()[0])).toMatchObject({ ageMs: 20_000, jobVersion: 1 });
  });

  test("is above 0, is for work that ends, and is absent when unset", () => {
    expect(() => jobSpec(limited(0))).toThrow(/MaxRunDuration.*above 0/);
    expect(() => jobSpec({ ...limited(1), type: "service" })).toThrow(/only for batch and sysbatch/);
    expect(jobSpec({ group: { MaxRunDuration: null } }).TaskGroups[0]).not.toHaveProperty("MaxRunDuration");
  });
});
