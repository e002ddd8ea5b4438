import { describe, expect, test } from "vitest";
import { causeOf } from "../../src/model/evaluation.ts";
import { inWords } from "../../src/model/reasons.ts";
import { SECOND, World } from "./world.ts";

const NO_LIMITS = { cores: 0, cpu: 0, memory: 0, memoryMax: 0, secrets: 0 };

function setQuota(world, { pools = {}, variablesMb = 0, ...amounts }) {
  const ofPools = Object.entries(pools).map(([pool, limits]) => ({ pool, amounts: { ...NO_LIMITS, ...limits } }));
  const quota = { name: "q", description: "", amounts: { ...NO_LIMITS, ...amounts }, pools: ofPools, variablesMb };
  world.do("putQuota", { quota });
}

function attach(world, name, quota) {
  const namespace = { name, description: "", meta: {}, enabledDrivers: [], disabledDrivers: [], quota };
  world.do("putNamespaces", { namespaces: [namespace] });
}

function underQuota(limits, nodes = [{ name: "a" }, { name: "b" }]) {
  const world = new World(nodes);
  setQuota(world, limits);
  attach(world, "default", "q");
  return world;
}

const usage = (world) => world.ask("quotaUsages", { names: ["q"] })[0];
const blocked = (world, id = "app") => world.core.state.queue.blockedEvaluation(world.ref(id));
const why = (world, id) => inWords(causeOf(blocked(world, id).failures.main));
const resources = (Resources) => ({ task: { Resources: { CPU: 100, MemoryMB: 100, ...Resources } } });
const finish = (world, id) => world.report(world.active(id)[0], { status: "complete" });

test.each(["service", "batch", "system", "sysbatch"])(
  "a %s job is placed as far as the quota goes, and on when it is raised",
  (type) => {
    const world = underQuota({ memory: 250 }, [{ name: "a" }, { name: "b" }, { name: "c" }]);
    world.run({ type, count: type.startsWith("sys") ? 1 : 3 });
    expect(world.active()).toHaveLength(2);
    expect(why(world)).toBe('memory exhausted: quota "q" allows 250 MB');
    expect(world.records("reservation")).toEqual([]);
    expect(world.restart()).toEqual([]);
    setQuota(world, { memory: 300 });
    expect([world.active().length, usage(world).amounts.memory, blocked(world)]).toEqual([3, 300, undefined]);
  },
);

test.each([
  [{ cpu: 299 }, {}, 2],
  [{ cores: 2 }, { CPU: 0, Cores: 2 }, 1],
  [{ cores: -1 }, { CPU: 0, Cores: 1 }, 0],
  [{ cores: -1 }, {}, 3],
  [{ cpu: 2500 }, { CPU: 0, Cores: 1 }, 2],
  [{ memoryMax: 250 }, {}, 2],
  [{ memoryMax: 1000 }, { MemoryMaxMB: 600 }, 1],
  [{ memoryMax: 5000 }, { MemoryMaxMB: -1 }, 1],
  [{ secrets: 25 }, { SecretsMB: 10 }, 2],
  [{ memory: 310 }, { SecretsMB: 10 }, 2],
])("under %j, of three allocations with %j, %i are placed", (limits, asked, placed) => {
  const world = underQuota(limits);
  world.run({ count: 3, ...resources(asked) });
  expect(world.active()).toHaveLength(placed);
});

test("a node pool's limit holds its own jobs and those that may go anywhere, and no others", () => {
  const world = underQuota({ pools: { gpu: { memory: 200 } } }, [{ name: "a" }, { name: "g", pool: "gpu" }]);
  world.run({ id: "plain", count: 5 });
  world.run({ id: "gpu", count: 3, job: { NodePool: "gpu" } });
  world.run({ id: "any", job: { NodePool: "all" } });
  expect(["plain", "gpu", "any"].map((id) => world.active(id).length)).toEqual([5, 2, 0]);
  expect(why(world, "gpu")).toContain("allows 200 MB in node pool gpu");
  expect([usage(world).amounts.memory, usage(world).pools[0].amounts.memory]).toEqual([700, 200]);
});

