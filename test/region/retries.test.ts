import { describe, expect, test } from "vitest";
import { dispatch, exit, NO_RETRY, PARAMETERIZED, retry, stop, storedJob } from "./batch-work.ts";
import { jobSpec, World } from "./world.ts";

const BATCH = { type: "batch", group: NO_RETRY };
const PARENT = { ...BATCH, job: PARAMETERIZED };

function running(options, nodes = ["a"]) {
  const world = new World(nodes.map((name) => ({ name })));
  world.run(options);
  return world;
}

describe("a retry", () => {
  function partlyDone() {
    const world = running({ ...BATCH, count: 3 });
    const [good, bad, slow] = world.active();
    exit(world, good, 0);
    exit(world, bad, 1);
    world.report(slow, { status: "complete", timedOut: true });
    return world;
  }

  test("runs the slots again that failed or timed out, and can then succeed", () => {
    const world = partlyDone();
    retry(world);
    expect(world.job()).toMatchObject({ status: "running", outcome: undefined });
    expect(world.active().map(({ index }) => index)).toEqual([1, 2]);
    for (const alloc of world.active()) exit(world, alloc, 0);
    expect(world.job().outcome).toMatchObject({ kind: "succeeded", exitCodes: [{ code: 0, count: 3 }] });
  });

  test("of the whole job runs every slot again", () => {
    const world = partlyDone();
    retry(world, ["app"], true);
    expect(world.active()).toHaveLength(3);
  });

  test("that is sent twice runs once, even if the new run has failed in between", () => {
    const world = running(BATCH);
    exit(world, world.active()[0], 1);
    const order = { runs: [{ ...world.ref(), versionId: world.job().versionId }], whole: false };
    expect(world.do("retryJobs", order).retried).toHaveLength(1);
    expect(retry(world)).toEqual([]);
    exit(world, world.active()[0], 1);
    expect(world.do("retryJobs", order).retried).toEqual([]);
    expect(world.records("allocation")).toHaveLength(2);
  });

  test("starts a job that was stopped", () => {
    const world = running(BATCH);
    stop(world);
    retry(world);
    world.settle();
    expect([world.job().stop, world.where()]).toEqual([false, "a"]);
  });

  test("of a sysbatch job goes only to the nodes where it failed", () => {
    const world = running({ type: "sysbatch" }, ["a", "b"]);
    const [onA, onB] = world.active();
    exit(world, onA, 0);
    exit(world, onB, 1);
    retry(world);
    world.settle();
    expect(world.where()).toBe("b");
  });
});

describe("a child's retry", () => {
  function withFailedChild() {
    const world = running(PARENT);
    const child = dispatch(world, { payload: "aGk=", meta: { row: "7" }, priority: 70, idempotencyToken: "t" });
    exit(world, world.active(child)[0], 1);
    return { world, child };
  }

  test("keeps its payload, metadata and token, takes its parent's new version, and is counted once", () => {
    const { world, child } = withFailedChild();
    world.run({ ...PARENT, env: "fixed" });
    retry(world, [child]);
    const { spec } = world.core.state.version(world.active(child)[0].versionId);
    expect(spec).toMatchObject({ Payload: "aGk=", Meta: { row: "7" }, DispatchedKeys: ["row"], Priority: 70 });
    expect(spec.TaskGroups[0].Tasks[0].Env).toEqual({ V: "fixed" });
    expect(dispatch(world, { idempotencyToken: "t" })).toBe(child);
    exit(world, world.active(child)[0], 0);
    expect(world.job().children).toEqual({ pending: 0, running: 0, dead: 1 });
    expect(world.job().childOutcomes).toEqual({ failed: 0, succeeded: 1 });
  });

  test("is refused while its parent is stopped, or no longer takes its metadata", () => {
    const { world, child } = withFailedChild();
    stop(world);
    expect(() => retry(world, [child])).toThrow(/"app" is stopped/);
    world.run({ ...BATCH, job: { ParameterizedJob: { MetaOptional: ["other"] } } });
    expect(() => retry(world, [child])).toThrow(/does not suit its parent.*row/);
    expect(storedJob(world, child).outcome.kind).toBe("failed");
  });

  test("runs what it ran before if its parent is gone", () => {
    const { world, child } = withFailedChild();
    stop(world, "app", { purge: true });
    expect(retry(world, [child])).toEqual([child]);
    expect(world.active(child)).toHaveLength(1);
  });
});

