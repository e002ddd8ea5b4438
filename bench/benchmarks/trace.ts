import { sum } from "../../src/model/counts.ts";
import type { Benchmark } from "../figure.ts";
import { type Run, replay } from "../trace/replay.ts";
import { readTrace } from "../trace/swf.ts";

/** A shorter job counts as this long, or a wait of seconds would swamp the mean. */
const SHORTEST_RUN_SECONDS = 10;

function waitOf({ job, startedAt }: Run): number {
  return startedAt - job.submittedAt;
}

function boundedSlowdown(run: Run): number {
  return Math.max(1, (waitOf(run) + run.job.runTime) / Math.max(SHORTEST_RUN_SECONDS, run.job.runTime));
}

/** The targets are those for the KTH SP2 log. */
export function trace(path: string | undefined): Benchmark {
  return {
    summary: "the workload of --trace FILE, in the Standard Workload Format, in simulated time",
    async *run() {
      if (path === undefined) throw new Error("name a file with --trace");
      const runs = replay(readTrace(path));
      const longestWait = runs.reduce((longest, run) => Math.max(longest, waitOf(run)), 0);
      yield { name: "jobs", value: runs.length, unit: "" };
      yield {
        name: "mean bounded slowdown",
        value: sum(runs.map(boundedSlowdown)) / runs.length,
        unit: "",
        atMost: 72,
      };
      yield { name: "longest wait", value: longestWait / 3600, unit: "h", atMost: 80 };
    },
  };
}
