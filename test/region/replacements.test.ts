import { describe, expect, test } from "vitest";
import { SECOND, World } from "./world.ts";

const WINDOW = { Disconnect: { LostAfter: 600 * SECOND } };
const MACHINE = { id: "m", boot: "first" };

/** The job runs on a, which falls silent. Nothing has been heard from its replacement on b. */
function replaced(options = {}) {
  const world = new World([{ name: "a", machine: MACHINE }]);
  world.run(options);
  const [original] = world.active();
  world.join({ name: "b" });
  world.lose("a");
  const replacement = world.active().find(({ nodeName }) => nodeName === "b");
  return { world, original, replacement, now: () => world.core.state.allocation(original.id) };
}

describe("an original that returns healthy", () => {
  test.each([
    ["no disconnect block", {}],
    ["lost_after", { group: WINDOW }],
    ["a sticky disk", { group: { EphemeralDisk: { Sticky: true } } }],
    ["batch work", { type: "batch" }],
  ])("is kept over a replacement that is not yet healthy, with %s", (_, options) => {
    const { world, original, replacement } = replaced(options);
    world.report(replacement, { diskReceived: true });
    world.revive("a");
    expect(world.assignment(original).action).toBe("run");
    world.report(original, {});
    expect(world.ids()).toEqual([original.id]);
  });

  test.each([
    ["scaling", (world) => world.do("scaleJob", { ...world.ref(), group: "main", count: 2, message: "", meta: null })],
    ["a collection", (world) => world.do("collectGarbage")],
    ["a new version", (world) => world.submit({ env: "2" })],
  ])("is kept over a replacement that is not healthy, after %s", (_, change) => {
    const { world, original } = replaced();
    change(world);
    world.revive("a");
    expect(world.assignment(original).action).toBe("run");
  });

  test.each([
    [true, "replacement"],
    [false, "original"],
  ])("runs on beside a replacement whose verdict is due; if that comes (%s), the %s is kept", (comes) => {
    const { world, original, replacement } = replaced({ group: { Update: { MinHealthyTime: SECOND } } });
    world.report(replacement, {});
    world.revive("a");
    world.report(original, {});
    expect(world.active()).toHaveLength(2);
    if (comes) world.report(replacement, { health: { epoch: 0, healthy: true } });
    world.pass(3000);
    expect(world.ids()).toEqual([comes ? replacement.id : original.id]);
  });

  test("may itself be a replacement, whose own original is still silent", () => {
    const { world, replacement } = replaced({ group: WINDOW });
    world.settle();
    world.pass(180_000);
    for (const name of "cde") world.join({ name });
    world.lose("b");
    world.revive("b");
    expect(world.assignment(replacement).action).toBe("run");
  });

  test("serves under keep_replacement until that replacement is healthy", () => {
    const { world, original, replacement } = replaced({
      group: { Disconnect: { ...WINDOW.Disconnect, Reconcile: "keep_replacement" } },
    });
    world.revive("a");
    world.report(original, {});
    expect(world.ids()).toEqual([original.id, replacement.id]);
    world.settle();
    expect(world.ids()).toEqual([replacement.id]);
  });

  test("is not started again on a machine that has rebooted", () => {
    const { world, original } = replaced();
    world.join({ name: "a", machine: { ...MACHINE, boot: "second" } });
    expect(world.assignment(original).action).toBe("stop");
  });

  test("stays stopped if an operator has stopped it", () => {
    const { world, original } = replaced();
    world.do("stopAllocation", { ...world.ref(), allocId: original.id, skipShutdownDelay: false });
    world.revive("a");
    expect(world.assignment(original).action).toBe("stop");
  });
});

describe("stop_on_client_after", () => {
  const group = { Disconnect: { StopOnClientAfter: 10 * SECOND }, ShutdownDelay: 20 * SECOND };
  const task = { KillTimeout: 25 * SECOND, ShutdownDelay: 5 * SECOND };
  /** A quarter of the TTL for the agent to notice, two seconds' margin, and the four settings. */
  const WAIT_MS = 15_000 + 2000 + 60_000;

  test("keeps a replacement back until the delays and the kill timeout have passed too", () => {
    const { world } = replaced({ group, task });
    world.pass(WAIT_MS - 1);
    expect(world.active()).toMatchObject([{ nodeName: "a" }]);
    world.pass(1);
    expect(world.active()).toMatchObject([{ nodeName: "b" }]);
  });

  test("is cut short neither by a collection nor by another machine in the node's place", () => {
    const world = new World([{ name: "a", machine: MACHINE }]);
    world.run({ group: { Disconnect: { StopOnClientAfter: 600 * SECOND } } });
    world.join({ name: "b" });
    world.silent.add("a");
    world.drain(["a"]);
    world.lose("a");
    world.do("collectGarbage");
    expect(world.join({ name: "a", machine: { id: "other", boot: "first" } }).isContested).toBe(true);
    expect(world.active().map((alloc) => world.assignment(alloc).action)).toEqual(["prepare"]);
  });

  test("also keeps back a successor that was placed before the node was missed", () => {
    const world = new World([{ name: "a" }]);
    world.run({ group, task });
    world.join({ name: "b" });
    world.silent.add("a");
    world.drain(["a"]);
    world.lose("a");
    world.pass(WAIT_MS - 1);
    const [successor] = world.active();
    expect(world.assignment(successor).action).toBe("prepare");
    world.pass(1);
    expect(world.assignment(successor).action).toBe("run");
  });
});

