import { expect, test, vi } from "vitest";
import { loadSimulator } from "./load.ts";
import { SABOTAGES } from "./mutations.ts";

/** Most are caught within a dozen. */
const MAX_SEEDS = 300;

vi.setConfig({ testTimeout: 600_000 });

test.each(SABOTAGES)("the check of $breaks notices when $name", async ({ breaks, ...mutation }) => {
  const { Simulation } = await loadSimulator(mutation);
  const broken = new Set();
  for (let seed = 1; seed <= MAX_SEEDS && !broken.has(breaks); seed++) {
    for (const { promise } of (await Simulation.run(seed)).violations) broken.add(promise);
  }
  expect(broken).toContain(breaks);
});
