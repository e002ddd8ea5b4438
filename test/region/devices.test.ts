import { describe, expect, test } from "vitest";
import { resourcesToWire } from "../../src/api/wire/allocation-resources.ts";
import { nodeResourcesToWire } from "../../src/api/wire/node.ts";
import { isActive } from "../../src/model/allocation.ts";
import { inWords } from "../../src/model/reasons.ts";
import { finish } from "./batch.ts";
import { jobSpec, SECOND, World, whyUnplaced } from "./world.ts";

/** An id that ends in "!" is unhealthy. */
function gpus(model, ids, attributes = {}) {
  const instances = ids.split(" ").map((id) => (id.endsWith("!") ? { id: id.slice(0, -1), fault: "lost" } : { id }));
  return { vendor: "nvidia", type: "gpu", model, attributes, instances };
}
const t4 = (ids) => gpus("T4", ids, { memory: "15360 MiB", clock: "1100 MHz", driver: "535.10", cores: "40" });
const a100 = (ids) => gpus("A100", ids, { memory: "81920 MiB" });
const node = (name, ...devices) => ({ name, devices });

const rule = (attribute, Operand, RTarget) => ({ LTarget: `\${device.${attribute}}`, Operand, RTarget });
const resources = (...Devices) => ({ Resources: { CPU: 100, MemoryMB: 100, Devices } });
const asking = (id, Count, more = {}, device = {}) => ({
  ...{ id, ...more },
  task: { ...resources({ Name: "nvidia/gpu", Count, ...device }), KillTimeout: 0 },
});
const batch = (id, count, seconds?, device?) =>
  asking(id, count, { type: "batch", group: seconds && { MaxRunDuration: seconds * SECOND } }, device);

const idsOf = (alloc) => alloc.devices.flatMap(({ ids }) => ids).join("+");
const held = (world, id = "app") => world.active(id).map(idsOf).join();
const why = (world, id = "app") => whyUnplaced(world.core.state.queue.blockedEvaluation(world.ref(id)).failures.main);
const explained = (world, id = "app") =>
  world.ask("explainJob", world.ref(id)).Groups.main.Nodes.flatMap(({ Reasons }) => Reasons);

test("each device is given once, and a waiting job gets one when it is freed or appears", () => {
  const world = new World([node("a", t4("0 1 2")), { name: "plain" }]);
  world.run(asking("app", 2));
  world.run(asking("next", 1, { count: 4 }));
  expect([held(world), held(world, "next")]).toEqual(["0+1", "2"]);
  expect(why(world, "next")).toBe("missing devices excludes 1 node; devices: nvidia/gpu exhausted on 1 node");
  expect(explained(world, "next")).toEqual(["device nvidia/gpu: needs 1, has 0 free", "node has no device nvidia/gpu"]);
  expect(world.restart()).toEqual([]);

  const [holder] = world.active();
  world.do("stopJob", { ...world.ref(), purge: false, skipShutdownDelay: false });
  expect(world.active("next").map(({ waitsFor }) => waitsFor)).toEqual([undefined, [holder.id], [holder.id]]);
  world.join(node("plain", t4("9")));
  expect(held(world, "next")).toBe("2,0,1,9");
});

test("an unhealthy device is not given out, and its holder stays", () => {
  const world = new World([node("a", t4("0 1"))]);
  world.run(asking("app", 1, { type: "system" }));
  world.join(node("a", t4("0! 1!")));
  world.run(asking("next", 1));
  expect([held(world), held(world, "next")]).toEqual(["0", ""]);
  expect(explained(world, "next")).toEqual(["device nvidia/gpu: needs 1, has 0 free, and 2 unhealthy"]);
  world.join(node("a", t4("0! 1")));
  expect(held(world, "next")).toBe("1");
});