test("work that may not be rescheduled gets no replacement, even for a new version", () => {
  const group = { ...WINDOW, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
  const { world, original } = replaced({ group });
  world.run({ group, env: "2" });
  expect(world.ids()).toEqual([original.id]);
});

describe("another allocation's lost_after", () => {
  const canary = { ...WINDOW, Update: { Canary: 1, AutoPromote: true } };
  const scale = (world, count) =>
    world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", error: false, meta: null });

  test.each([
    ["a promoted canary", (world) => world.run({ group: canary, env: "2" }), "b"],
    ["an update", (world) => world.run({ group: WINDOW, env: "2" }), "b"],
    ["scaling up", (world) => scale(world, 2), "a,b"],
  ])("is not ended by %s", (_, change, whereAfterwards) => {
    const { world, now } = replaced({ group: { Disconnect: { ...WINDOW.Disconnect, Reconcile: "keep_original" } } });
    world.settle();
    change(world);
    world.settle();
    expect([now().desired, now().absence, world.node("a").status]).toEqual(["run", "unknown", "disconnected"]);
    expect(world.deployment().status).toBe("successful");
    world.revive("a");
    world.settle();
    expect(world.where()).toBe(whereAfterwards);
  });
});

describe("a template's restart after a failed rollout", () => {
  function afterFailedRollout() {
    const world = new World([{ name: "a" }]);
    world.run({ count: 3 });
    world.submit({ count: 3, env: "bad" });
    world.settle({ healthy: false });
    world.do("failDeployment", { deploymentId: world.deployment().id });
    const healthy = () => world.active().filter(({ jobVersion }) => jobVersion === 0);
    for (const alloc of healthy()) world.report(alloc, { restartWanted: 1 });
    return { world, granted: () => healthy().filter(({ restartGranted }) => restartGranted).length };
  }

  test("reaches the healthy instances, one at a time", () => {
    const { world, granted } = afterFailedRollout();
    expect(granted()).toBe(1);
    world.settle();
    expect(granted()).toBe(2);
  });

  test("stops at the first that it breaks", () => {
    const { world, granted } = afterFailedRollout();
    world.settle({ healthy: false });
    expect(granted()).toBe(1);
  });
});

describe.each(["failed", "running"])("a restart in a %s rollout that broke its second instance", (status) => {
  function halfRolledOut() {
    const world = new World([{ name: "a" }]);
    world.run({ count: 3 });
    world.submit({ count: 3, env: "2" });
    const at = (index: number) => world.active().find((alloc) => alloc.index === index);
    const judge = (index: number, healthy: boolean) => {
      world.report(at(index), { status: "running", health: { epoch: at(index).healthEpoch ?? 0, healthy } });
    };
    for (const [index, healthy] of [true, false].entries()) {
      world.report(world.core.state.allocation(at(index).previousId), { status: "complete" });
      judge(index, healthy);
    }
    if (status === "failed") world.do("failDeployment", { deploymentId: world.deployment().id });
    expect(world.deployment().status).toBe(status);
    for (const index of [0, 2]) world.report(at(index), { restartWanted: 1 });
    return { at, judge, each: (field: string) => [0, 1, 2].map((index) => at(index)[field] ?? 0) };
  }

  test("reaches the healthy instances of both versions in turn, and the rollout gets no further", () => {
    const { judge, each } = halfRolledOut();
    expect(each("restartGranted")).toEqual([1, 0, 0]);
    judge(0, true);
    expect(each("restartGranted")).toEqual([1, 0, 1]);
    expect(each("jobVersion")).toEqual([1, 1, 0]);
  });

  test("stops at the first that it breaks, whatever its version", () => {
    const { judge, each } = halfRolledOut();
    judge(0, false);
    expect(each("restartGranted")).toEqual([1, 0, 0]);
  });
});

test("a poststop task is limited only by a purge or a drain's deadline", () => {
  const task = (Name, more = {}) => ({ Name, Driver: "raw_exec", Config: { command: "true" }, ...more });
  const group = { Tasks: [task("main"), task("sweep", { Lifecycle: { Hook: "poststop" } })] };
  const world = new World([{ name: "a" }]);
  const allocs = ["purged", "drained"].map((id) => {
    world.run({ id, group });
    return world.active(id)[0];
  });
  for (const { jobId } of allocs) world.do("stopJob", { ...world.ref(jobId), purge: false, skipShutdownDelay: false });
  const limited = () => allocs.map((alloc) => world.assignment(alloc).limitPoststop ?? false);
  world.drain(["a"], { deadlineMs: 10_000 });
  expect(limited()).toEqual([false, false]);
  world.do("stopJob", { ...world.ref("purged"), purge: true, skipShutdownDelay: false });
  expect(limited()).toEqual([true, false]);
  world.pass(10_000);
  expect(limited()).toEqual([true, true]);
});

test("scaling to zero and back starts no second copy of what may not be replaced", () => {
  const { world, original } = replaced({ group: { Disconnect: { LostAfter: 600 * SECOND, Replace: false } } });
  for (const count of [0, 1]) world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", meta: null });
  expect(world.active()).toMatchObject([{ waitsFor: [original.id] }]);
});
