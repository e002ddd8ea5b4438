import { expect, test } from "vitest";
import { recordBytes } from "../../src/model/record-bytes.ts";
import { MAX_DETAILS_BYTES, MAX_PENDING_BYTES, MAX_RECORD_BYTES } from "../../src/model/region-limits.ts";
import { jobSpec, World } from "./world.ts";

const namespace = (description) => ({ name: "n", description, meta: {}, enabledDrivers: [], disabledDrivers: [] });
const tooLarge = (words) => expect.objectContaining({ status: 413, message: expect.stringMatching(words) });

test.each([
  ["plain", "x".repeat(MAX_RECORD_BYTES)],
  ["multi-byte", "界".repeat(MAX_RECORD_BYTES / 3)],
  ["escaped", "\u0001".repeat(MAX_RECORD_BYTES / 6)],
])("a command whose record of %s text would not fit in a row is refused, and changes nothing", (_name, text) => {
  const world = new World([{ name: "a" }]);
  const attempt = () => world.do("putNamespaces", { namespaces: [{ ...namespace(""), name: "m" }, namespace(text)] });
  expect(attempt).toThrow(tooLarge(/record of namespace "n" .* limit of 1995000 bytes/));
  expect(world.work()).toEqual([]);
  expect(world.core.state.count("namespace")).toBe(1);

  world.do("putNamespaces", { namespaces: [namespace(text.slice(1000))] });
  expect(world.core.state.count("namespace")).toBe(2);
});

test("details count towards a row, also those that were stored with an earlier write", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const { state } = world.core;
  const [alloc] = world.active();
  const details = "界".repeat(MAX_DETAILS_BYTES / 3);
  state.put("allocation", alloc, details);
  expect(() => state.put("allocation", alloc, `${details}x`)).toThrow(tooLarge(/details of allocation/));

  const text = "x".repeat(MAX_RECORD_BYTES - MAX_DETAILS_BYTES);
  expect(() => state.put("allocation", { ...alloc, stopReason: text })).toThrow(tooLarge(/record of allocation/));
  expect(() => state.put("namespace", namespace(text), details)).toThrow(tooLarge(/record of namespace/));
});

test("while much waits for a commit, large writes are turned away and small ones go on", () => {
  const world = new World();
  const Source = "x".repeat(800_000);
  const submission = { Source, Format: "hcl2", VariableFlags: null, Variables: "" };
  const register = (id, more) => world.core.execute("registerJob", { job: jobSpec({ id }), ...more }, world.nowMs);
  for (let number = 0; number < MAX_PENDING_BYTES / Source.length; number++) register(`job${number}`, { submission });

  expect(() => register("late", { submission })).toThrow(expect.objectContaining({ status: 429 }));
  register("small");
  world.work();
  register("late", { submission });
  expect([world.job("small").version, world.job("late").version]).toEqual([0, 0]);
});

test("the largest scaling events leave their job's record room, and the newest are kept", () => {
  const world = new World([{ name: "a" }]);
  world.run();
  const event = { ...world.ref(), group: "main", count: null, message: "\u0001".repeat(4096), error: false };
  for (let turn = 0; turn < 25; turn++) world.do("scaleJob", { ...event, meta: { turn, text: "x".repeat(65_000) } });
  expect(world.job().scalingEvents[0].meta.turn).toBe(24);
  expect(recordBytes(world.job())).toBeLessThan(0.6 * MAX_RECORD_BYTES);
});

test("a job's record forgets the counts of groups that it no longer has", () => {
  const world = new World([{ name: "a" }]);
  for (let turn = 0; turn < 5; turn++) world.run({ group: { Name: `g${turn}` } });
  expect(Object.keys(world.job().retiredSummary)).toEqual(["g3"]);
});

test("a service that is too large to store is left out, and the rest of its report counts", () => {
  const world = new World([{ name: "a" }]);
  world.submit();
  const service = { provider: "nomad", tags: [], meta: {}, address: "", port: 1, healthy: true };
  const meta = Object.fromEntries(Array.from({ length: 500 }, (_, number) => [number, "x".repeat(4096)]));
  const services = [
    { ...service, id: "l", name: "large", meta },
    { ...service, id: "s", name: "small" },
  ];
  world.report(world.active()[0], { services });
  expect([world.where(), world.records("service").map(({ name }) => name)]).toEqual(["a", ["small"]]);
});

test("scheduling pauses for a commit once it has written a few megabytes", () => {
  const world = new World(Array.from({ length: 10 }, (_, number) => ({ name: `n${number}` })));
  const DynamicPorts = Array.from({ length: 1000 }, (_, number) => ({ Label: `p${number}` }));
  const job = jobSpec({ type: "batch", count: 120, group: { Networks: [{ DynamicPorts }] } });
  world.core.execute("registerJob", { job }, world.nowMs);
  world.core.work(world.nowMs);
  expect(world.active().length).toBeLessThan(120);
  world.work();
  expect(world.active()).toHaveLength(120);
});