describe("a stop of a parent's children", () => {
  /** Two run at a time. */
  function withChildren(count) {
    const world = running({ ...PARENT, memory: 2000 });
    const children = Array.from({ length: count }, () => dispatch(world));
    world.settle();
    return { world, children };
  }

  const order = (world) => ({ ...world.ref(), purge: false, skipShutdownDelay: false, children: true });

  test("stops those that run and those that wait, starts none, and leaves the outcomes of the others", () => {
    const { world, children } = withChildren(6);
    exit(world, world.active(children[0])[0], 0);
    stop(world, "app", { children: true });
    world.settle();
    expect(world.job().childOutcomes).toEqual({ succeeded: 1, stopped: 5 });
    expect(world.job().childStop).toBeUndefined();
    expect(world.records("allocation").map(({ reported }) => reported)).toEqual(Array(3).fill("complete"));
  });

  test("reaches those that only storage has, which can then be retried, and run once each", () => {
    const world = running({ ...PARENT, memory: 2000 });
    const { state } = world.core;
    state.shelfLimits = { ...state.shelfLimits, head: 4 };
    const children = Array.from({ length: 30 }, () => dispatch(world));
    expect(world.core.state.count("job")).toBeLessThan(10);
    stop(world, "app", { children: true });
    world.settle();
    expect([world.job().childOutcomes, world.records("allocation").length]).toEqual([{ stopped: 30 }, 2]);

    world.run({ ...PARENT, memory: 2000 });
    expect(retry(world, children)).toEqual(children);
    expect(world.core.state.count("job")).toBeLessThan(10);
    for (const child of children) exit(world, world.active(child)[0], 0);
    expect(world.job().childOutcomes).toEqual({ stopped: 0, succeeded: 30 });
    expect(world.records("allocation")).toHaveLength(32);
  });

  test("writes no child in its own commit, and outlasts a restart", () => {
    const { world } = withChildren(6);
    world.core.execute("stopJob", order(world), world.nowMs);
    const jobs = world.commit().filter(({ kind }) => kind === "job");
    expect(jobs.map(({ key }) => key)).toEqual(["default/app"]);
    world.restart();
    expect(world.job().children).toEqual({ pending: 0, running: 0, dead: 6 });
  });

  test("spares a child that is dispatched after it, and holds up a purge until it is done", () => {
    const { world } = withChildren(3);
    const execute = (name, input) => world.core.execute(name, input, world.nowMs);
    expect(() => execute("stopJob", { ...order(world), purge: true })).toThrow(/until its children have stopped: 3/);
    execute("stopJob", order(world));
    expect(() => execute("stopJob", { ...order(world), purge: true, children: false })).toThrow(/3 left/);
    execute("registerJob", { job: jobSpec({ ...PARENT, memory: 2000 }) });
    const later = dispatch(world);
    world.settle();
    expect([world.where(later), world.job().childOutcomes]).toEqual(["a", { stopped: 3 }]);
  });

  test("reaches the launches of a child that is periodic", () => {
    const world = running({ ...BATCH, job: { ...PARAMETERIZED, Periodic: { Spec: "* * * * *" } } });
    const child = dispatch(world);
    world.pass(61_000);
    expect(storedJob(world, child).children.running).toBe(1);
    stop(world, "app", { children: true });
    expect(storedJob(world, child)).toMatchObject({ stop: true, childOutcomes: { stopped: 1 } });
  });

  test("is not made by a plain stop", () => {
    const { world } = withChildren(3);
    stop(world);
    expect(world.job().children).toEqual({ pending: 1, running: 2, dead: 0 });
  });
});
