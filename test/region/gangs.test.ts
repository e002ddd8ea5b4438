import { describe, expect, test } from "vitest";
import { batch, finish, runningOf, timed } from "./batch.ts";
import { jobSpec, onMeta, World, whyUnplaced } from "./world.ts";

const gang = (spec, count) => ({ ...spec, count, job: { AllAtOnce: true, ...spec.job } });
const nodes = (...names) => names.map((name) => ({ name, memory: 1000 }));

/** Registers a gang of several groups, each of which is given as `jobSpec` takes it. */
function submitGroups(world, groups, job = {}) {
  const TaskGroups = Object.entries(groups).map(([Name, spec]) => ({
    ...jobSpec({ type: "batch", ...spec }).TaskGroups[0],
    Name,
  }));
  const { evalId } = world.do("registerJob", {
    job: { ...jobSpec({ type: "batch" }), AllAtOnce: true, TaskGroups, ...job },
  });
  world.settle();
  return world.stored.get(`evaluation:${evalId}`).record;
}

describe("all_at_once", () => {
  test.each(["batch", "service"])("places none of a %s job until all of it has room, and says why", (type) => {
    const world = new World(nodes("a"));
    const spec = gang({ type, memory: 400 }, 3);
    expect(world.plan(spec).failures.main.unplaced).toBe(3);
    const { failures } = world.run(spec);
    expect(world.records("allocation")).toEqual([]);
    expect(failures.main).toMatchObject({ unplaced: 3, dimensionExhausted: { memory: 1 } });
    expect(whyUnplaced(failures.main)).toMatch(/^all_at_once, .* memory exhausted on 1 node$/);
    world.join(...nodes("b"));
    expect(world.active()).toHaveLength(3);
  });

  test("holds back the groups that have room for the one that has none", () => {
    const world = new World(nodes("a"));
    const { failures } = submitGroups(world, {
      first: {},
      gpu: { group: { Constraints: onMeta("gpu", "yes") } },
      last: {},
    });
    expect(world.active()).toEqual([]);
    expect(Object.keys(failures)).toEqual(["first", "gpu", "last"]);
    expect(whyUnplaced(failures.first)).toContain('group "gpu"');
    world.join({ name: "b", meta: { gpu: "yes" } });
    expect(world.active()).toHaveLength(3);
  });

  test("finds a layout that placing group after group would miss", () => {
    const world = new World([{ name: "a", memory: 1000, meta: { gpu: "yes" } }, ...nodes("b")]);
    submitGroups(world, { any: { memory: 900 }, gpu: { memory: 900, group: { Constraints: onMeta("gpu", "yes") } } });
    expect(world.active().map(({ group, nodeName }) => `${group} ${nodeName}`)).toEqual(["gpu a", "any b"]);
    expect(world.records("reservation")).toEqual([]);
  });

  test("packs groups of different sizes into nodes that hold them only one way", () => {
    const world = new World([
      { name: "a", memory: 4000 },
      { name: "b", memory: 3000 },
    ]);
    submitGroups(world, { workers: { memory: 2000, count: 2 }, chief: { memory: 3000 } });
    expect(world.where()).toBe("a,a,b");
  });

  test.each(["behind a job that has reserved another node", "by preemption"])("finds such a layout %s", (how) => {
    const gpu = { meta: { gpu: "yes" } };
    const world = new World([{ name: "a", memory: 1000, ...gpu }, ...nodes("b")]);
    const config = world.core.state.config();
    world.do("setSchedulerConfig", { config: { ...config, preemption: { ...config.preemption, batch: true } } });
    if (how === "by preemption") world.run({ id: "victim", memory: 900, count: 2, job: { Priority: 10 } });
    else world.join({ name: "c", memory: 9000, ...gpu });
    for (const id of ["running", "large"]) world.run(batch(id, 8500));
    submitGroups(world, { any: { memory: 900 }, gpu: { memory: 900, group: { Constraints: onMeta("gpu", "yes") } } });
    expect(world.active().map(({ group, nodeName }) => `${group} ${nodeName}`)).toEqual(["gpu a", "any b"]);
  });

  test("preempts nothing for a gang that would still not fit", () => {
    const world = new World(nodes("a"));
    const config = world.core.state.config();
    world.do("setSchedulerConfig", { config: { ...config, preemption: { ...config.preemption, batch: true } } });
    world.run(batch("victim", 1000, { job: { Priority: 10 } }));
    world.run(gang(batch("app", 600), 2));
    expect(world.where("victim")).toBe("a");
  });

  test("commits a gang whole that is larger than a slice", () => {
    const world = new World([{ name: "a", cpu: 1e6, memory: 1e6 }]);
    world.core.execute("registerJob", { job: jobSpec(gang(batch("app", 10), 2500)) }, world.nowMs);
    world.core.work(world.nowMs);
    expect(world.commit().filter(({ kind }) => kind === "allocation")).toHaveLength(2500);
    expect(() => jobSpec(gang(batch("app", 10), 10_001))).toThrow(/AllAtOnce.*at most 10000/);
  });

  test("adds all of a scaling or none, and repairs a service one by one", () => {
    const world = new World(nodes("a", "b"));
    world.run(gang({ memory: 500 }, 3));
    world.run(gang({ memory: 500 }, 5));
    expect(world.active()).toHaveLength(3);
    const [lost] = world.where().match(/(\w),\1/);
    world.lose(lost[0]);
    world.settle();
    expect(world.where().split(",")).toHaveLength(2);
  });

  test("replaces all that a batch gang has lost, or none", () => {
    const world = new World(nodes("a"));
    world.run(gang(batch("app", 500), 2));
    world.join({ name: "b", memory: 500 });
    world.lose("a");
    world.settle();
    expect(world.where()).toBe("");
    world.join({ name: "c", memory: 500 });
    world.settle();
    expect(world.where()).toBe("b,c");
  });
});

