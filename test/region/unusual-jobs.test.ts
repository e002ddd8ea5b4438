// Jobs that are within the limits, and extreme in one way each.

import { describe, expect, test } from "vitest";
import { admitJob } from "../../src/model/job/admit.ts";
import * as limits from "../../src/model/job/limits.ts";
import { jobSpec, World, whyUnplaced } from "./world.ts";

const TASK = { Name: "t", Driver: "raw_exec", Config: { command: "a" }, Resources: { CPU: 1, MemoryMB: 10 } };
const times = (length, make) => Array.from({ length }, (_, number) => make(number));
const ports = (count) => ({ Networks: [{ DynamicPorts: times(count, (number) => ({ Label: `p${number}` })) }] });
const crowdable = (memoryMb) => ({ name: "a", capacity: { cpuMhz: 1e7, memoryMb, diskMb: 1e9, cores: 4 } });

function register(world, job) {
  const { evalId } = world.do("registerJob", { job: admitJob({ ID: "app", ...job }).job });
  return world.stored.get(`evaluation:${evalId}`).record;
}

describe("an evaluation's record fits in a row", () => {
  test("for many groups that a long constraint keeps out", () => {
    const world = new World([{ name: "a" }]);
    const Constraints = [{ LTarget: "${meta.rack}", Operand: "set_contains_any", RTarget: times(600, String).join() }];
    const TaskGroups = times(400, (number) => ({ Name: `g${number}`, Tasks: [TASK] }));
    const { status, failures } = register(world, { Constraints, TaskGroups });
    expect([status, Object.keys(failures).length]).toEqual(["complete", 400]);
    expect(whyUnplaced(failures.g0)).toMatch(/^\$\{meta.rack\} set_contains_any 0,1,.*\.\.\. excludes 1 node$/);
  });

  test("for the most groups with the longest names, half placed, among many datacenters and reasons", () => {
    const long = (number) => `${"界".repeat(100)}${number}`;
    const nodes = times(12, (n) => ({ name: `n${n}`, datacenter: long(n), meta: { k: long(n) }, memory: 100_000 }));
    const world = new World(nodes);
    const refusals = times(11, (number) => ({ LTarget: "${meta.k}", Operand: "!=", RTarget: long(number) }));
    const TaskGroups = times(limits.MAX_GROUPS_PER_JOB, (number) => ({
      Name: `${number}`.padEnd(limits.MAX_NAME_BYTES, '"'),
      Count: 2,
      Constraints: [{ Operand: "distinct_hosts" }],
      Tasks: [TASK],
    }));
    const evaluation = register(world, { Type: "batch", Constraints: refusals, TaskGroups });
    expect(evaluation.status).toBe("complete");
    expect(world.active()).toHaveLength(limits.MAX_GROUPS_PER_JOB);

    const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count);
    const failure = evaluation.failures[TaskGroups[0].Name];
    expect([total(failure.nodesAvailable), total(failure.constraintFiltered)]).toEqual([12, 12]);
  });
});

test("an evaluation that would write too large a record fails alone, says why, and is tried again", () => {
  const world = new World([{ name: "a" }]);
  // Past the limits of admission, as an earlier version may have stored it.
  const spec = jobSpec({ task: { Resources: ports(3000) } });
  spec.TaskGroups[0].Tasks[0].Name = "t".repeat(400);
  const { evalId } = world.do("registerJob", { job: spec });

  const cause = expect.stringMatching(/record of allocation .* too large to store/);
  const evaluations = world.records("evaluation");
  expect(evaluations.find(({ id }) => id === evalId)).toMatchObject({ status: "failed", description: cause });
  expect(whyUnplaced(evaluations.find(({ id }) => id !== evalId).failures.main)).toEqual(cause);
  expect(world.records("allocation")).toEqual([]);
  expect(() => world.ask("planJob", { job: spec })).toThrow(/too large to store/);

  world.restart();
  const before = world.core.evaluations;
  world.pass(120_000);
  expect(world.core.evaluations).toBeGreaterThan(before);
  expect(world.records("evaluation")).toHaveLength(2);

  world.run({ id: "other" });
  world.run();
  expect([world.where("other"), world.where(), world.core.state.count("evaluation")]).toEqual(["a", "a", 0]);
});