test("namespaces share their quota, other namespaces pass them, and one that leaves it frees its share", () => {
  const world = underQuota({ memory: 200 });
  attach(world, "sister", "q");
  attach(world, "free", undefined);
  world.run({ id: "hog", count: 2, job: { Namespace: "sister" } });
  world.run({ type: "batch" });
  expect(world.submit({ id: "other", type: "batch", job: { Namespace: "free" } }).failures).toBeUndefined();
  expect(world.active()).toEqual([]);
  attach(world, "sister", undefined);
  expect(world.active()).toHaveLength(1);
});

test("what is being stopped counts until it has exited", () => {
  const world = underQuota({ memory: 100 });
  world.run({ id: "old" });
  world.do("stopJob", { ...world.ref("old"), purge: true });
  world.submit();
  expect(world.active()).toEqual([]);
  world.settle();
  expect(world.active()).toHaveLength(1);
});

test("waiting jobs go on in order, at a few evaluations for each completion", () => {
  const world = underQuota({ memory: 200 });
  for (let n = 0; n < 200; n++) world.submit({ id: `j${n}`, type: "batch" });
  const before = world.core.evaluations;
  for (let n = 0; n < 10; n++) {
    finish(world, `j${n}`);
    expect([2, 3].map((ahead) => world.active(`j${n + ahead}`).length)).toEqual([1, 0]);
  }
  expect(world.core.evaluations - before).toBeLessThan(40);
});

test("a waiting job reserves no more than its quota allows, and nothing once that is used up", () => {
  const world = underQuota({ memory: 9100 }, [{ name: "a" }, { name: "b" }]);
  world.run({ id: "filler", type: "batch", count: 2, memory: 3000 });
  world.submit({ type: "batch", count: 2, memory: 3000 });
  expect(world.records("reservation")).toHaveLength(1);
  world.submit({ id: "service", memory: 200 });
  expect(world.records("reservation")).toEqual([]);
  expect(why(world)).toContain("quota");
});

test("a gang that its quota would take only in part places and reserves nothing, until all of it fits", () => {
  const world = underQuota({ memory: 12_000 });
  world.run({ id: "filler", type: "batch", count: 2, memory: 3000 });
  world.submit({ type: "batch", count: 2, memory: 3000, job: { AllAtOnce: true } });
  expect(world.records("reservation")).toHaveLength(2);
  setQuota(world, { memory: 10_000 });
  expect(world.records("reservation")).toEqual([]);
  finish(world, "filler");
  expect([world.active(), world.records("reservation").length]).toEqual([[], 2]);
  setQuota(world, { memory: 5000 });
  finish(world, "filler");
  expect([world.active(), world.records("reservation"), why(world)]).toEqual([
    [],
    [],
    expect.stringContaining("quota"),
  ]);
  setQuota(world, { memory: 6000 });
  expect(world.active()).toHaveLength(2);
});

test("a plan shows the quota, and leaves no trace in its usage", () => {
  const world = underQuota({ memory: 200 });
  world.run();
  expect(world.plan({ count: 3 }).failures.main).toMatchObject({ unplaced: 1, cause: { code: "quota" } });
  expect(usage(world).amounts.memory).toBe(100);
});

