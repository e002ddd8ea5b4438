import { expect, test } from "vitest";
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
