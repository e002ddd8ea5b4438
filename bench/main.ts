import { availableParallelism, cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { agent, start, startExec } from "./benchmarks/agent.ts";
import { dispatch, million } from "./benchmarks/children.ts";
import { connect } from "./benchmarks/connect.ts";
import { idle, rows } from "./benchmarks/cost.ts";
import { discovery } from "./benchmarks/discovery.ts";
import { growth, independence } from "./benchmarks/growth.ts";
import { churn, memory, restart } from "./benchmarks/large-region.ts";
import { burst, running, services, small, spread, system } from "./benchmarks/placement.ts";
import { reads, stampede } from "./benchmarks/reads.ts";
import { trace } from "./benchmarks/trace.ts";
import { type Benchmark, describe, isMissed } from "./figure.ts";
import { againstNomad } from "./nomad/comparison.ts";
import { RACES } from "./races.ts";

const USAGE = "Usage: npm run bench -- [NAME...] [--trace FILE] [--against nomad [--pairs N]]";

const { values, positionals } = parseArgs({
  options: { trace: { type: "string" }, against: { type: "string" }, pairs: { type: "string", default: "3" } },
  allowPositionals: true,
});
if ((values.against ?? "nomad") !== "nomad" || !/^[1-9]\d*$/.test(values.pairs)) {
  console.error(USAGE);
  process.exit(2);
}

const ALONE = new Map<string, Benchmark>(
  Object.entries({
    burst,
    spread,
    system,
    small,
    services,
    running,
    start,
    "start-exec": startExec,
    memory,
    restart,
    churn,
    reads,
    stampede,
    idle,
    rows,
    dispatch,
    million,
    growth,
    independence,
    agent,
    connect,
    discovery,
    trace: trace(values.trace),
  }),
);

const AGAINST_NOMAD = new Map(
  Object.entries(RACES).map(([name, race]) => [name, againstNomad(race, Number(values.pairs))]),
);
const BENCHMARKS = values.against ? AGAINST_NOMAD : ALONE;

const runnable = [...BENCHMARKS.keys()].filter((name) => name !== "trace" || values.trace !== undefined);
const names = positionals.length > 0 ? positionals : runnable;
const unknown = names.filter((name) => !BENCHMARKS.has(name));
if (unknown.length > 0) {
  console.error(`There is no benchmark ${unknown.join(", ")}. ${USAGE}\n`);
  for (const [name, { summary }] of BENCHMARKS) console.error(`  ${name.padEnd(14)}${summary}`);
  process.exit(2);
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]}, Node.js ${process.version}`);
for (const [name, benchmark] of [...BENCHMARKS].filter(([each]) => names.includes(each))) {
  console.log(`\n${name}: ${benchmark.summary}`);
  try {
    for await (const figure of benchmark.run()) {
      console.log(describe(figure));
      if (isMissed(figure)) process.exitCode = 1;
    }
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
}
