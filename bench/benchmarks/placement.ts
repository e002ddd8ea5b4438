import type { Benchmark } from "../figure.ts";
import { placementsByNode, RACES } from "../races.ts";
import type { Race } from "../rig/contender.ts";
import { Rig } from "../rig/rig.ts";
import { jobs } from "../rig/workloads.ts";

function alone({ summary, seconds }: Race, atMostSeconds: number, atMostNodes?: number): Benchmark {
  return {
    summary,
    async *run() {
      await using rig = await Rig.start();
      yield { name: "until every evaluation is complete", value: await seconds(rig), unit: "s", atMost: atMostSeconds };
      yield { name: "nodes used", value: (await placementsByNode(rig)).length, unit: "nodes", atMost: atMostNodes };
    },
  };
}

export const burst = alone(RACES.burst, 5, 1000);
export const spread = alone(RACES.spread, 0.5);
export const system = alone(RACES.system, 2);
export const small = alone(RACES.small, 3.2);
export const services = alone(RACES.services, 2);

export const running: Benchmark = {
  summary: "the burst, on nodes that fetch their allocations and report them running",
  async *run() {
    await using rig = await Rig.start();
    await rig.addNodes(5000, "polling");
    await rig.reaches("parked_polls", 5000);
    const value = await rig.seconds("running", async () => {
      await rig.place(jobs(50, { type: "batch", count: 1000 }));
      await rig.reaches("allocations.running", 50_000);
    });
    yield { name: "until all are reported running", value, unit: "s", atMost: 6 };
  },
};
