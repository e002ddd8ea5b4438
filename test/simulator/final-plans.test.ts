import { expect, test } from "vitest";
import { loadSimulator } from "./load.ts";

const SEEDS = 50;

/** Has the region plan once more after each final plan that changed something, and tells of that plan. */
const SECOND_LOOK = {
  file: "src/region/core/evaluate.ts",
  from: "finished = plan.isFinal;",
  to: `finished = plan.isFinal;
    if (finished && plan.allocations.length > 0) {
      const request = { job: dirty, index: state.nextIndex, hadItsTurn, evalId: id, nowMs, newId, maxChanges: Infinity };
      globalThis.secondLooks.push([plan, planJob(state, { ...request, ignoreBudgets: options.ignoreBudgets })]);
    }`,
};

test("after a plan that says it is final, another would do nothing", { timeout: 600_000 }, async () => {
  const { Simulation } = await loadSimulator(SECOND_LOOK);
  const kinds = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    globalThis.secondLooks = [];
    expect((await Simulation.run(seed)).violations).toEqual([]);
    for (const [final, { allocations, deployment, failures, wakeAtMs }] of globalThis.secondLooks) {
      const isWokenInTime = wakeAtMs === null || (final.wakeAtMs ?? Infinity) <= wakeAtMs;
      expect([allocations, deployment, failures.size, isWokenInTime], `seed ${seed}`).toEqual([[], null, 0, true]);
      for (const { kind } of final.verdicts) kinds.add(kind);
    }
  }
  expect(kinds).toEqual(new Set(["keep", "place", "repair"]));
});
