import { expect, test, vi } from "vitest";
import { loadSimulator } from "./load.ts";

const { Simulation, describeFailure } = await loadSimulator();
const SEEDS_PER_TEST = 50;

// A run that is stuck ends itself, by its count of steps.
vi.setConfig({ testTimeout: 600_000 });

test.each([1, 51, 101, 151, 201, 251])("every promise holds for 50 seeds from %i", async (first) => {
  const covered = new Set();
  for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
    const result = await Simulation.run(seed);
    if (result.violations.length > 0) expect.fail(describeFailure(result));
    for (const what of result.counts.keys()) covered.add(what);
  }
  const faults = ["commit fails", "commit unacknowledged", "restart", "stale instance", "report repeated late"];
  faults.push("many nodes silent", "frozen region", "restore", "emptied store");
  const events = ["migrations", "replacements", "reschedules", "drains with too little room", "rebalances compared"];
  events.push("holds: region", "disks kept", "steps that failed alone");
  expect([...covered]).toEqual(expect.arrayContaining([...faults.map((fault) => `fault: ${fault}`), ...events]));
});

test("a seed replays its run exactly", async () => {
  const traceOf = async (seed) => {
    const lines = [];
    await Simulation.run(seed, (line) => lines.push(line));
    return lines.join("\n");
  };
  const first = await traceOf(7);
  expect(await traceOf(7)).toBe(first);
  expect(await traceOf(8)).not.toBe(first);
});
