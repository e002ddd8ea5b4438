import { describe, expect, test } from "vitest";
import { encode } from "../../src/model/codec.ts";
import { isCurrentVersion } from "../../src/model/job-record.ts";
import { jobSpec, World } from "./world.ts";

const BULK = "x".repeat(50_000);
const PARENT = { type: "batch", env: BULK, job: { Meta: { BULK }, ParameterizedJob: { MetaOptional: ["who"] } } };

const versionOf = (world, jobId) => world.core.state.version(world.job(jobId).versionId);
const heldIds = (world) => [...world.core.state.all("version")].map(({ id }) => id).sort((a, b) => a - b);
const storedLength = (version) => encode("version", version).length;
const stop = (world, jobId, purge = false) => world.do("stopJob", { ...world.ref(jobId), purge });
const scale = (world, count, group = "main") =>
  world.do("scaleJob", { ...world.ref(), group, count, message: "", error: false, meta: null });

function dispatch(world, input = {}) {
  const defaults = { payload: btoa("hello"), meta: { who: "world" }, idempotencyToken: "", idPrefix: "" };
  return world.do("dispatchJob", { ...world.ref(), ...defaults, ...input }).childId;
}

function withParent(options = {}) {
  const world = new World([{ name: "a" }]);
  world.submit({ ...PARENT, ...options });
  return world;
}

describe("a child", () => {
  test("stores only what is its own, and shares its parent's groups, also after a reload", () => {
    const world = withParent();
    const id = dispatch(world, { priority: 70 });
    const { spec } = versionOf(world, id);
    expect(spec).toMatchObject({ ID: id, Priority: 70, Payload: btoa("hello"), Meta: { BULK, who: "world" } });
    expect(storedLength(versionOf(world, id))).toBeLessThan(1000);
    expect(spec.TaskGroups).toBe(versionOf(world).spec.TaskGroups);

    world.restart();
    expect(versionOf(world, id).spec).toEqual(spec);
    expect(versionOf(world, id).spec.TaskGroups).toBe(versionOf(world).spec.TaskGroups);
  });

  test("makes no copy when it is stopped, nor when it launches children of its own", () => {
    const world = withParent({ job: { ...PARENT.job, Periodic: { Spec: "@daily" } } });
    const id = dispatch(world);
    const { jobModifyIndex } = world.do("forcePeriodic", world.ref(id));
    stop(world, id);
    world.restart();

    const launched = world.core.state.version(jobModifyIndex);
    expect(launched.spec).toMatchObject({ ParentID: id, Periodic: null, Stop: false, Meta: { who: "world" } });
    expect(versionOf(world, id).spec).toMatchObject({ ParentID: "app", Stop: true, Payload: btoa("hello") });
    for (const version of [launched, versionOf(world, id)]) expect(storedLength(version)).toBeLessThan(1000);
  });

  test("of a parent that was scaled shares its groups too", () => {
    const world = withParent();
    scale(world, 2);
    const id = dispatch(world);
    expect(versionOf(world, id).spec.TaskGroups).toBe(versionOf(world).spec.TaskGroups);
    expect(world.active(id)).toHaveLength(2);
  });

  test.each([
    ["updated", (world) => world.submit({ ...PARENT, env: "2" })],
    ["purged", (world) => stop(world, "app", true)],
  ])("keeps the version that launched it in memory when its parent is %s, until it goes itself", (_, change) => {
    const world = withParent();
    const base = versionOf(world);
    const id = dispatch(world);
    change(world);
    world.restart();
    expect(heldIds(world)).toContain(base.id);
    expect(versionOf(world, id).spec.TaskGroups).toEqual(base.spec.TaskGroups);

    stop(world, id, true);
    world.settle();
    expect(heldIds(world)).not.toContain(base.id);
  });

  test("that is collected with a kept disk loses its payload, and leaves its parent's version whole", () => {
    const world = withParent({ group: { EphemeralDisk: { Sticky: true } } });
    const { spec } = versionOf(world);
    const [alloc] = world.active(dispatch(world));
    world.report(alloc, { status: "complete", diskBytes: 4096 });
    world.do("collectGarbage");
    world.restart();
    expect(world.core.state.version(alloc.versionId).spec.Payload).toBeNull();
    expect(storedLength(world.core.state.version(alloc.versionId))).toBeLessThan(1000);
    expect(versionOf(world).spec).toEqual(spec);
  });
});

describe("a change of counts", () => {
  test.each([
    ["a scaling", (world) => scale(world, 3), true],
    ["a submission", (world) => world.submit({ env: BULK, count: 3 }), undefined],
  ])("by %s makes a small new version, and leaves the earlier one current", (_, change, scaled) => {
    const world = new World([{ name: "a" }]);
    world.run({ env: BULK, count: 2 });
    const first = versionOf(world);
    change(world);
    world.restart();
    const second = versionOf(world);
    expect([second.version, second.scaled, second.spec.TaskGroups[0].Count]).toEqual([1, scaled, 3]);
    expect(storedLength(second)).toBeLessThan(1000);
    expect(isCurrentVersion(world.job(), first.id)).toBe(true);
  });

  test.each([
    ["an update", (world) => world.submit({ count: 3, env: "2" })],
    ["a stop", (world) => stop(world)],
  ])("is current only until %s", (_, change) => {
    const world = new World([{ name: "a" }]);
    world.run();
    const { jobModifyIndex } = scale(world, 2);
    change(world);
    expect(isCurrentVersion(world.job(), jobModifyIndex)).toBe(false);
    expect(isCurrentVersion(world.job(), world.job().versionId)).toBe(true);
  });

  test("shares the groups that it leaves alone", () => {
    const world = new World([{ name: "a" }]);
    const spec = jobSpec();
    const [main] = spec.TaskGroups;
    world.do("registerJob", { job: { ...spec, TaskGroups: [main, { ...main, Name: "other" }] } });
    scale(world, 2, "other");
    expect(versionOf(world).spec.TaskGroups[0]).toBe(main);
    expect(versionOf(world).spec.TaskGroups[1].Tasks).toBe(main.Tasks);
  });

  test("can be marked stable when it and its base are retired", () => {
    const world = new World();
    world.submit({ type: "batch", count: 0 });
    scale(world, 2);
    const scaled = structuredClone(versionOf(world));
    world.submit({ type: "batch", count: 0, env: "2" });
    expect(heldIds(world)).toEqual([world.job().versionId]);

    world.do("setStability", { version: scaled, stable: true, otherStable: null });
    world.stored.delete(`version:${scaled.derivation.baseId}`);
    world.restart();
    expect(world.core.state.version(world.job().stableVersionId).spec).toEqual(scaled.spec);
  });
});
