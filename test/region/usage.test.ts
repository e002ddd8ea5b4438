import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { usageReportSchema } from "../../src/model/protocol/usage.ts";
import { hostIn, sampleBytes, sampleOf, tasksIn } from "../../src/region/usage/node-sample.ts";
import { startRegion } from "./forgetful-region.ts";
import { usageReport } from "./usage-reports.ts";
import { jobSpec, World } from "./world.ts";

const EVERY_MS = 10_000;
const WANTED_MS = 300_000;

function report(world: World, name: string, tasks) {
  world.core.usage.take(world.node(name).id, usageReport(tasks), world.nowMs);
}

const usageBytes = (world: World) => world.core.state.memory.uses().get("usage");

test("a sample gives back all that was reported, in under 40 bytes a task", () => {
  const figures = { userPercent: 123.45, systemPercent: 0.5, busyMs: 9e9, rssBytes: 5 * 2 ** 30 + 1, swapBytes: 0 };
  const tasks = Array.from({ length: 100 }, (_, index) => {
    const task = { allocId: `id${index}`, name: "main", condition: "running", restarts: index, oomKills: 1 };
    return { ...task, figures: index === 7 ? undefined : { ...figures, throttledMs: 127, usageBytes: 128 } };
  });
  const whole = usageReportSchema.parse({ ...usageReport([]), tasks });
  const sample = sampleOf(whole, 0, 1);
  expect({ host: hostIn(sample), tasks: tasksIn(sample) }).toEqual(whole);
  expect(tasksIn(sample, "id50")).toEqual([tasks[50]]);
  expect(sampleBytes(sample)).toBeLessThan(4000);
});

test("a group's usage sums what is fresh, and says how much that is", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run({ type: "system" });
  const [onA, onB] = world.ids();
  const { usage } = world.core;
  const group = () => usage.ofGroup(world.ref(), "main", world.nowMs);
  report(world, "a", [{ allocId: onA }]);
  expect([group().measured, usageBytes(world)]).toEqual([0, 0]);

  usage.watchJob(world.ref(), world.nowMs);
  report(world, "a", [{ allocId: onA, cpuPercent: 10, memoryMb: 30 }]);
  world.pass(2 * EVERY_MS);
  report(world, "b", [{ allocId: onB, cpuPercent: 5, memoryMb: 20 }]);
  expect(group()).toMatchObject({ running: 2, measured: 2, cpuMhz: 150, memoryMb: 50, reservedCpuMhz: 200 });
  world.pass(EVERY_MS);
  expect(group()).toMatchObject({ running: 2, measured: 1, cpuMhz: 50, reservedMemoryMb: 100 });

  // A node speaks only for its own.
  report(world, "b", [{ allocId: onA, cpuPercent: 99 }]);
  expect(group()).toMatchObject({ measured: 0, oldestAtMs: null });
  expect(world.commit()).toEqual([]);
});

test("an allocation has no usage while a task that should run has none", () => {
  const world = new World([{ name: "a" }]);
  const [main] = jobSpec().TaskGroups[0].Tasks;
  world.run({ group: { Tasks: [main, { ...main, Name: "helper", Lifecycle: { Hook: "prestart", Sidecar: true } }] } });
  const [alloc] = world.active();
  const { usage } = world.core;
  usage.watchJob(world.ref(), world.nowMs);
  const whole = usageReport(["main", "helper"].map((task) => ({ allocId: alloc.id, task, memoryMb: 10 })));
  const memoryWith = (change) => {
    usage.take(alloc.nodeId, { ...whole, tasks: [{ ...whole.tasks[0], ...change }, whole.tasks[1]] }, world.nowMs);
    return usage.ofAllocation(alloc, world.nowMs)?.memoryMb;
  };
  expect(memoryWith({})).toBe(20);
  expect(memoryWith({ figures: undefined })).toBeUndefined();
  expect(memoryWith({ condition: "pending", figures: undefined })).toBeUndefined();
});

