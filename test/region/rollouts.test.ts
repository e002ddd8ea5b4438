import { describe, expect, test } from "vitest";
import { SECOND, World } from "./world.ts";

const twoNodes = [{ name: "a" }, { name: "b" }];
const updating = (Update, more = {}) => ({ count: 4, group: { Update }, ...more });
const versions = (world) =>
  world
    .active()
    .map((alloc) => alloc.jobVersion)
    .sort()
    .join("");
const serving = (world) => world.active().filter((alloc) => alloc.reported === "running").length;

describe("a rolling update", () => {
  test.each([1, 2, 3])("takes down at most max_parallel = %i", (MaxParallel) => {
    const world = new World(twoNodes);
    world.run(updating({ MaxParallel }));
    world.submit(updating({ MaxParallel }, { env: "2" }));
    let fewest = serving(world);
    world.settle({ watch: () => (fewest = Math.min(fewest, serving(world))) });
    expect(fewest).toBe(4 - MaxParallel);
    expect(versions(world)).toBe("1111");
    expect(world.deployment()).toMatchObject({ status: "successful", groups: { main: { placed: 4, healthy: 4 } } });
  });

  test("with max_parallel = 0 replaces everything at once, with no deployment", () => {
    const world = new World(twoNodes);
    world.run(updating({ MaxParallel: 0 }));
    world.submit(updating({ MaxParallel: 0 }, { env: "2" }));
    expect([versions(world), world.deployment()]).toEqual(["1111", undefined]);
  });

  test("on a full node starts the successor only once its predecessor has exited", () => {
    const world = new World([{ name: "a", memory: 1000 }]);
    const group = { Networks: [{ ReservedPorts: [{ Label: "http", Value: 80 }] }] };
    world.run({ memory: 700, group });
    const [old] = world.active();
    world.submit({ memory: 700, group, env: "2" });
    expect(world.assignment(world.active()[0]).action).toBe("prepare");
    world.report(old, { status: "complete" });
    expect(world.assignment(world.active()[0])).toMatchObject({ action: "run", ports: [{ value: 80 }] });
  });

  test("of a container leaves the old task running until the new image is pulled", () => {
    const world = new World([{ name: "a" }]);
    const image = (tag) => ({ task: { Driver: "docker", Config: { image: `app:${tag}` } } });
    world.run(image(1));
    const [old] = world.active();
    world.submit(image(2));
    const next = world.active().find((alloc) => alloc.id !== old.id);
    expect([world.assignment(old).action, world.assignment(next).action]).toEqual(["run", "prepare"]);
    world.report(next, { status: "pending", prepared: true });
    expect([world.assignment(old).action, world.assignment(next).action]).toEqual(["stop", "prepare"]);
  });

  test("stops at the first unhealthy allocation, fails at its progress deadline, and repairs slots as they are", () => {
    const world = new World(twoNodes);
    world.run(updating({}));
    world.submit(updating({}, { env: "2" }));
    world.settle({ healthy: false });
    world.pass(599_000);
    expect([versions(world), world.deployment().status]).toEqual(["0001", "running"]);
    world.pass(1000);
    expect(world.deployment()).toMatchObject({ status: "failed", description: "Failed due to progress deadline" });

    const old = world.active().find((alloc) => alloc.jobVersion === 0);
    world.do("stopAllocation", { ...world.ref(), allocId: old.id, skipShutdownDelay: false });
    world.settle();
    expect(world.ids()).not.toContain(old.id);
    expect(versions(world)).toBe("0001");
  });

  test("that fails reverts to the stable version, and restarts only what it had replaced", () => {
    const world = new World(twoNodes);
    const Update = { AutoRevert: true, ProgressDeadline: 0 };
    world.run(updating(Update));
    const before = world.ids();
    world.submit(updating(Update, { env: "2" }));
    while (world.job().version === 1) world.step({ healthy: false });
    world.settle();
    expect(versions(world)).toBe("2222");
    expect(world.ids().filter((id) => before.includes(id))).toHaveLength(3);
    expect(world.records("deployment").map(({ description }) => description)).toContain(
      "Failed due to unhealthy allocations - rolling back to job version 0",
    );
  });

  test("stands still while it is paused, past its deadline too", () => {
    const world = new World(twoNodes);
    world.run(updating({}));
    world.submit(updating({}, { env: "2" }));
    const deploymentId = world.deployment().id;
    world.do("pauseDeployment", { deploymentId, pause: true });
    world.settle();
    world.pass(3_600_000);
    expect([versions(world), world.deployment().status]).toEqual(["0001", "paused"]);
    world.do("pauseDeployment", { deploymentId, pause: false });
    world.settle();
    expect([versions(world), world.deployment().status]).toEqual(["1111", "successful"]);
  });

  test("with manual health waits for an operator", () => {
    const world = new World(twoNodes);
    world.run({ group: { Update: { HealthCheck: "manual" } } });
    const { id: deploymentId, status } = world.deployment();
    expect(status).toBe("running");
    world.do("setAllocationHealth", { deploymentId, healthyIds: world.ids(), unhealthyIds: [] });
    expect(world.deployment().status).toBe("successful");
  });
});

