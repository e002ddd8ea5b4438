import { describe, expect, test } from "vitest";
import { batch, finish, runningOf } from "./batch.ts";
import { onMeta, World } from "./world.ts";

describe("the queue's order", () => {
  const WAITING = ["zeta", "alpha", "mu"];

  function queued() {
    const world = new World([{ name: "a", memory: 1000 }]);
    for (const id of ["hog", ...WAITING]) world.run(batch(id, 900));
    return world;
  }

  function startOrder(world, ids = WAITING) {
    const order = [];
    for (let running = "hog"; order.length < ids.length; order.push(running)) {
      finish(world, running);
      [running] = runningOf(world, ids);
    }
    return order;
  }

  test("is by arrival", () => {
    expect(startOrder(queued())).toEqual(WAITING);
  });

  test("is by priority first", () => {
    const world = queued();
    world.run(batch("urgent", 900, { job: { Priority: 55 } }));
    expect(startOrder(world, [...WAITING, "urgent"])).toEqual(["urgent", ...WAITING]);
  });

  test.each([
    ["a reload", (world) => world.restart()],
    ["a plan that would place the first", (world) => world.plan(batch("zeta", 50))],
    ["a new version of the first", (world) => world.run(batch("zeta", 900, { env: "2" }))],
    ["a node that is too small", (world) => world.join({ name: "b", memory: 100 })],
    ["a forced evaluation", (world) => world.do("evaluateJob", { ...world.ref("zeta"), forceReschedule: false })],
  ])("outlasts %s", (_, disturb) => {
    const world = queued();
    disturb(world);
    expect(startOrder(world)).toEqual(WAITING);
  });

  test("gives a job that was stopped and submitted again a place at the back", () => {
    const world = queued();
    world.do("stopJob", { ...world.ref("zeta"), purge: false, skipShutdownDelay: false });
    world.run(batch("zeta", 900));
    expect(startOrder(world)).toEqual(["alpha", "mu", "zeta"]);
  });
});

describe("freed room", () => {
  function evaluationsFor(world, act) {
    const before = world.core.evaluations;
    act();
    return world.core.evaluations - before;
  }

  test("costs as many evaluations with 500 waiting as with 20", () => {
    const costs = [20, 500].map((waiting) => {
      const world = new World([{ name: "a", memory: 1000 }]);
      for (let job = 0; job <= waiting; job++) world.submit(batch(`j${job}`, 1000));
      world.settle();
      const cost = evaluationsFor(world, () => finish(world, "j0"));
      expect(world.where("j1")).toBe("a");
      return cost;
    });
    expect(costs[1]).toBe(costs[0]);
    expect(costs[0]).toBeLessThan(6);
  });

  test("on a node that joins costs as many evaluations with 500 waiting as with 100", () => {
    const costs = [100, 500].map((waiting) => {
      const world = new World();
      for (let job = 0; job < waiting; job++) world.submit(batch(`j${job}`, 100));
      const cost = evaluationsFor(world, () => world.join({ name: "a", memory: 3000 }));
      expect([world.active("j29").length, world.active("j30").length]).toEqual([1, 0]);
      return cost;
    });
    expect(costs[1]).toBe(costs[0]);
  });

  test("in a new pool evaluates a bounded number of jobs, however many shapes wait", () => {
    const world = new World();
    for (let job = 0; job < 400; job++) world.submit(batch(`j${job}`, 100 + job));
    expect(evaluationsFor(world, () => world.join({ name: "a", pool: "new" }))).toBe(200);
  });

  test("wakes no job that the node does not fit, or that would still lack room", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run({ id: "service", memory: 600 });
    world.run(batch("running", 400));
    for (let job = 0; job < 10; job++) {
      world.run({ id: `elsewhere${job}`, job: { Constraints: onMeta("rack", `r${job}`) } });
      world.run({ id: `large${job}`, memory: 500 + job });
    }
    expect(evaluationsFor(world, () => finish(world, "running"))).toBe(1);
  });

  test("goes to as many as it has room for, of whatever shapes", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run({ id: "hog", memory: 1000 });
    const sizes = { first: 400, second: 700, third: 400, fourth: 200, fifth: 100 };
    for (const [id, memory] of Object.entries(sizes)) world.run({ id, memory });
    world.do("stopJob", { ...world.ref("hog"), purge: false, skipShutdownDelay: false });
    world.settle();
    expect(runningOf(world, Object.keys(sizes))).toEqual(["first", "third", "fourth"]);
  });
});

