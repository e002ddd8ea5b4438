// npm run simulate -- [--steps 1000000] [--from SEED] [--keep-going], or --seed SEED to replay one run with a trace.
// Either takes --scenario ordinary|large|queue|caps|fan-out|pipeline|devices|volumes|scaling, and --twice to run with and without previews.
import { parseArgs } from "node:util";
import { loadSimulator } from "./load.ts";
import { SCENARIOS } from "./world/world.ts";

const { values } = parseArgs({
  options: {
    steps: { type: "string", default: "1000000" },
    from: { type: "string", default: "1" },
    seed: { type: "string" },
    scenario: { type: "string", default: "ordinary" },
    twice: { type: "boolean", default: false },
    "keep-going": { type: "boolean", default: false },
  },
});

function wholeNumber(option: "steps" | "from" | "seed") {
  if (/^\d+$/.test(values[option] ?? "")) return Number(values[option]);
  console.error(`--${option} must be a whole number`);
  return process.exit(2);
}

const scenario = SCENARIOS.find((name) => name === values.scenario);
if (!scenario) {
  console.error(`--scenario must be one of ${SCENARIOS.join(", ")}`);
  process.exit(2);
}

const { Simulation, runTwice, describeFailure } = await loadSimulator();
const run = values.twice ? runTwice : Simulation.run;
const isReplay = values.seed !== undefined;
const firstSeed = wholeNumber(isReplay ? "seed" : "from");
const wantedSteps = isReplay ? 1 : wholeNumber("steps");
const totals = new Map<string, number>();
let [seed, steps, failures] = [firstSeed, 0, 0];

while (steps < wantedSteps && (failures === 0 || values["keep-going"])) {
  const result = await run(seed++, { scenario, tracer: isReplay ? console.log : undefined });
  steps += result.steps;
  for (const [what, count] of result.counts) totals.set(what, (totals.get(what) ?? 0) + count);
  if (result.violations.length === 0) continue;
  failures++;
  console.log(describeFailure(result));
}

if (!isReplay) {
  for (const [what, count] of [...totals].sort()) console.log(`${String(count).padStart(10)}  ${what}`);
}
console.log(`Seeds ${firstSeed} to ${seed - 1}: ${steps} steps, ${failures} failed.`);
process.exitCode = failures > 0 ? 1 : 0;
