import { expect, test, vi } from "vitest";
import { loadSimulator } from "./load.ts";

const { Simulation, runTwice, describeFailure } = await loadSimulator();

// A run that is stuck ends itself, by its count of steps.
vi.setConfig({ testTimeout: 600_000 });

/** Fails at the first broken promise. Gives all that the runs have counted. */
async function runSeeds(first, last, run) {
  const covered = new Set();
  for (let seed = first; seed <= last; seed++) {
    const result = await run(seed);
    if (result.violations.length > 0) expect.fail(describeFailure(result));
    for (const what of result.counts.keys()) covered.add(what);
  }
  return [...covered];
}

test("every promise holds for 100 seeds", async () => {
  const covered = await runSeeds(1, 100, Simulation.run);
  const faults = ["commit fails", "commit unacknowledged", "restart", "stale instance", "report repeated late"];
  faults.push("many nodes silent", "frozen region", "restore", "emptied store");
  const events = ["migrations", "replacements", "reschedules", "drains with too little room", "rebalances compared"];
  events.push("holds: region", "disks kept", "steps that failed alone");
  events.push("outcome: succeeded", "outcome: timed-out", "command: retryJobs");
  expect(covered).toEqual(expect.arrayContaining([...faults.map((fault) => `fault: ${fault}`), ...events]));
});

test("every promise holds among hundreds of nodes, where work is sliced", async () => {
  const covered = await runSeeds(1, 1, (seed) => Simulation.run(seed, { scenario: "large" }));
  const slicing = ["evaluations sliced", "pauses for a full commit", "commits of many nodes' reports"];
  expect(covered).toEqual(expect.arrayContaining([...slicing, "fault: many nodes off", "fault: restart"]));
});

test("no batch job starves behind a stream of small ones", async () => {
  const covered = await runSeeds(1, 20, (seed) => Simulation.run(seed, { scenario: "queue" }));
  const placed = ["large", "gang"].map((kind) => `${kind} allocations placed while later jobs wait`);
  expect(covered).toEqual(expect.arrayContaining([...placed, "command: putNamespaces", "fault: restart"]));
});

test("no cap or quota is passed, and none holds work for longer than it must", async () => {
  const covered = await runSeeds(1, 30, (seed) => Simulation.run(seed, { scenario: "caps" }));
  const events = ["children that reach max_running", "placements at a quota", "replacements at a quota"];
  expect(covered).toEqual(expect.arrayContaining([...events, "fault: restart", "fault: restore", "machine: cut off"]));
});

test("each row of a fan-out runs once, through tails and shelves", async () => {
  const covered = await runSeeds(1, 25, (seed) => Simulation.run(seed, { scenario: "fan-out" }));
  const faults = ["shelf read fails", "commit unacknowledged", "restart", "restore"].map((fault) => `fault: ${fault}`);
  expect(covered).toEqual(expect.arrayContaining([...faults, "tails checked", "finished shelves checked"]));
});

test("nothing starts before what it waits for", async () => {
  const covered = await runSeeds(1, 12, (seed) => Simulation.run(seed, { scenario: "pipeline" }));
  const events = ["placements after other jobs", "jobs skipped", "skips taken back", "command: collectGarbage"];
  expect(covered).toEqual(expect.arrayContaining([...events, "fault: restart", "fault: restore"]));
});

test("no core or device is given out twice", async () => {
  const covered = await runSeeds(1, 15, (seed) => Simulation.run(seed, { scenario: "devices" }));
  const events = ["allocations given devices", "allocations given devices by preemption", "devices: failed"];
  expect(covered).toEqual(expect.arrayContaining([...events, "migrations", "fault: restart", "fault: restore"]));
});

test("no single-writer volume is given out twice, none in use is deleted, and sticky ones are kept", async () => {
  const covered = await runSeeds(1, 20, (seed) => Simulation.run(seed, { scenario: "volumes" }));
  const events = [
    "single writers started",
    "placements by a claim",
    "volumes reported gone",
    "volumes reported unlisted",
  ];
  expect(covered).toEqual(expect.arrayContaining([...events, "migrations", "fault: restart", "fault: restore"]));
});

test("no step of the autoscaler leaves its bounds, or comes in a cooldown, in a deployment or on stale figures", async () => {
  const covered = await runSeeds(1, 6, (seed) => Simulation.run(seed, { scenario: "scaling" }));
  expect(covered).toEqual(expect.arrayContaining(["steps up", "steps down", "fault: no usage", "fault: restart"]));
});

test.each([
  ["ordinary", 121, 135],
  ["queue", 21, 24],
  ["caps", 31, 34],
])("%s seeds decide the same with and without previews", async (scenario, first, last) => {
  const covered = await runSeeds(first, last, (seed) => runTwice(seed, { scenario }));
  const previews = ["plan", "drain", "rebalance", "explanation", "audit"];
  expect(covered).toEqual(expect.arrayContaining(previews.map((name) => `previews thrown in: ${name}`)));
});

test("a seed replays its run exactly", async () => {
  const traceOf = async (seed) => {
    const lines = [];
    await Simulation.run(seed, { tracer: (line) => lines.push(line) });
    return lines.join("\n");
  };
  const first = await traceOf(7);
  expect(await traceOf(7)).toBe(first);
  expect(await traceOf(8)).not.toBe(first);
});