test("a holder whose device has vanished is misplaced, and is not updated in place", () => {
  const world = new World([node("a", t4("0 1"))]);
  world.run(asking("app", 1));
  const ids = world.ids();
  world.run(asking("app", 1, { job: { Datacenters: ["dc1", "dc2"] } }));
  expect([world.ids(), held(world)]).toEqual([ids, "0"]);

  world.join(node("a", t4("1")));
  expect(inWords(world.active()[0].misplaced)).toBe("node has no device 0 any more");
  world.run(asking("app", 1));
  expect(held(world)).toBe("1");
  world.join({ name: "a" });
  expect(nodeResourcesToWire(world.node("a")).NodeResources.Devices).toBeNull();
});

test.each([
  [{ Name: "gpu" }, "t0"],
  [{ Name: "nvidia/gpu/A100" }, "a0"],
  [{ Name: "amd/gpu" }, ""],
  [{ Count: 3 }, "a0+a1+a2"],
  [{ Count: 4 }, ""],
  [{ Constraints: [rule("attr.memory", ">=", "16 GiB")] }, "a0"],
  [{ Constraints: [rule("attr.memory", ">=", "16GB")] }, "t0"],
  [{ Constraints: [rule("attr.memory", "=", "80 GiB")] }, "a0"],
  [{ Constraints: [rule("attr.memory", ">", "1 GHz")] }, ""],
  [{ Constraints: [rule("attr.memory", ">", "1")] }, ""],
  [{ Constraints: [rule("attr.clock", "=", "1.1 GHz")] }, "t0"],
  [{ Constraints: [rule("attr.cores", ">", "5")] }, "t0"],
  [{ Constraints: [rule("attr.driver", "version", ">= 535.9")] }, "t0"],
  [{ Constraints: [rule("attr.clock", "is_not_set", "")] }, "a0"],
  [{ Constraints: [rule("ids", "set_contains", "a2,a1")] }, "a1"],
  [{ Constraints: [rule("ids", "set_contains", "a2,t1")] }, ""],
  [{ Constraints: [rule("ids", "set_contains_any", "a2,x")] }, "a2"],
  [{ Name: "nvidia/gpu/T4", Constraints: [rule("ids", "!=", "t0")] }, "t1"],
  [{ Affinities: [{ ...rule("model", "=", "A100"), Weight: 50 }] }, "a0"],
  [{ Affinities: [{ ...rule("attr.memory", "<", "20 GiB"), Weight: -50 }] }, "a0"],
])("%j is given %j", (device, ids) => {
  const world = new World([node("a", a100("a0 a1 a2"), t4("t0 t1"))]);
  world.run(asking("app", 1, {}, device));
  expect(held(world)).toBe(ids);
});

test.each([
  [{ Name: "nvidia/" }, "must be TYPE, VENDOR/TYPE"],
  [{ Constraints: [rule("memory", ">", "1 GiB")] }, "is not an attribute of a device"],
  [{ Constraints: [{ Operand: "distinct_hosts" }] }, "cannot be used in a device block"],
])("%j is refused", (device, message) => {
  expect(() => jobSpec(asking("app", 1, {}, device))).toThrow(message);
});

test("a count of 0 asks for nothing", () => {
  const world = new World([{ name: "plain" }]);
  world.run(asking("app", 0));
  expect(world.where()).toBe("plain");
});

test("an affinity chooses the node too, and explain gives a failed constraint's value", () => {
  const world = new World([node("a", t4("t0")), node("b", a100("a0"))]);
  world.run(asking("app", 1, {}, { Affinities: [{ ...rule("model", "=", "A100"), Weight: 50 }] }));
  expect(held(world)).toBe("a0");
  world.run(asking("big", 1, {}, { Constraints: [rule("attr.memory", ">", "20 GiB")] }));
  expect(explained(world, "big")[0]).toBe(
    'device nvidia/gpu: constraint ${device.attr.memory} > 20 GiB: it has "15360 MiB"',
  );
});