test("an allocation with as many ports as a group may have fits in a row, on the longest address", () => {
  const world = new World([{ name: "a", address: "a".repeat(64) }]);
  const count = Math.floor(limits.MAX_PORT_BYTES_PER_GROUP / (limits.BYTES_PER_PORT + 11));
  world.run({ task: { Resources: ports(count) } });
  expect(world.active()[0].ports).toHaveLength(count);
  expect(() => jobSpec({ task: { Resources: ports(count + 100) } })).toThrow(/ports pass the limit/);
});

test.each([
  [{ job: { Datacenters: times(10_000, (number) => `dc${number}`) } }, /Datacenters: is larger than the limit/],
  [{ group: { Update: { Canary: limits.MAX_CANARIES_PER_JOB + 1 } } }, /total Canary/],
  [
    { group: { ReschedulePolicy: { Attempts: 5001, Interval: 9e18, Unlimited: false } } },
    /Attempts: is over the limit/,
  ],
  [
    { job: { Datacenters: times(1000, String), TaskGroups: times(251, (n) => ({ Name: `g${n}`, Tasks: [TASK] })) } },
    /times its groups/,
  ],
])("a small job that would make large records is refused (case %#)", (sketch, words) => {
  expect(() => jobSpec(sketch)).toThrow(words);
});

test("a job whose ports would pass the region's memory budget is refused, in a plan and a scaling too", () => {
  const world = new World([{ name: "a" }]);
  const words = "memory budget of 112 MB";
  world.run({ count: 1, group: ports(1000) });
  expect(() => world.submit({ id: "other", count: 600, group: ports(1000) })).toThrow(words);
  expect(() => world.plan({ id: "other", count: 600, group: ports(1000) })).toThrow(words);

  const scale = (count) => world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", meta: null });
  expect(() => scale(600)).toThrow(words);
  scale(500);
  expect(world.active()).toHaveLength(12);
});

test("allocations with many ports are placed a few at a time", () => {
  const world = new World(times(5, (number) => ({ name: `n${number}` })));
  world.submit({ type: "batch", count: 60, group: ports(1000) });
  expect(world.active()).toHaveLength(60);
  expect(new Set(world.active().map((alloc) => alloc.createIndex)).size).toBeGreaterThan(1);
});

describe("preemption", () => {
  const low = { id: "low", type: "batch", job: { Priority: 10 } };
  const urgent = { id: "urgent", type: "system", job: { Priority: 80 } };

  test("for dynamic ports takes one victim, waits for it, and gives no port to two that run", () => {
    const world = new World([{ name: "a" }]);
    world.run({ ...low, count: 12, group: ports(1000) });
    world.submit({ ...urgent, group: ports(1000) });
    const [{ waitsFor, preempted }] = world.active("urgent");
    expect([waitsFor.length, waitsFor]).toEqual([1, preempted]);
    world.settle();
    expect(world.where("urgent")).toBe("a");
    const active = [...world.active("low"), ...world.active("urgent")];
    expect(active).toHaveLength(12);
    expect(new Set(active.flatMap((alloc) => alloc.ports.map(({ value }) => value))).size).toBe(12_000);
  });

  test("takes thousands of victims for one allocation", () => {
    const world = new World([crowdable(20_000)]);
    world.submit({ ...low, count: 2000, memory: 10 });
    world.submit({ ...urgent, memory: 19_000 });
    expect(world.active("urgent")[0].waitsFor).toHaveLength(1900);
    expect(world.active("low")).toHaveLength(100);
  });
});

test("room that very many stopping allocations hold is given out once they have exited", () => {
  const world = new World([crowdable(6000)]);
  const batch = { type: "batch", count: 600, memory: 10 };
  world.submit({ ...batch, id: "first" });
  const leaving = world.active("first");
  world.do("stopJob", { ...world.ref("first"), purge: false, skipShutdownDelay: false });

  const { failures } = world.submit(batch);
  expect(failures.main.unplaced).toBe(600);
  expect(whyUnplaced(failures.main)).toContain("stopping allocations");
  const report = { sequence: 1, status: "complete", description: "", tasks: {}, checks: [], services: [] };
  world.do("reportAllocations", { nodeId: world.node("a").id, reports: leaving.map(({ id }) => ({ ...report, id })) });
  expect(world.active().filter((alloc) => !alloc.waitsFor)).toHaveLength(600);
});
