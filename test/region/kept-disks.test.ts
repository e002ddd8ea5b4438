import { describe, expect, test } from "vitest";
import { World } from "./world.ts";

const DAY_MS = 86_400_000;
const group = { EphemeralDisk: { Sticky: true, Migrate: true } };

const listed = (world) => world.ask("keptDisks", { namespaces: null, jobId: null });
const stop = (world, purge = false) => world.do("stopJob", { ...world.ref(), purge, skipShutdownDelay: false });
const scale = (world, count) =>
  world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", error: false, meta: null });

/** The job runs on b, which is not where it would be placed now. `giveUp` takes its slot away, and it leaves a disk. */
function leaveDisk(giveUp = stop) {
  const world = new World([{ name: "b" }]);
  world.run({ group });
  const [first] = world.active();
  world.join({ name: "a" });
  giveUp(world);
  world.report(first, { status: "complete", diskBytes: 4096 });
  return { world, first };
}

describe("a sticky disk goes to its slot's next allocation", () => {
  test.each([
    ["job stop and job run", stop, (world) => world.submit({ group })],
    ["scaling to zero and back", (world) => scale(world, 0), (world) => scale(world, 1)],
  ])("after %s, a collection and a restart", (_, giveUp, wantAgain) => {
    const { world, first } = leaveDisk(giveUp);
    world.do("collectGarbage");
    world.restart();
    wantAgain(world);
    expect(world.active()).toMatchObject([{ nodeName: "b", disk: { allocId: first.id, via: "local" } }]);

    world.report(world.active()[0], { diskReceived: true, diskTaken: true });
    world.settle();
    expect([listed(world), world.core.state.allocation(first.id)]).toEqual([[], undefined]);
  });

  test("even if one in between was stopped before it could take it", () => {
    const { world, first } = leaveDisk();
    for (const act of [
      () => world.submit({ group }),
      () => stop(world),
      () => world.settle(),
      () => world.submit({ group }),
    ])
      act();
    expect(world.active()[0].disk).toEqual({ allocId: first.id, via: "local" });
  });

  test("even if its node was drained and switched off while the job was stopped", () => {
    const { world, first } = leaveDisk();
    world.drain(["b"]);
    world.settle();
    world.lose("b");
    world.do("collectGarbage");
    world.submit({ group });
    expect(world.active()).toMatchObject([{ nodeName: "a", disk: { allocId: first.id, via: "download" } }]);
  });

  test("but not after a purge, although it is kept", () => {
    const { world, first } = leaveDisk();
    stop(world, true);
    world.submit({ group });
    expect(world.active()[0].disk).toBeUndefined();
    expect(listed(world)).toMatchObject([{ ID: first.id }]);
  });
});

test("a disk that nothing took is listed for seven days, whatever is collected, and then deleted", () => {
  const { world, first } = leaveDisk();
  const ExpiresAt = new Date(world.nowMs + 7 * DAY_MS).toISOString();
  world.lose("a", "b");
  world.pass(3 * DAY_MS);
  world.do("collectGarbage");
  world.restart();
  expect(listed(world)).toMatchObject([{ ID: first.id, JobID: "app", NodeName: "b", SizeBytes: 4096, ExpiresAt }]);

  world.pass(Date.parse(ExpiresAt) - world.nowMs - 1);
  world.revive("b");
  expect(world.assignment(first).discardDisk).toBeUndefined();
  world.pass(1);
  expect([listed(world), world.assignment(first).discardDisk]).toEqual([[], true]);
});

test.each([
  ["could not be uploaded", "failed"],
  ["was uploaded, but not found by its successor", "done"],
])("a disk that %s stays on its node", (_, upload) => {
  const world = new World([{ name: "a" }]);
  world.run({ group });
  const [first] = world.active();
  world.join({ name: "b" });
  world.drain(["a"]);
  world.report(first, { status: "complete", diskBytes: 1 });
  world.report(first, { status: "complete", diskBytes: 1, upload });
  world.report(world.active()[0], { diskReceived: true, diskTaken: false });
  expect(listed(world)).toMatchObject([{ ID: first.id, ExpiresAt: expect.any(String) }]);
  expect(world.node("a").drain).toBeNull();
});

test("a disk on a silent node is listed, and keeps that node from being collected", () => {
  const world = new World([{ name: "a" }]);
  world.run({ group });
  world.join({ name: "b" });
  world.lose("a");
  world.settle();
  world.do("collectGarbage");
  expect(listed(world)).toMatchObject([{ NodeName: "a", SizeBytes: null, ExpiresAt: null }]);
});

test("a disk cannot be deleted while a successor is about to take it", () => {
  const { world, first } = leaveDisk();
  world.submit({ group });
  expect(() => world.do("deleteDisk", { allocId: first.id })).toThrow(/about to take the disk/);
  stop(world);
  world.do("deleteDisk", { allocId: first.id });
  world.settle();
  world.submit({ group });
  expect([world.active()[0].disk, listed(world)]).toEqual([undefined, []]);
});

test("a system job's disk keeps its down node from being collected", () => {
  const world = new World([{ name: "a" }, { name: "b" }]);
  world.run({ type: "system", group: { EphemeralDisk: { Sticky: true } } });
  const ids = world.ids();
  world.lose("a");
  world.do("collectGarbage");
  world.join({ name: "a" });
  expect(world.ids()).toEqual(ids);
});

test("a disk does not expire while its job waits for a place", () => {
  const { world, first } = leaveDisk();
  world.submit({ group, memory: 99_000 });
  world.nowMs += 8 * DAY_MS;
  world.work();
  world.submit({ group });
  expect(world.active()).toMatchObject([{ disk: { allocId: first.id, via: "local" } }]);
});

test("the disk of a collected job does not keep the bulk of that job in memory, and is still used", () => {
  const world = new World([{ name: "a" }]);
  world.run({ group, task: { Env: { BULK: "x".repeat(100_000) } } });
  const [first] = world.active();
  stop(world);
  world.report(first, { status: "complete", diskBytes: 4096 });
  world.do("collectGarbage");
  expect(JSON.stringify([...world.core.state.all("version")]).length).toBeLessThan(2500);
  world.submit({ group });
  expect(world.active()).toMatchObject([{ disk: { allocId: first.id, via: "local" } }]);
});