test("a task that any device would do for leaves another task the one that it needs", () => {
  const world = new World([node("a", t4("t0"), a100("a0 a1"))]);
  const task = (Name, ...devices) => ({ Name, Driver: "raw_exec", Config: { command: "x" }, ...resources(...devices) });
  world.run({ group: { Tasks: [task("any", { Name: "gpu" }), task("small", { Name: "nvidia/gpu/T4" })] } });
  const [alloc] = world.active();
  expect(resourcesToWire(alloc, world.core.state.version(alloc.versionId)).AllocatedResources.Tasks).toMatchObject({
    any: { Devices: [{ Vendor: "nvidia", Type: "gpu", Name: "A100", DeviceIDs: ["a0"] }] },
    small: { Devices: [{ Name: "T4", DeviceIDs: ["t0"] }] },
  });
  expect(nodeResourcesToWire(world.node("a")).NodeResources.Devices[0].Attributes).toMatchObject({
    memory: { Int: 15360, Unit: "MiB" },
    driver: { String: "535.10" },
  });
});

test("an update takes over its own device, once the old allocation has exited", () => {
  const world = new World([node("a", t4("0"))]);
  world.run(asking("app", 1));
  const ids = world.ids();
  world.run(asking("app", 1, { env: "2" }));
  expect(world.active()).toMatchObject([{ previousId: ids[0], reported: "running", devices: [{ ids: ["0"] }] }]);
});

test("a drain moves as many as there are devices for, as its dry run says", () => {
  const world = new World([node("a", t4("0 1 2"))]);
  world.run(asking("app", 1, { count: 3 }));
  world.join(node("b", t4("8 9")));
  const { Moves, Stranded } = world.ask("previewDrain", world.drainOrder(["a"]));
  expect([Moves.length, Stranded.length]).toEqual([2, 1]);
  world.drain(["a"]);
  world.restart();
  world.settle();
  expect(held(world)).toBe("2,8,9");
});

test("preemption takes only those that hold the devices", () => {
  const world = new World([node("a", t4("0 1 2"))]);
  const config = world.core.state.config();
  world.do("setSchedulerConfig", { config: { ...config, preemption: { ...config.preemption, service: true } } });
  world.run({ id: "plain", job: { Priority: 10 } });
  world.run(asking("pair", 2, { job: { Priority: 20 } }));
  world.run(asking("one", 1, { job: { Priority: 20 } }));
  world.run(asking("app", 2));
  expect([held(world), held(world, "one"), world.where("plain")]).toEqual(["0+1", "2", "a"]);
});

describe("the queue", () => {
  test("keeps whichever devices come free for a large job, and lets other work pass", () => {
    const world = new World([node("a", t4("0 1 2"), a100("a0"))]);
    const small = (id) => batch(id, 1, undefined, { Name: "nvidia/gpu/T4" });
    for (const id of ["x", "y", "z"]) world.run(small(id));
    world.run(batch("large", 2));
    world.run(small("late"));
    finish(world, "z");
    world.restart();
    world.run(batch("any", 1));
    world.run({ id: "plain", type: "batch" });
    expect([held(world, "late"), held(world, "any"), world.where("plain")]).toEqual(["", "a0", "a"]);
    finish(world, "y");
    expect([held(world, "large"), held(world, "late")]).toEqual(["1+2", ""]);
  });

  test("lends a reserved device to work that ends in time", () => {
    const world = new World([node("a", t4("0 1"))]);
    world.run(batch("first", 1, 100));
    world.run(batch("large", 2));
    world.run(batch("long", 1, 200));
    world.run(batch("short", 1, 50));
    expect([held(world, "long"), held(world, "short")]).toEqual(["", "1"]);
  });

  test("starts a gang only when all of it has devices", () => {
    const world = new World([node("a", t4("0 1")), node("b", t4("8 9"))]);
    world.run(batch("first", 1));
    world.run({ ...batch("gang", 2), count: 2, job: { AllAtOnce: true } });
    world.run(batch("late", 1));
    expect([held(world, "gang"), held(world, "late")]).toEqual(["", ""]);
    finish(world, "first");
    expect(held(world, "gang")).toBe("0+1,8+9");
  });

  test("shares by devices where those are what is scarce", () => {
    const world = new World([node("a", t4("0 1 2 3")), { name: "b", memory: 100_000 }]);
    const blank = { description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };
    world.do("putNamespaces", { namespaces: ["red", "blue"].map((name) => ({ ...blank, name })) });
    const submit = (id, Namespace) => world.run({ ...batch(id, 1), job: { Namespace } });
    world.run({ id: "memory", type: "batch", memory: 10_000, job: { Namespace: "blue" } });
    for (const id of ["r1", "r2", "r3", "r4", "r5"]) submit(id, "red");
    submit("b1", "blue");
    const running = () => [...world.core.state.all("allocation")].filter(isActive);
    world.report(running()[1], { status: "complete" });
    expect(running().at(-1).jobId).toBe("b1");
  });
});

