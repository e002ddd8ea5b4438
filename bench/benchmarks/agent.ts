import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { processTrees } from "../../test/support/processes.ts";
import { until } from "../../test/support/until.ts";
import type { Benchmark } from "../figure.ts";
import { medianStart, RACES, STARTS } from "../races.ts";
import { Rig } from "../rig/rig.ts";

const TASKS = 20;
const SETTLE_MS = 10_000;

export const start: Benchmark = {
  summary: RACES.start.summary,
  async *run() {
    await using rig = await Rig.start({ nodes: RACES.start.agents });
    yield { name: `median of ${STARTS}`, value: (await RACES.start.seconds(rig)) * 1000, unit: "ms", atMost: 90 };
  },
};

export const startExec: Benchmark = {
  summary: "from submitting an exec job until its process runs in its sandbox (needs root and bubblewrap)",
  async *run() {
    await using rig = await Rig.start({ nodes: [{ name: "a", drivers: ["exec"] }] });
    const allocations = join(rig.cluster.dir, "a/alloc");
    const Config = { command: "/bin/sh", args: ["-c", ">/alloc/data/$NOMAD_JOB_ID; exec sleep 600"] };
    const hasStarted = (id: string): boolean =>
      readdirSync(allocations).some((allocId) => existsSync(join(allocations, allocId, "alloc/data", id)));
    const seconds = await medianStart(
      rig,
      (id) => rig.cluster.job({ id, task: { Driver: "exec", Config } }),
      hasStarted,
    );
    yield { name: `median of ${STARTS}`, value: seconds * 1000, unit: "ms", atMost: 250 };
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