describe("canaries", () => {
  const withCanary = (Update = {}) => {
    const world = new World(twoNodes);
    world.run(updating({ Canary: 1, ...Update }));
    world.submit(updating({ Canary: 1, ...Update }, { env: "2" }));
    return { world, deploymentId: world.deployment().id };
  };

  test("run beside the old version until they are healthy and promoted", () => {
    const { world, deploymentId } = withCanary();
    const promote = () => world.do("promoteDeployment", { deploymentId, groups: "all" });
    expect(promote).toThrow('Task group "main" has 0/1 healthy allocations');
    world.settle();
    world.pass(3_600_000);
    expect(versions(world)).toBe("00001");
    expect(world.deployment().description).toBe("Deployment is running but requires manual promotion");
    promote();
    world.settle();
    expect(versions(world)).toBe("1111");
    expect(world.active().some((alloc) => alloc.canary)).toBe(false);
  });

  test("promote themselves with auto_promote", () => {
    const { world } = withCanary({ AutoPromote: true });
    world.settle();
    expect([versions(world), world.deployment().status]).toEqual(["1111", "successful"]);
  });

  test("are stopped when their deployment fails", () => {
    const { world, deploymentId } = withCanary();
    world.settle();
    world.do("failDeployment", { deploymentId });
    expect(versions(world)).toBe("0000");
  });

  test("do not change the version with which a lost allocation is replaced", () => {
    const { world } = withCanary();
    world.settle();
    world.lose("a");
    world.settle();
    expect(world.active().filter((alloc) => alloc.nodeName === "b")).toHaveLength(5);
    expect(versions(world)).toBe("00001");
  });

  test("of a system job are a percentage of its nodes, and replace in place", () => {
    const world = new World(["a", "b", "c", "d"].map((name) => ({ name })));
    const spec = { type: "system", group: { Update: { Canary: 50, MinHealthyTime: SECOND } } };
    world.run(spec);
    world.run({ ...spec, env: "2" });
    expect(versions(world)).toBe("0011");
    world.do("promoteDeployment", { deploymentId: world.deployment().id, groups: "all" });
    world.settle();
    expect(versions(world)).toBe("1111");
  });
});

describe("versions", () => {
  const scale = (world, count) =>
    world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", error: false, meta: null });

  test("an unchanged job keeps its version, and changes nothing but an evaluation", () => {
    const world = new World(twoNodes);
    world.run(updating({}));
    const before = [world.job(), world.active()];
    expect(world.run(updating({})).status).toBe("complete");
    expect([world.job(), world.active()]).toEqual(before);
  });

  test("scaling restarts nothing, and takes away the highest indexes", () => {
    const world = new World(twoNodes);
    world.run(updating({}));
    const kept = world.active().filter(({ index }) => index < 2);
    scale(world, 2);
    world.settle();
    expect(world.ids()).toEqual(kept.map(({ id }) => id));
  });

  test("a job that is purged and run again at once starts afresh, after the old one has exited", () => {
    const world = new World([{ name: "a" }]);
    world.run();
    const [old] = world.active();
    world.core.execute("stopJob", { ...world.ref(), purge: true, skipShutdownDelay: false }, world.nowMs);
    world.submit();
    expect(world.active()).toMatchObject([{ jobVersion: 0, waitsFor: [old.id] }]);
    world.settle();
    expect(world.job().summary.main).toMatchObject({ running: 1, complete: 0 });
  });

  test("a refused command changes nothing", () => {
    const world = new World(twoNodes);
    world.run();
    expect(() => world.submit({ job: { NodePool: "nowhere" } })).toThrow(/nonexistent node pool "nowhere"/);
    expect(() => world.submit({ type: "batch" })).toThrow(/cannot update job from type/);
    const nodeIds = [world.node("a").id, "unknown"];
    expect(() => world.do("setDrain", { ...world.drainOrder([]), nodeIds, markEligible: false, meta: null })).toThrow(
      "node not found",
    );
    expect(world.work()).toEqual([]);
    expect(world.node("a").drain).toBeNull();
  });
});

test("template restarts take turns within the update budget", () => {
  const world = new World(twoNodes);
  world.run(updating({ MaxParallel: 2 }));
  for (const alloc of world.active()) world.report(alloc, { restartWanted: 1 });
  const granted = () => world.active().filter((alloc) => world.assignment(alloc).restartGranted === 1).length;
  expect(granted()).toBe(2);
  world.step();
  expect(granted()).toBe(4);
});
