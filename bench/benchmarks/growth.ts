import { type Benchmark, percentile, secondsFor } from "../figure.ts";
import { Rig } from "../rig/rig.ts";
import { job, jobs } from "../rig/workloads.ts";

const NODES = 2000;
const SAMPLES = 200;

async function secondsToPlace(jobCount: number, count: number): Promise<number> {
  await using rig = await Rig.start();
  await rig.addNodes(NODES, "idle");
  // Without this the smaller run would pay for compiling the code, and flatter the ratio.
  await rig.place(jobs(5, { type: "batch", count: 1000 }, "warm"));
  return await rig.seconds(`growth-${jobCount}x${count}`, () => rig.place(jobs(jobCount, { type: "batch", count })));
}

export const growth: Benchmark = {
  summary: "ten times the allocations on the same 2,000 nodes",
  async *run() {
    const base = await secondsToPlace(10, 1000);
    yield { name: "10 jobs of 1,000", value: base, unit: "s" };
    yield { name: "100 jobs of 1,000", value: (await secondsToPlace(100, 1000)) / base, unit: "times", atMost: 15 };
    yield { name: "10 jobs of 10,000", value: (await secondsToPlace(10, 10_000)) / base, unit: "times", atMost: 15 };
  },
};

async function medianMs(rig: Rig, prefix: string): Promise<number> {
  const samples: number[] = [];
  for (let position = 0; position < SAMPLES; position++) {
    samples.push(await secondsFor(() => rig.place([job(`${prefix}${position}`, { type: "service", count: 2 })])));
  }
  return percentile(samples, 0.5) * 1000;
}

export const independence: Benchmark = {
  summary: "one job's submission and evaluation, among few jobs and among many",
  async *run() {
    await using rig = await Rig.start();
    await rig.addNodes(1000, "idle");
    await medianMs(rig, "warm");
    const amongFew = await medianMs(rig, "early");
    yield { name: "among 200 others", value: amongFew, unit: "ms" };
    await rig.place(jobs(4000, { type: "service", count: 2 }));
    // The margin is for noise: work in proportion to the jobs would take over ten times as long.
    yield { name: "among 4,400 others", value: (await medianMs(rig, "late")) / amongFew, unit: "times", atMost: 1.5 };
  },
};
