import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { processTrees } from "../../test/support/processes.ts";
import { until } from "../../test/support/until.ts";
import { type Benchmark, percentile } from "../figure.ts";
import { Rig } from "../rig/rig.ts";

const STARTS = 15;
const START_PATIENCE_MS = 30_000;
const TASKS = 20;
const SETTLE_MS = 10_000;

export const start: Benchmark = {
  summary: "from submitting a job until its process runs on a real agent",
  async *run() {
    await using rig = await Rig.start({ nodes: [{ name: "a" }] });
    const samples: number[] = [];
    while (samples.length < STARTS) {
      const id = `job${samples.length}`;
      await sleep(500);
      const beganMs = performance.now();
      await rig.api("/v1/jobs", { Job: rig.cluster.job({ id }) });
      while (rig.cluster.started(id).length === 0) {
        if (performance.now() - beganMs > START_PATIENCE_MS) throw new Error(`${id} did not start`);
        await sleep(2);
      }
      samples.push(performance.now() - beganMs);
    }
    yield { name: `median of ${STARTS}`, value: percentile(samples, 0.5), unit: "ms", atMost: 90 };
  },
};

/** Of the agent and all that it started. It reads /proc, so it needs Linux. */
function residentMb(agentPid: number): number {
  const sizesKb = processTrees(({ pid }) => pid === agentPid).map(({ pid }) =>
    Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]),
  );
  return sizesKb.reduce((sum, size) => sum + size, 0) / 1024;
}

export const agent: Benchmark = {
  summary: "resident memory of an agent and every process below it",
  async *run() {
    await using rig = await Rig.start({ nodes: [{ name: "a" }] });
    const { pid } = rig.cluster.program("a");
    await sleep(SETTLE_MS);
    const idleMb = residentMb(pid);
    yield { name: "idle", value: idleMb, unit: "MB", atMost: 80 };

    await rig.cluster.submit({ count: TASKS });
    await until("the tasks run", () => rig.cluster.running().length === TASKS);
    await sleep(SETTLE_MS);
    const value = (residentMb(pid) - idleMb) / TASKS;
    yield { name: `more for each of ${TASKS} tasks, their own \`sleep\` included`, value, unit: "MB", atMost: 10 };
  },
};