describe("a waiting gang", () => {
  function full() {
    const world = new World(nodes("a", "b", "c"));
    for (const id of ["x", "y", "z"]) world.run(batch(id, 1000));
    return world;
  }

  test.each(["batch", "service"])("of type %s is not starved by a stream of single jobs", (type) => {
    const world = full();
    world.run(gang({ type, memory: 1000 }, 3));
    for (const id of ["x", "y", "z"]) {
      world.run(batch(`after-${id}`, 1000));
      finish(world, id);
      world.restart();
    }
    expect(world.where()).toBe("a,b,c");
  });

  test("never deadlocks with another", () => {
    const world = full();
    for (const id of ["first", "second"]) world.run(gang(batch(id, 1000), 2));
    for (const id of ["z", "x"]) finish(world, id);
    expect([world.where("first"), world.where("second")]).toEqual(["a,c", ""]);
    finish(world, "first");
    expect(world.active("second")).toHaveLength(2);
  });

  test("keeps no room if it could never fit, and hundreds like it cost no more than one", () => {
    const world = full();
    for (let job = 0; job < 200; job++) world.submit(gang(batch(`gang${job}`, 1000), 4));
    world.run(batch("later", 1000));
    const before = world.core.evaluations;
    finish(world, "x");
    expect(world.where("later")).toBe("a");
    expect(world.core.evaluations - before).toBeLessThan(10);
  });

  test("lets short work onto its nodes until its last comes free, and any work onto those that it will not need", () => {
    const world = new World(nodes("a", "b", "c", "d"));
    world.run(gang(timed("running", 1000, 600), 2));
    world.run(gang(timed("app", 1000, 600), 3));
    const later = [timed("long", 1000, 9000), timed("longer", 1000, 9999), timed("short", 1000, 500)];
    for (const spec of later) world.run(spec);
    expect(runningOf(world, ["long", "longer", "short"])).toEqual(["long", "short"]);
    for (const id of ["short", "running"]) finish(world, id);
    expect(world.active()).toHaveLength(3);
  });
});
