import { expect, test, vi } from "vitest";
import { loadSimulator } from "./load.ts";
import { SABOTAGES } from "./mutations.ts";
import { SCALING_SABOTAGES } from "./scaling-mutations.ts";

/** Most are caught within a dozen. */
const MAX_SEEDS = {
  ordinary: 300,
  queue: 150,
  large: 2,
  caps: 100,
  "fan-out": 100,
  pipeline: 60,
  devices: 100,
  volumes: 200,
  scaling: 60,
};

vi.setConfig({ testTimeout: 600_000 });

const EVERY_SABOTAGE: typeof SABOTAGES = [...SABOTAGES, ...SCALING_SABOTAGES];

test.each(EVERY_SABOTAGE)(
  "the check of $breaks notices when $name",
  async ({ breaks, scenario, theme, firstSeed = 1, ...mutation }) => {
    const { Simulation, runTwice } = await loadSimulator(mutation);
    const run = breaks === "harmless previews" ? runTwice : Simulation.run;
    const broken = new Set();
    const end = firstSeed + MAX_SEEDS[scenario ?? "ordinary"];
    for (let seed = firstSeed; seed < end && !broken.has(breaks); seed++) {
      for (const { promise } of (await run(seed, { scenario, theme })).violations) broken.add(promise);
    }
    expect(broken).toContain(breaks);
  },
);