describe("a quota", () => {
  function limit(world, devices) {
    const amounts = { cores: 0, cpu: 0, memory: 0, memoryMax: 0, secrets: 0, devices };
    world.do("putQuota", { quota: { name: "q", description: "", amounts, pools: [], variablesMb: 0 } });
    const namespace = { name: "default", description: "", meta: {}, enabledDrivers: [], disabledDrivers: [] };
    world.do("putNamespaces", { namespaces: [{ ...namespace, quota: "q" }] });
  }

  test("counts devices however a job names them, and lets an update through", () => {
    const world = new World([node("a", t4("0 1 2 3"))]);
    limit(world, { "nvidia/gpu": 2 });
    world.run(asking("app", 1, { count: 3 }, { Name: "gpu" }));
    expect([held(world), why(world)]).toEqual(["0,1", 'device nvidia/gpu exhausted: quota "q" allows 2']);
    expect(world.ask("quotaUsages", { names: ["q"] })[0].amounts.devices).toEqual({ "nvidia/gpu": 2 });
    world.run(asking("app", 1, { count: 2, env: "2" }, { Name: "gpu" }));
    expect(world.active().map(({ jobVersion }) => jobVersion)).toEqual([1, 1]);
    world.run(asking("next", 1));
    expect(held(world, "next")).toBe("");
    limit(world, { "nvidia/gpu": 3 });
    expect(world.active("next")).toHaveLength(1);
  });

  test("keeps a repair off a model that is used up, until it is raised", () => {
    const world = new World([node("a", t4("t0"))]);
    limit(world, { "nvidia/gpu/A100": 0 });
    world.run(asking("app", 1));
    world.join(node("b", a100("a0")));
    world.join(node("a", t4("t0!")));
    world.do("stopAllocation", { ...world.ref(), allocId: world.ids()[0], skipShutdownDelay: false });
    world.settle();
    expect([held(world), why(world)]).toEqual(["", 'device nvidia/gpu/A100 exhausted: quota "q" allows 0']);
    limit(world, { "nvidia/gpu/A100": 1 });
    expect(held(world)).toBe("a0");
  });

  test("lets a move have only the models that are open, as its dry run says", () => {
    const world = new World([node("a", t4("t0 t1"))]);
    limit(world, { "nvidia/gpu/A100": 0, gpu: 2 });
    world.run(asking("app", 1, { count: 2 }, { Affinities: [{ ...rule("model", "=", "A100"), Weight: 50 }] }));
    world.join(node("b", a100("a0 a1"), t4("t8")));
    const { Moves, Stranded } = world.ask("previewDrain", world.drainOrder(["a"]));
    expect([Moves.length, Stranded.length]).toEqual([1, 1]);
    world.drain(["a"]);
    world.settle();
    expect(held(world).split(",").sort()).toEqual(["t1", "t8"]);
    world.join(node("c", t4("t9")));
    world.settle();
    expect(held(world).split(",").sort()).toEqual(["t8", "t9"]);
  });

  test("of 0 forbids a model", () => {
    const world = new World([node("a", a100("a0"), t4("t0 t1"))]);
    limit(world, { "nvidia/gpu/A100": 0 });
    world.run(asking("any", 1));
    world.run(asking("app", 1, {}, { Constraints: [rule("model", "!=", "A100")] }));
    expect([held(world, "any"), held(world)]).toEqual(["", "t0"]);
  });
});