describe.each([200, 50])("with 200 MB in use, a quota of %i MB", (memory) => {
  function full(options = {}) {
    const world = underQuota({ memory: 200 });
    world.run({ count: 2, ...options });
    world.submit({ id: "eager", type: "batch", job: { Priority: 90 } });
    setQuota(world, { memory });
    return world;
  }

  function expectWell(world, version) {
    world.settle();
    expect(world.active().map(({ reported, jobVersion }) => `${reported} ${jobVersion}`)).toEqual(
      Array(2).fill(`running ${version}`),
    );
    expect([blocked(world), world.active("eager"), usage(world).amounts.memory]).toEqual([undefined, [], 200]);
  }

  test.each([
    ["a rolling update", { env: "2", group: { Update: { MaxParallel: 2 } } }],
    ["an update in place", { task: { KillSignal: "SIGHUP" } }],
    ["an update that pulls images", { task: { Driver: "docker", Config: { image: "a" } } }],
    ["canaries", { env: "2", group: { Update: { Canary: 2, AutoPromote: true } } }],
  ])("lets %s through", (_name, change) => {
    const world = full();
    expect(world.submit({ count: 2, ...change }).failures).toBeUndefined();
    expectWell(world, 1);
    expect(world.deployment().status).toBe("successful");
  });

  test.each([false, true])("lets a drain through, with surge %s", (surge) => {
    const world = full();
    const { nodeName } = world.active()[0];
    world.drain([nodeName], { surge });
    expectWell(world, 0);
    expect([world.node(nodeName).drain, world.where().includes(nodeName)]).toEqual([null, false]);
  });

  test("keeps a failed allocation's share through its reschedule delay", () => {
    const world = full();
    world.report(world.active()[0], { status: "failed" });
    world.pass(60_000);
    expectWell(world, 0);
  });

  test("replaces what a lost node had", () => {
    const world = full();
    world.lose(world.active()[0].nodeName);
    expectWell(world, 0);
  });

  test("holds an update that needs more, and the old version runs on", () => {
    const world = full();
    const before = world.ids();
    world.run({ count: 2, memory: 150 });
    expect([world.ids(), why(world)]).toEqual([before, expect.stringContaining("memory exhausted")]);
    world.do("stopJob", world.ref("eager"));
    setQuota(world, { memory: 300 });
    world.settle();
    expect([world.deployment().status, usage(world).amounts.memory]).toEqual(["successful", 300]);
  });
});

test("a service that has given up frees its share", () => {
  const world = underQuota({ memory: 100 });
  world.run({ group: { ReschedulePolicy: { Attempts: 0, Unlimited: false, Interval: 3600 * SECOND } } });
  world.submit({ id: "next" });
  world.report(world.active()[0], { status: "failed" });
  expect(world.active("next")).toHaveLength(1);
});

test("a system job's share on a lost node goes to a node that joins", () => {
  const world = underQuota({ memory: 300 }, [{ name: "a" }, { name: "b" }, { name: "c" }]);
  world.run({ type: "system" });
  world.lose("a");
  world.join({ name: "d" });
  world.settle();
  expect(world.where()).toBe("b,c,d");
});

test("variables may grow up to the quota, and beyond it may still be replaced by no larger ones", () => {
  const world = underQuota({ variablesMb: 1 });
  const put = (path, length) =>
    world.do("putVariable", { namespace: "default", path, sealedItems: "x".repeat(length) });
  put("a", 800_000);
  expect(() => put("b", 700_000)).toThrow('quota "q" allows 1 MB of variables');
  world.restart();
  expect(usage(world).variablesMb).toBe(1);
  setQuota(world, { variablesMb: -1 });
  put("a", 800_000);
  expect(() => put("a", 800_010)).toThrow("allows 0 MB");
  world.do("deleteVariable", { namespace: "default", path: "a" });
  expect(usage(world).variablesMb).toBe(0);
});

test("a namespace cannot name a quota that does not exist, nor lose one to a deletion", () => {
  const world = underQuota({});
  expect(() => attach(world, "team", "other")).toThrow('nonexistent quota "other"');
  expect(() => world.do("deleteQuota", { name: "q" })).toThrow("is in use");
  attach(world, "default", undefined);
  world.do("deleteQuota", { name: "q" });
  expect(usage(world)).toBeUndefined();
});
