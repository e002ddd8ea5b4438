import { describe, expect, test } from "vitest";
import { estimateStarts, waitingInOrder } from "../../src/scheduler/index.ts";
import { batch, finish, runningOf, timed } from "./batch.ts";
import { SECOND, World } from "./world.ts";

/** Half of the node is taken for ten minutes, and a job waits for all of it. */
function withLargeWaiting(running = timed("running", 500, 600)) {
  const world = new World([{ name: "a", memory: 1000 }]);
  world.run(running);
  world.run(timed("large", 1000, 600));
  return world;
}

describe("later work", () => {
  test.each([
    ["ends sooner", timed("later", 250, 60), "a"],
    ["ends just in time", timed("later", 250, 600), "a"],
    ["ends a second too late", timed("later", 250, 601), ""],
    ["ends in time, but is slow to stop", batch("later", 250, { group: { MaxRunDuration: 599 * SECOND } }), ""],
    ["has no time limit", batch("later", 250), ""],
  ])("that %s passes or not", (_, later, where) => {
    const world = withLargeWaiting();
    world.restart();
    world.run(later);
    expect(world.where("later")).toBe(where);
  });

  test("does not pass if nobody knows when the running work ends", () => {
    const world = withLargeWaiting(batch("running", 500));
    world.run(timed("later", 250, 1));
    expect(world.where("later")).toBe("");
  });

  test("is judged by the time that is left", () => {
    const world = withLargeWaiting();
    world.pass(550_000);
    world.run(timed("later", 250, 60));
    expect(world.where("later")).toBe("");
  });

  test("of any length may use what the waiting job will leave over", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    for (const id of ["one", "two"]) world.run(timed(id, 300, 600));
    world.run(timed("large", 800, 600));
    for (const id of ["fits", "would-delay"]) world.run(batch(id, 200));
    expect(runningOf(world, ["fits", "would-delay"])).toEqual(["fits"]);
  });

  test("is judged by the earlier start once running work has ended early", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run(timed("long", 400, 3600));
    world.run(timed("short", 400, 600));
    world.run(timed("large", 1000, 600));
    world.run(timed("later", 400, 1800));
    finish(world, "long");
    expect(world.where("later")).toBe("");
  });

  test("is not rescheduled where that would delay the job that it passed", () => {
    const world = withLargeWaiting();
    const ReschedulePolicy = { Unlimited: true, Attempts: 0, Delay: 5 * SECOND, DelayFunction: "constant" };
    world.run(timed("later", 500, 500, { group: { ReschedulePolicy } }));
    world.pass(400_000);
    world.report(world.active("later")[0], { status: "failed" });
    world.pass(10_000);
    finish(world, "running");
    expect([world.where("large"), world.where("later")]).toEqual(["a", ""]);
  });

  test("leaves room for each allocation that the waiting job will start on a node", () => {
    const world = new World([{ name: "a", memory: 8000 }]);
    world.run(timed("running", 5000, 100));
    world.run(batch("large", 4000, { count: 2 }));
    world.run(batch("later", 3000));
    finish(world, "running");
    expect(world.where("large")).toBe("a,a");
  });

  test("passes once the running work is given longer", () => {
    const world = withLargeWaiting();
    world.run(timed("later", 250, 1800));
    world.run(timed("running", 500, 3600));
    expect(world.where("later")).toBe("a");
  });

  test("is tried shortest first behind a reservation, and oldest first once that has been met", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run(timed("running", 600, 600));
    world.run(timed("brief", 400, 10));
    world.run(timed("large", 1000, 600));
    const later = { slow: 500, quick: 100, middling: 300 };
    for (const [id, seconds] of Object.entries(later)) world.run(timed(id, 400, seconds));
    finish(world, "brief");
    expect(runningOf(world, Object.keys(later))).toEqual(["quick"]);

    for (const id of ["running", "quick"]) finish(world, id);
    world.run(timed("quicker", 400, 1));
    finish(world, "large");
    expect(runningOf(world, ["slow", "middling", "quicker"])).toEqual(["slow", "middling"]);
  });
});

describe("the estimate of a start", () => {
  function estimates(world) {
    const { state } = world.core;
    const jobs = waitingInOrder(state, state.queue);
    const starts = estimateStarts(state, jobs, world.nowMs);
    return jobs.map(({ key, jobId }) => [jobId, starts.has(key) ? (starts.get(key) - world.nowMs) / 1000 : null]);
  }

  test("follows the time limits of all that is ahead, as far as there are any", () => {
    const world = withLargeWaiting();
    for (const id of ["left", "right"]) world.run(timed(id, 500, 3000));
    world.run(batch("unlimited", 1000));
    world.run(timed("last", 1000, 60));
    expect(estimates(world)).toEqual([
      ["large", 600],
      ["left", 1200],
      ["right", 1200],
      ["unlimited", 4200],
      ["last", null],
    ]);
  });

  test("is left out for a job that could never fit, which delays nobody", () => {
    const world = withLargeWaiting();
    world.run(timed("impossible", 2000, 60));
    world.run(timed("last", 1000, 60));
    expect(estimates(world).slice(1)).toEqual([
      ["impossible", null],
      ["last", 1200],
    ]);
  });
});
