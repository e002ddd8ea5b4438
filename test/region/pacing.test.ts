import { expect, test } from "vitest";
import { NodesToWake } from "../../src/region/engine/nodes-to-wake.ts";
import { WakeWindow } from "../../src/region/engine/wake-window.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec, World } from "./world.ts";

const DAY_MS = 86_400_000;
const { createIndex, modifyIndex, ...fingerprint } = new World([{ name: "model" }]).node("model");

/** A region whose nodes all have a poll parked. `woken` lists them as their polls are answered. */
async function withNodes(count: number, heartbeatTtlMs = DAY_MS) {
  const region = await startRegion({ heartbeatTtlMs });
  const woken = [];
  for (let position = 0; position < count; position++) {
    const id = `node-${position}`;
    const { index } = await region.engine.execute("registerNode", { ...fingerprint, id, name: id });
    const poll = region.engine.poll(id, { known: {}, nodeRevision: index, watches: {} });
    poll.then(({ value }) => woken.push({ id, reply: value }));
  }
  const pollAgain = ({ id, reply }) =>
    region.engine.poll(id, { known: reply.allocations, nodeRevision: reply.node.revision, watches: {} });
  async function wokenAfter(ms: number) {
    region.nowMs += ms;
    await region.engine.tick();
    await region.engine.execute("collectGarbage", {});
    return woken.length;
  }
  return { engine: region.engine, woken, pollAgain, wokenAfter };
}

const systemJob = (groups: number) => {
  const job = jobSpec({ type: "system", cpu: 20, memory: 20 });
  const TaskGroups = Array.from({ length: groups }, (_, position) => ({ ...job.TaskGroups[0], Name: `g${position}` }));
  return { job: { ...job, TaskGroups } };
};

test("many nodes with news are woken a few at a time, even if the first never come back", async () => {
  const { engine, woken, wokenAfter } = await withNodes(100);
  await engine.execute("registerJob", systemJob(1));
  expect([await wokenAfter(0), await wokenAfter(500), await wokenAfter(500)]).toEqual([40, 80, 100]);
  expect(woken.map(({ reply }) => reply.assignments.length)).toEqual(Array(100).fill(1));
});

test("fewer are woken at a time if each is told more", async () => {
  const { engine, wokenAfter } = await withNodes(50);
  await engine.execute("registerJob", systemJob(12));
  expect(await wokenAfter(0)).toBe(20);
});

test.each([
  { first: 50, second: 50, early: 2 },
  { first: 60, second: 50, early: 20 },
])("news of priority $first wakes $early nodes while an evaluation of priority $second waits", async (race) => {
  const { engine, woken } = await withNodes(100);
  const submit = (ID, Priority) => engine.execute("registerJob", { job: { ...systemJob(12).job, ID, Priority } });
  await Promise.all([submit("first", race.first), submit("second", race.second)]);
  await engine.execute("collectGarbage", {});
  expect(woken.filter(({ reply }) => reply.assignments.length === 12)).toHaveLength(race.early);
});

test("news gives way to evaluations for five seconds at most", () => {
  const queue = new NodesToWake();
  queue.add("a", 1000, 50);
  queue.add("b", 4000, 50);
  queue.delete("a");
  expect([queue.defersTo(50, 5999), queue.defersTo(50, 6000)]).toEqual([true, false]);
  queue.delete("b");
  queue.add("c", 7000, 10);
  expect([queue.defersTo(10, 7000), queue.defersTo(null, 7000)]).toEqual([true, false]);
});

test("while nodes keep coming back, only one that has been overtaken loses its place", async () => {
  const { engine, woken, pollAgain, wokenAfter } = await withNodes(100);
  await engine.execute("registerJob", systemJob(1));
  await wokenAfter(0);
  pollAgain(woken[3]);
  expect(await wokenAfter(0)).toBe(41);
  expect(await wokenAfter(500)).toBe(44);
});

