// What the region sends to the Worker must fit in one RPC message, which V8 serializes.
import { serialize } from "node:v8";
import { expect, test } from "vitest";
import { roughBytes } from "../../src/model/record-bytes.ts";
import { ChangeFeed } from "../../src/region/engine/change-feed.ts";
import { MemoryBudget } from "../../src/region/state/memory-budget.ts";
import { jobSpec, World } from "./world.ts";

const RPC_LIMIT_BYTES = 32 * 1024 * 1024;
const times = (length, make) => Array.from({ length }, (_, number) => make(number));

/** One wide character doubles its size in a message. */
const wideText = (length) => `${"x".repeat(length)}—`;

function shrunkJobs(count) {
  const change = { kind: "job", key: "k", record: {}, deleted: false };
  return times(count, () => ({ ...change, previous: { name: wideText(1_000_000) } }));
}

test("the rough size of a value is not below its size in a message", () => {
  const world = new World([{ name: "a" }]);
  world.run({ env: wideText(1000) });
  for (const { record } of world.stored.values()) {
    expect(roughBytes(record)).toBeGreaterThanOrEqual(serialize(record).length);
  }
});

test("an event stream gets large commits over several answers", () => {
  const feed = new ChangeFeed(1, Object.assign(new MemoryBudget(), { budgetBytes: Infinity }));
  for (const index of [2, 3, 4, 5]) feed.record(shrunkJobs(5), index);
  const answers = [feed.since(1), feed.since(3)];
  expect(answers.map((sets) => sets.map(({ index }) => index).join())).toEqual(["2,3", "4,5"]);
  for (const sets of answers) expect(serialize(sets).length).toBeLessThan(RPC_LIMIT_BYTES);
});

test("an event stream is told that it missed a commit which fits in no answer", () => {
  const feed = new ChangeFeed(1, Object.assign(new MemoryBudget(), { budgetBytes: Infinity }));
  feed.record(shrunkJobs(20), 2);
  feed.record(shrunkJobs(1), 3);
  expect(feed.since(1)).toEqual([{ index: 2, changes: [], missed: true }]);
  expect(feed.since(2)).toMatchObject([{ index: 3, changes: { length: 1 } }]);
});

const unmet = (count) => times(count, (n) => ({ LTarget: `\${meta.k${n}}`, Operand: "=", RTarget: wideText(400) }));

test("a plan of many allocations with long reasons counts them all, and says that it lists only some", () => {
  const world = new World([{ name: "a" }]);
  const plan = world.plan({ id: wideText(190), count: 25_000, job: { Constraints: unmet(1) } });
  expect(plan.updates.main.place).toBe(25_000);
  expect(plan.warnings).toEqual([expect.stringContaining(`only ${plan.verdicts.length} of 25000`)]);
  expect(serialize(plan).length).toBeLessThan(RPC_LIMIT_BYTES);
});

test.each([
  [100, /the answer would pass the limit of \d+ bytes/],
  [1000, /would pass the limit of \d+ steps/],
])("an explanation of %i unmet constraints on many nodes is refused with its cause", (count, words) => {
  const world = new World(times(1100, (number) => ({ name: `n${number}` })));
  world.do("registerJob", { job: jobSpec({ job: { Constraints: unmet(count) } }) });
  expect(() => world.ask("explainJob", world.ref())).toThrow(words);
});
