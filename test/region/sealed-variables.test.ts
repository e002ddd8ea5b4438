import { expect, test } from "vitest";
import { SealedVariables } from "../../src/region/engine/sealed-variables.ts";
import { MemoryBudget } from "../../src/region/state/memory-budget.ts";

const variable = (path, modifyIndex = 1, bytes = 10) => ({ namespace: "default", path, modifyIndex, bytes });

/** Each read sees the rows as they were when it was sent, and waits to be answered. */
function setUp(...stored) {
  const reads = [];
  const memory = new MemoryBudget();
  const readVariables = (keys) => {
    const rows = stored.filter(({ path }) => keys.includes(`default/${path}`));
    const found = rows.map((row) => ({ variable: row, sealedItems: `${row.modifyIndex}`.repeat(row.bytes) }));
    return new Promise((resolve, reject) => reads.push({ keys, answer: () => resolve(found), reject }));
  };
  const sent = async (count) => {
    await expect.poll(() => reads.length, { interval: 1 }).toBe(count);
    return reads.at(-1);
  };
  return { sealed: new SealedVariables({ readVariables }, memory), memory, stored, sent };
}

test("those who ask during a read share the next, and none is given what is older than it asked for", async () => {
  const { sealed, stored, sent } = setUp(variable("a"), variable("b"));
  const early = sealed.read([variable("a")]);
  const first = await sent(1);
  stored[0] = variable("a", 2);
  const late = [variable("a", 2), variable("b"), variable("gone")].map((each) => sealed.read([each]));
  first.answer();
  const second = await sent(2);
  second.answer();

  expect(second.keys).toEqual(["default/a", "default/b", "default/gone"]);
  const indexes = (await Promise.all([early, ...late])).map((found) => found[0]?.variable.modifyIndex);
  expect(indexes).toEqual([1, 2, 1, undefined]);
});

test("a read that fails is a 503, and the next goes ahead", async () => {
  const { sealed, sent } = setUp(variable("a"));
  const failed = sealed.read([variable("a")]);
  (await sent(1)).reject(new Error("D1 DB is overloaded"));
  await expect(failed).rejects.toMatchObject({ status: 503, message: expect.stringContaining("overloaded") });
  const again = sealed.read([variable("a")]);
  (await sent(2)).answer();
  expect(await again).toHaveLength(1);
});

test("many large variables come in several reads, and only some are kept", async () => {
  const all = Array.from({ length: 90 }, (_, number) => variable(`v${number}`, 1, 65_000));
  const { sealed, memory, sent } = setUp(...all);
  const found = sealed.read(all);
  for (const count of [1, 2, 3]) (await sent(count)).answer();
  expect(await found).toHaveLength(90);
  expect(memory.uses().get("lookups")).toBeLessThan(memory.budgetBytes / 50);
});