test("charts keep the latest points, and all memory comes back when nobody looks", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const [allocId] = world.ids();
  const look = () => [
    world.ask("jobUsage", world.ref()).Groups.main,
    world.ask("nodeUsage", { nodeId: world.node("a").id }),
  ];
  expect(look()).toMatchObject([{ Running: 1, Measured: 0, Current: null, Samples: [] }, { Current: null }]);
  for (let memoryMb = 1; memoryMb <= 70; memoryMb++) {
    world.pass(EVERY_MS);
    report(world, "a", [{ allocId, cpuPercent: 5, memoryMb }]);
    look();
  }
  const [group, node] = look();
  expect(group.Samples.map(({ MemoryMB }) => MemoryMB)).toEqual(Array.from({ length: 60 }, (_, index) => 11 + index));
  expect(group.Current).toMatchObject({ CPU: 50, MemoryMB: 70, ReservedCPU: 100, ReservedMemoryMB: 100 });
  expect(node).toMatchObject({ TotalCPU: 4000, Current: { CPU: 2000, MemoryMB: 1000, ReservedMemoryMB: 100 } });
  expect(usageBytes(world)).toBeGreaterThan(0);

  world.pass(WANTED_MS);
  world.core.usage.tidy(world.nowMs);
  expect([usageBytes(world), world.core.usage.interest.everyMsOf(world.node("a").id)]).toEqual([0, 0]);
});

test("scraped usage takes only memory that is free, keeps no work out, and leaves room for a watched job", () => {
  const names = Array.from({ length: 30 }, (_, index) => `n${index}`);
  const world = new World(names.map((name) => ({ name })));
  world.run();
  const [alloc] = world.active();
  const { usage, state } = world.core;
  world.leaveRoom(1000);
  usage.interest.noteScrape(world.nowMs);
  usage.watchJob(world.ref(), world.nowMs);
  for (const name of names.filter((each) => each !== alloc.nodeName)) report(world, name, []);
  const measured = names.filter((name) => usage.freshSample(world.node(name), world.nowMs));
  expect([measured.length > 0, measured.length < 29, state.memory.freeBytes >= 0]).toEqual([true, true, true]);
  expect(state.memory.hasRoom("new work", 900)).toBe(true);
  report(world, alloc.nodeName, [{ allocId: alloc.id }]);
  expect(usage.ofAllocation(alloc, world.nowMs)).not.toBeNull();
});

test("many nodes report less often, but not those of a watched job", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run();
  const { usage, state } = world.core;
  usage.interest.noteScrape(world.nowMs);
  state.indexes.readyNodes = 10_000;
  const paces = () => ["a", "b"].map((name) => usage.interest.everyMsOf(world.node(name).id)).sort();
  expect(paces()).toEqual([80_000, 80_000]);
  usage.watchJob(world.ref(), world.nowMs);
  expect(paces()).toEqual([EVERY_MS, 80_000]);
});

test("a poll is answered when its node's usage is wanted and when that ends, unless the agent cannot measure", async () => {
  const region = await startRegion();
  const { engine } = region;
  const { createIndex, modifyIndex, ...fingerprint } = new World([{ name: "model" }]).node("model");
  const told = { new: [], old: [] };
  function poll(id: string, nodeRevision: number, usageEveryMs: number | undefined) {
    engine.standingPoll(id, { known: {}, nodeRevision, watches: {}, usageEveryMs }, ({ value }) => {
      told[id].push(value.usageEveryMs);
      poll(id, value.node.revision, id === "old" ? undefined : (value.usageEveryMs ?? 0));
    });
  }
  async function pass(ms: number) {
    for (const endMs = region.nowMs + ms; region.nowMs < endMs; await settle()) {
      region.nowMs += 5000;
      await engine.tick();
      for (const id of Object.keys(told)) await engine.renew(id, false);
    }
  }
  for (const id of Object.keys(told)) await engine.execute("registerNode", { ...fingerprint, id, name: id });
  poll("new", 0, 0);
  poll("old", 0, undefined);
  await pass(60_000);
  const { commits } = (await engine.counters()).value;
  expect(told).toEqual({ new: [undefined], old: [undefined] });

  for (const nodeId of Object.keys(told)) await engine.ask("nodeUsage", { nodeId });
  await settle();
  expect(told).toEqual({ new: [undefined, EVERY_MS], old: [undefined] });
  await engine.reportUsage("new", usageReport([]));
  expect((await engine.ask("nodeUsage", { nodeId: "new" })).value.Current).toMatchObject({ MemoryMB: 1000 });

  await pass(WANTED_MS + 10_000);
  expect(told).toEqual({ new: [undefined, EVERY_MS, undefined], old: [undefined] });
  expect((await engine.counters()).value).toMatchObject({ commits, memoryBytes: { usage: 0 } });
});