test("nodes that poll at one moment are renewed evenly, and then once in each half of the TTL", async () => {
  const { woken, pollAgain, wokenAfter } = await withNodes(300, 60_000);
  const byThirds = [await wokenAfter(10_000), await wokenAfter(10_000), await wokenAfter(10_000)];
  expect(byThirds.map((count) => Math.round(count / 10))).toEqual([10, 20, 30]);

  let isRenewed = false;
  const last = woken.at(-1);
  pollAgain(last).then(() => {
    isRenewed = true;
  });
  await wokenAfter(29_000);
  expect(isRenewed).toBe(false);
  await wokenAfter(1000);
  expect(isRenewed).toBe(true);
});

test("nodes spread their reconnections by how many they are, within a sixth of the TTL", async () => {
  const spreadAmong = async (count: number) => {
    const { engine } = await withNodes(count, 60_000);
    return (await engine.poll("node-0", { known: {}, nodeRevision: 0, watches: {} })).value.reconnectWithinMs;
  };
  expect([await spreadAmong(3), await spreadAmong(1000), await spreadAmong(5500)]).toEqual([6, 2000, 10_000]);
});

test("a reload does not end a wait for what it has not changed", async () => {
  const region = await startRegion({ fenceIndex: 7 });
  const isOver = (index: number) => region.engine.loop.watches.mayHaveChanged("variable", index);
  expect([isOver(5), isOver(6)]).toEqual([true, false]);
});

const noteReturn = (window: WakeWindow, tookMs: number, awakeWeight = window.size) =>
  window.noteReturn({ weight: 10, awakeWeight, tookMs }, true);

/** Nodes take `distanceMs`, and wait behind the others that are awake, each of which costs the region `costMs`. */
function settledSize(window: WakeWindow, distanceMs: number, costMs: number) {
  for (let node = 0; node < 50_000; node++) {
    const queueMs = node === 0 ? 0 : (window.size / 10) * costMs;
    noteReturn(window, Math.max(distanceMs, queueMs));
  }
  return window.size / 10;
}

test.each([
  { distanceMs: 5, costMs: 1 },
  { distanceMs: 50, costMs: 1 },
  { distanceMs: 400, costMs: 1 },
  { distanceMs: 50, costMs: 10 },
])("at $distanceMs ms away and $costMs ms a node, the region is kept busy and its queue short", (path) => {
  const awakeMs = settledSize(new WakeWindow(), path.distanceMs, path.costMs) * path.costMs;
  expect(awakeMs).toBeGreaterThan(path.distanceMs);
  expect(awakeMs - path.distanceMs).toBeLessThan(250);
});

test("a store that moves further away is not taken for a queue for long", () => {
  const window = new WakeWindow();
  settledSize(window, 5, 1);
  expect(settledSize(window, 900, 1)).toBeGreaterThan(900);
});

test("a few slow nodes do not hold back the others", () => {
  const window = new WakeWindow();
  for (let node = 0; node < 1000; node++) noteReturn(window, node % 5 === 0 ? 3000 : 20);
  expect(window.size).toBeGreaterThan(new WakeWindow().size);
});

test("a few quick nodes do not hide the queue that the others wait in", () => {
  const window = new WakeWindow();
  for (let node = 0; node < 5000; node++) noteReturn(window, node % 5 === 0 ? 20 : window.size / 10);
  expect(window.size / 10).toBe(220);
});

test("a few near nodes do not make the distance of the others look like a queue", () => {
  const window = new WakeWindow();
  for (let node = 0; node < 5000; node++) noteReturn(window, node % 5 === 0 ? 5 : 400);
  expect(window.size).toBeGreaterThan(10 * new WakeWindow().size);
});

test("a backlog does not close the window of a region that is far from its store", () => {
  const window = new WakeWindow();
  const before = settledSize(window, 100, 1);
  for (let node = 0; node < 5000; node++) noteReturn(window, 110, window.sizeInBacklog);
  expect(window.size / 10).toBeGreaterThanOrEqual(before);
});

test("a window that is not filled does not grow beyond what has been seen to work", () => {
  const window = new WakeWindow();
  for (let node = 0; node < 5000; node++) noteReturn(window, 50, 100);
  expect(window.size).toBe(500);
});
