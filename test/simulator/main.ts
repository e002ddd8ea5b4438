// npm run simulate -- [--steps 1000000] [--from SEED] [--keep-going], or --seed SEED to replay one run with a trace.
import { parseArgs } from "node:util";
import { loadSimulator } from "./load.ts";

const { values } = parseArgs({
  options: {
    steps: { type: "string", default: "1000000" },
    from: { type: "string", default: "1" },
    seed: { type: "string" },
    "keep-going": { type: "boolean", default: false },
  },
});

function wholeNumber(option: "steps" | "from" | "seed") {
  if (/^\d+$/.test(values[option] ?? "")) return Number(values[option]);
  console.error(`--${option} must be a whole number`);
  return process.exit(2);
}

const { Simulation, describeFailure } = await loadSimulator();
const isReplay = values.seed !== undefined;
const firstSeed = wholeNumber(isReplay ? "seed" : "from");
const wantedSteps = isReplay ? 1 : wholeNumber("steps");
const totals = new Map<string, number>();
let [seed, steps, failures] = [firstSeed, 0, 0];

while (steps < wantedSteps && (failures === 0 || values["keep-going"])) {
  const result = await Simulation.run(seed++, isReplay ? console.log : undefined);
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
