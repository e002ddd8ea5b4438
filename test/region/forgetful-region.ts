import { expect } from "vitest";
import { memoryBudgetBytes } from "../../src/model/region-limits.ts";
import { RegionEngine } from "../../src/region/engine/engine.ts";

/** An engine over a store that keeps nothing, and whose commits wait while it is stalled. */
export async function startRegion({
  fenceIndex = 1,
  heartbeatTtlMs = 60_000,
  store = {},
  fault = undefined,
  budgetMb = undefined,
  collectSignsOfLife = undefined,
} = {}) {
  const region = { nowMs: 0, pausesMs: [], stall: Promise.resolve(), engine: undefined };
  region.engine = new RegionEngine({
    store: {
      takeFence: async () => fenceIndex,
      load: async () => {},
      deleteRetired: async function* () {},
      trimHistory: async () => {},
      commit: () => region.stall.then(() => ({ status: "landed" })),
      ...store,
    },
    heartbeatTtlMs,
    memoryBudgetBytes: memoryBudgetBytes(budgetMb),
    now: () => region.nowMs,
    newId: () => crypto.randomUUID(),
    random: () => 0.5,
    sleep: async (ms) => void region.pausesMs.push(ms),
    wake: () => {},
    collectSignsOfLife,
    committed: () => {},
    fault: fault ?? ((error) => expect.unreachable(String(error))),
  });
  await region.engine.counters();
  return region;
}
