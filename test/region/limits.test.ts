import { expect, test } from "vitest";
import { LIST_LIMITS, MAX_EXPLAINED_ROWS, MAX_PREVIEW_STEPS } from "../../src/model/region-limits.ts";
import { PreviewBudget } from "../../src/region/previews/budget.ts";
import { jobSpec, World } from "./world.ts";

const nodes = (count) => Array.from({ length: count }, (_, number) => ({ name: `n${number}` }));

function expectRefusal(world, attempt, words) {
  const { index } = world.core.state;
  expect(attempt).toThrow(words);
  expect(world.work()).toEqual([]);
  expect(world.core.state.index).toBe(index);
}

test("a namespace past the limit on those is refused", () => {
  const world = new World();
  const put = (names) => world.do("putNamespaces", { namespaces: names.map((name) => ({ name })) });
  put(Array.from({ length: LIST_LIMITS.namespace.count - 1 }, (_, number) => `n${number}`));
  expectRefusal(world, () => put(["extra"]), "limit of 1000 namespaces");
  put(["n0"]);
});

test("an explanation of too many groups on too many nodes is refused", () => {
  const world = new World(nodes(MAX_EXPLAINED_ROWS / 500 + 1));
  const spec = jobSpec({ count: 0 });
  const TaskGroups = Array.from({ length: 500 }, (_, number) => ({ ...spec.TaskGroups[0], Name: `g${number}` }));
  world.do("registerJob", { job: { ...spec, TaskGroups } });
  expectRefusal(world, () => world.ask("explainJob", world.ref()), `limit of ${MAX_EXPLAINED_ROWS}`);
});

test("previews are bounded one by one and together, and the budget comes back with time", () => {
  const budget = new PreviewBudget();
  budget.begin(0);
  expect(() => budget.spend(MAX_PREVIEW_STEPS + 1)).toThrow(expect.objectContaining({ status: 400 }));
  budget.spend(MAX_PREVIEW_STEPS);
  expect(() => budget.begin(0)).toThrow(expect.objectContaining({ status: 429 }));
  expect(() => budget.begin(1000)).not.toThrow();
});
