import { expect, test } from "vitest";
import { hasExited } from "../../src/model/allocation.ts";
import { causeOf } from "../../src/model/evaluation.ts";
import { jobSpec, SECOND, World } from "./world.ts";

const RETRY = { ReschedulePolicy: { Attempts: 3, Interval: 3600 * SECOND, Delay: 30 * SECOND, Unlimited: false } };

function capped(MaxRunning, { job, ...options } = {}) {
  return { type: "batch", job: { ParameterizedJob: { MaxRunning }, ...job }, ...options };
}

function dispatch(world, count, priority = 0) {
  const input = { ...world.ref(), payload: "", meta: {}, idempotencyToken: "", idPrefix: "", priority };
  return Array.from({ length: count }, () => world.do("dispatchJob", input).childId);
}

/** The positions of the children that have an allocation which has not exited. */
function running(world, children) {
  const runs = (id) => [...world.core.state.allocationsOfJob(world.ref(id))].some((alloc) => !hasExited(alloc));
  return children.flatMap((id, position) => (runs(id) ? position : []));
}

function finish(world, child, status = "complete") {
  for (const alloc of world.active(child)) world.report(alloc, { status });
}

test("children start in order, no more at once than the cap, also across a restart", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(2, { count: 2 }));
  const children = dispatch(world, 6);
  expect(running(world, children)).toEqual([0, 1]);
  const { failures } = world.core.state.queue.blockedEvaluation(world.ref(children[2]));
  expect(causeOf(failures.main)).toEqual({ code: "max-running", parent: "app", limit: 2 });

  world.report(world.active(children[1])[0], { status: "complete" });
  expect(running(world, children)).toEqual([0, 1]);
  finish(world, children[1]);
  expect(running(world, children)).toEqual([0, 2]);
  expect(world.restart()).toEqual([]);
  children.push(...dispatch(world, 1, 90));
  finish(world, children[0]);
  expect(running(world, children)).toEqual([2, 6]);
});

test("a child that is dispatched just as a turn comes free does not pass the older ones", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(1));
  const children = dispatch(world, 2);
  world.do = (name, input) => world.core.execute(name, input, world.nowMs);
  children.push(...dispatch(world, 1));
  finish(world, children[0]);
  children.push(...dispatch(world, 1));
  world.work();
  expect(running(world, children)).toEqual([1]);
});

test("a stopping child counts until it has exited", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(1));
  const children = dispatch(world, 2);
  world.settle();
  world.do("stopJob", { ...world.ref(children[0]), purge: true });
  expect(running(world, children)).toEqual([0]);
  world.settle();
  expect(running(world, children)).toEqual([1]);
});

test("a change of the cap applies to children that wait, and stops none", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(1));
  const children = dispatch(world, 6);
  world.submit(capped(3));
  expect(running(world, children)).toEqual([0, 1, 2]);
  world.submit(capped(1));
  finish(world, children[0]);
  world.settle();
  expect(running(world, children)).toEqual([1, 2]);
  world.submit(capped(undefined));
  expect(running(world, children)).toEqual([1, 2, 3, 4, 5]);
});

test("the children of a purged parent keep their cap", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(1));
  const children = dispatch(world, 3);
  world.do("stopJob", { ...world.ref(), purge: true });
  finish(world, children[0]);
  expect(running(world, children)).toEqual([1]);
});

test("a child gives up its turn during a reschedule delay, and its retry waits for another", () => {
  const world = new World([{ name: "a" }]);
  world.submit(capped(1, { group: RETRY }));
  const children = dispatch(world, 2);
  finish(world, children[0], "failed");
  world.pass(60_000);
  expect(running(world, children)).toEqual([1]);
  finish(world, children[1]);
  expect(running(world, children)).toEqual([0]);
});

test("a child on a lost node is repaired at once, and its lost allocation does not keep the turn", () => {
  const world = new World([{ name: "a" }, { name: "b" }, { name: "c" }].map((node) => ({ ...node, memory: 150 })));
  world.submit(capped(1));
  const children = dispatch(world, 2);
  world.settle();
  const first = world.where(children[0]);
  world.lose(first);
  world.settle();
  expect(world.where(children[0])).toMatch(new RegExp(`^[^${first}]$`));
  expect(world.active(children[1])).toEqual([]);
  finish(world, children[0]);
  expect(world.active(children[1])).toHaveLength(1);
});

test("a held child gives up its reservation, and later finds room that came free while it was held", () => {
  const world = new World([{ name: "a", memory: 1000 }]);
  world.submit({ id: "filler", type: "batch", memory: 600 });
  world.submit(capped(2, { memory: 300 }));
  const children = dispatch(world, 2);
  expect(world.records("reservation")).toHaveLength(1);
  world.submit(capped(1, { memory: 300 }));
  expect(world.records("reservation")).toEqual([]);
  finish(world, "filler");
  expect(running(world, children)).toEqual([0]);
  world.submit(capped(2, { memory: 300 }));
  expect(running(world, children)).toEqual([0, 1]);
});

test.each([1, 2])("a completion costs few evaluations, whether children of %i groups lack a turn or room", (groups) => {
  const world = new World([{ name: "a", memory: 1000 }]);
  const [group] = jobSpec({ type: "batch", memory: 400 / groups }).TaskGroups;
  const TaskGroups = Array.from({ length: groups }, (_, index) => ({ ...group, Name: `g${index}` }));
  world.submit(capped(2, { job: { TaskGroups } }));
  const children = dispatch(world, 200);
  for (let round = 0; round < 5; round++) {
    const before = world.core.evaluations;
    world.submit({ id: `urgent${round}`, type: "batch", memory: 600, job: { Priority: 55 } });
    finish(world, children[round]);
    expect(running(world, children)).toEqual([round + 1]);
    finish(world, `urgent${round}`);
    expect(running(world, children)).toEqual([round + 1, round + 2]);
    expect(world.core.evaluations - before).toBeLessThan(15);
  }
});

test("after a restart, a sysbatch child that has no use for a raised cap does not keep it from the next", () => {
  const world = new World([{ name: "a" }, { name: "full", memory: 50 }]);
  world.submit(capped(1, { type: "sysbatch" }));
  const children = dispatch(world, 3);
  finish(world, children[0]);
  world.restart();
  world.submit(capped(3, { type: "sysbatch" }));
  expect(running(world, children)).toEqual([1, 2]);
});

test("max_running is absent unless it is set, and is refused where it could cap nothing", () => {
  expect(jobSpec(capped(undefined)).ParameterizedJob.MaxRunning).toBeUndefined();
  expect(() => jobSpec(capped(-1))).toThrow("MaxRunning: must be a whole number");
  expect(() => jobSpec(capped(2, { job: { Periodic: { Spec: "@daily" } } }))).toThrow("is not for a periodic job");
});
