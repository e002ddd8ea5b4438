import { describe, expect, test } from "vitest";
import { SECOND, World } from "./world.ts";

const twoNodes = [{ name: "a" }, { name: "b" }];

/** Fails the job's allocation, and gives the seconds until it was replaced. */
function failAndWait(world) {
  const [failed] = world.active();
  world.report(failed, { status: "failed" });
  const { rescheduleAtMs } = world.core.state.allocation(failed.id);
  if (rescheduleAtMs === undefined) return null;
  const delayMs = rescheduleAtMs - world.nowMs;
  world.pass(delayMs - 1);
  expect(world.active()).toEqual([]);
  world.pass(1);
  world.settle();
  return delayMs / 1000;
}

describe("rescheduling", () => {
  test.each([
    ["constant", [5, 5, 5, 5, 5, 5]],
    ["exponential", [5, 10, 20, 30, 30, 30]],
    ["fibonacci", [5, 5, 10, 15, 25, 30]],
  ])("follows a %s delay", (DelayFunction, delays) => {
    const world = new World(twoNodes);
    const ReschedulePolicy = { DelayFunction, Delay: 5 * SECOND, MaxDelay: 30 * SECOND, Unlimited: true };
    world.run({ group: { ReschedulePolicy } });
    expect(delays.map(() => failAndWait(world))).toEqual(delays);
  });

  test("goes away from the failed node, gives up at its limit, and remembers that through collection", () => {
    const world = new World(twoNodes);
    const ReschedulePolicy = {
      Attempts: 1,
      Interval: 3600 * SECOND,
      Delay: 5 * SECOND,
      DelayFunction: "constant",
      Unlimited: false,
    };
    world.run({ group: { ReschedulePolicy } });
    expect(world.where()).toBe("a");
    failAndWait(world);
    expect(world.where()).toBe("b");
    expect(failAndWait(world)).toBeNull();

    world.do("collectGarbage");
    world.restart();
    world.pass(7_200_000);
    expect([world.active(), world.job().status]).toEqual([[], "dead"]);
    world.do("evaluateJob", { ...world.ref(), forceReschedule: true });
    expect(world.active()).toHaveLength(1);
  });

  test("finished batch work does not run again after a collection, a restart or a scale", () => {
    const world = new World(twoNodes);
    world.run({ type: "batch", count: 2 });
    world.report(
      world.active().find(({ index }) => index === 0),
      { status: "complete" },
    );
    world.do("collectGarbage");
    world.restart();
    world.do("scaleJob", { ...world.ref(), group: "main", count: 3, message: "", error: false, meta: null });
    expect(
      world
        .active()
        .map(({ index }) => index)
        .sort(),
    ).toEqual([1, 2]);
  });
});

describe("a silent node", () => {
  const lostWith = (group = {}) => {
    const world = new World([{ name: "a" }]);
    world.run({ group });
    const [original] = world.active();
    world.join({ name: "b" });
    world.lose("a");
    world.settle();
    return { world, original };
  };

  test("has its work replaced at once, and stopped when it returns", () => {
    const { world, original } = lostWith();
    expect([world.node("a").status, world.where()]).toEqual(["down", "b"]);
    world.revive("a");
    expect(world.assignment(original).action).toBe("stop");
    world.settle();
    expect(world.job().summary.main).toMatchObject({ running: 1, lost: 1 });
  });

  test("keeps what was not replaced while it was away", () => {
    const world = new World([{ name: "a" }]);
    world.run();
    const ids = world.ids();
    world.lose("a");
    world.do("collectGarbage");
    world.revive("a");
    world.settle();
    expect([world.ids(), world.where()]).toEqual([ids, "a"]);
  });

  test("gets a whole TTL of grace after the region restarts", () => {
    const world = new World([{ name: "a" }]);
    world.silent.add("a");
    world.pass(59_000);
    world.restart();
    world.pass(59_000);
    expect(world.node("a").status).toBe("ready");
    world.pass(1000);
    expect(world.node("a").status).toBe("down");
  });

  test.each([
    ["keep_original", "a"],
    ["keep_replacement", "b"],
    ["longest_running", "a"],
  ])("that reconnects under %s leaves the job on %s", (Reconcile, winner) => {
    const { world } = lostWith({ Disconnect: { LostAfter: 600 * SECOND, Reconcile } });
    expect([world.node("a").status, world.active().length]).toEqual(["disconnected", 2]);
    world.revive("a");
    world.settle();
    expect(world.active().map((alloc) => alloc.nodeName)).toEqual([winner]);
  });

  test("is down once lost_after has passed", () => {
    const { world } = lostWith({ Disconnect: { LostAfter: 600 * SECOND } });
    world.pass(600_000);
    expect([world.node("a").status, world.active().length]).toEqual(["down", 1]);
  });

  test("is never replaced with replace = false, until it is purged", () => {
    const { world, original } = lostWith({ Disconnect: { LostAfter: 600 * SECOND, Replace: false } });
    world.pass(3_600_000);
    expect(world.active()).toMatchObject([{ id: original.id, absence: "unknown" }]);
    world.do("purgeNode", { nodeId: original.nodeId });
    expect(world.active()).toMatchObject([{ nodeName: "b" }]);
  });

  test("leaves its successor an empty disk, with the reason", () => {
    const world = new World([{ name: "a" }]);
    world.run({ group: { EphemeralDisk: { Migrate: true } } });
    world.join({ name: "b" });
    world.lose("a");
    expect(world.assignment(world.active()[0]).disk).toMatchObject({
      via: "empty",
      note: expect.stringMatching(/node a is down/),
    });
  });
});

describe("preemption", () => {
  const preempting = (nodes) => {
    const world = new World(nodes);
    const config = world.core.state.config();
    world.do("setSchedulerConfig", { config: { ...config, preemption: { ...config.preemption, service: true } } });
    return world;
  };
  const job = (id, Priority, memory, count = 1) => ({ id, memory, count, job: { Priority } });

  test("takes the least important victims, then the fewest, and they return afterwards", () => {
    const world = preempting([{ name: "a", memory: 1000 }]);
    for (const resident of [job("small", 20, 100, 3), job("large", 20, 300), job("dearer", 40, 400)])
      world.run(resident);
    world.submit(job("app", 80, 300));
    const counts = () => ["small", "large", "dearer"].map((id) => world.active(id).length);
    expect(counts()).toEqual([3, 0, 1]);
    expect(world.assignment(world.active()[0]).action).toBe("prepare");

    world.settle();
    world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
    expect(counts()).toEqual([3, 1, 1]);
  });

  test("spares work less than ten below, and all work if the job's type may not preempt", () => {
    const world = preempting([{ name: "a", memory: 1000 }]);
    world.run(job("low", 41, 700));
    expect(world.run(job("app", 50, 700)).failures.main.dimensionExhausted).toEqual({ memory: 1 });
    world.run({ ...job("batch", 90, 700), type: "batch" });
    expect(world.where("low")).toBe("a");
  });
});