describe("the first batch job in line", () => {
  /** Four small jobs fill the node, and a large one waits for all of it. */
  function blocked() {
    const world = new World([{ name: "a", memory: 1000 }]);
    for (let job = 0; job < 4; job++) world.run(batch(`small${job}`, 250));
    world.run(batch("large", 1000));
    return world;
  }

  test.each([false, true])("is not starved by a stream of small ones, with reloads: %s", (reloads) => {
    const world = blocked();
    for (let job = 0; job < 4; job++) {
      world.run(batch(`later${job}`, 250));
      if (reloads) world.restart();
      finish(world, `small${job}`);
      expect(world.where(`later${job}`)).toBe("");
    }
    expect([world.where("large"), world.where("later0")]).toEqual(["a", ""]);
    finish(world, "large");
    expect(world.where("later3")).toBe("a");
    expect(world.records("reservation")).toEqual([]);
  });

  test("keeps no room from a service, from a repair or from a higher priority", () => {
    const world = blocked();
    finish(world, "small0");
    finish(world, "small1");
    world.run(batch("urgent", 250, { job: { Priority: 55 } }));
    const [stopped] = world.active("small2");
    world.do("stopAllocation", { allocId: stopped.id, ...world.ref("small2") });
    world.settle();
    world.run({ id: "service", memory: 250 });
    expect(runningOf(world, ["urgent", "small2", "service"])).toEqual(["urgent", "small2", "service"]);
  });

  test.each(["new", "being repaired"])("does not keep a service that is %s waiting, however many follow it", (how) => {
    const world = new World([{ name: "lost", memory: 3000 }]);
    if (how !== "new") world.run({ id: "web", memory: 3000 });
    world.setEligible("lost", false);
    world.join({ name: "a", memory: 4000 });
    for (const spec of [batch("tiny", 100), batch("running", 3000), batch("large", 3000)]) world.run(spec);
    if (how === "new") world.run({ id: "web", memory: 3000 });
    else world.lose("lost");
    finish(world, "running");
    expect([world.where("web"), world.where("large")]).toEqual(["a", ""]);
  });

  test("leaves it to the next job to reserve the nodes that it cannot use", () => {
    const world = new World([{ name: "a", memory: 1000, meta: { gpu: "yes" } }]);
    for (const id of ["endless", "stuck"]) world.run(batch(id, 1000, { job: { Constraints: onMeta("gpu", "yes") } }));
    world.join({ name: "b", memory: 1000 });
    for (const spec of [batch("one", 500), batch("two", 500), batch("large", 1000), batch("later", 500)])
      world.run(spec);
    for (const id of ["one", "two"]) finish(world, id);
    expect(world.where("large")).toBe("b");
  });

  test("gives its room up once a service has made the wait hopeless", () => {
    const world = blocked();
    finish(world, "small0");
    finish(world, "small1");
    world.run(batch("later", 250));
    expect(world.where("later")).toBe("");
    world.run({ id: "service", memory: 250 });
    expect(world.where("later")).toBe("a");
  });

  test("reserves nothing if it could never fit, so the next does", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    world.run(batch("running", 500));
    world.run(batch("impossible", 2000));
    world.run(batch("passes", 250));
    world.run(batch("large", 1000));
    expect(world.where("passes")).toBe("a");
    expect(world.records("reservation")).toMatchObject([{ jobId: "large" }]);
  });

  test("hands its reservation on when it is stopped", () => {
    const world = blocked();
    world.run(batch("next", 1000));
    expect(world.records("reservation")).toMatchObject([{ jobId: "large" }]);
    world.do("stopJob", { ...world.ref("large"), purge: false, skipShutdownDelay: false });
    expect(world.records("reservation")).toMatchObject([{ jobId: "next" }]);
  });

  test("is first in its own pool, whoever waits in another", () => {
    const world = blocked();
    world.join({ name: "b", pool: "other", memory: 1000 });
    const job = { NodePool: "other" };
    world.run(batch("there", 500, { job }));
    world.run(batch("large-there", 1000, { job }));
    world.run(batch("later-there", 500, { job }));
    expect(world.where("later-there")).toBe("");
  });
});
