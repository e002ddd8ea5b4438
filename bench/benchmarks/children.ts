import { setTimeout as sleep } from "node:timers/promises";
import type { Benchmark } from "../figure.ts";
import { CHILDREN, RACES } from "../races.ts";
import { Rig } from "../rig/rig.ts";
import { job, nodeList, TASK_MEMORY_MB } from "../rig/workloads.ts";

const WAITING = Number(process.env.DROVER_WAITING ?? 1_000_000);
const MEASURED = 20_000;
/** Enough to fill the region's bounded caches, which would otherwise pass for the cost of waiting jobs. */
const WARM_UP = 5000;
const HOLLOW = { nodes: 50, slots: 20 };
const ROWS_PER_REQUEST = 1000;
const HEAP_SAMPLES = 5;
const LOOK_EVERY_MS = 100;

async function children(rig: Rig): Promise<{ Pending: number; Running: number; Dead: number }> {
  return (await rig.api("/v1/job/work/summary")).Children;
}

async function finishes(rig: Rig, count: number): Promise<void> {
  while ((await children(rig)).Dead < count) await sleep(LOOK_EVERY_MS);
}

export const dispatch: Benchmark = {
  summary: RACES.dispatch.summary,
  async *run() {
    await using rig = await Rig.start({ nodes: RACES.dispatch.agents });
    yield {
      name: "dispatched, run and finished",
      value: CHILDREN / (await RACES.dispatch.seconds(rig)),
      unit: "jobs/s",
    };
  },
};

/** Dispatches as `--each` does: many rows a request, each with metadata and a token. */
class Rows {
  readonly #rig: Rig;
  #sent = 0;

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  async send(count: number): Promise<void> {
    for (let left = count; left > 0; left -= ROWS_PER_REQUEST) {
      const Rows = Array.from({ length: Math.min(left, ROWS_PER_REQUEST) }, () => ({
        Meta: { row: String(++this.#sent) },
        IdempotencyToken: crypto.randomUUID(),
      }));
      await this.#rig.api("/drover/v1/job/work/dispatch", { Rows });
    }
  }
}

async function heapMb(rig: Rig): Promise<number> {
  const retained = await (await rig.inspector()).retainedMb();
  rig.closeInspector();
  return retained;
}

function setEligible(rig: Rig, Eligible: boolean): Promise<unknown> {
  return rig.api("/drover/v1/nodes/eligibility", { Selector: { Pool: "default" }, Eligible });
}

export const million: Benchmark = {
  summary: `children of half a second on 1,000 hollow slots, with ${WAITING} waiting (set DROVER_WAITING for another number)`,
  async *run() {
    await using rig = await Rig.start({ inspect: true });
    const memory = HOLLOW.slots * TASK_MEMORY_MB;
    await rig.addNodes(
      nodeList(HOLLOW.nodes).map((node) => ({ ...node, memory })),
      "finishing",
    );
    const parent = job("work", { type: "batch", count: 1 });
    await rig.api("/v1/jobs", { Job: { ...parent, ParameterizedJob: { MetaRequired: ["row"] } } });
    const rows = new Rows(rig);
    await rows.send(WARM_UP);
    await finishes(rig, WARM_UP);
    const noneWaitingMb = await heapMb(rig);

    await setEligible(rig, false);
    const filling = await rig.seconds("million-fill", () => rows.send(WAITING));
    yield { name: "dispatched into the queue", value: WAITING / filling, unit: "jobs/s" };
    yield { name: "heap with none waiting", value: noneWaitingMb, unit: "MB" };
    yield { name: "more with all waiting", value: (await heapMb(rig)) - noneWaitingMb, unit: "MB", atMost: 10 };

    const before = await rig.metrics();
    const seconds = await rig.seconds("million", async () => {
      await setEligible(rig, true);
      // As many are dispatched as finish, so the queue keeps its length.
      for (let sent = 0; sent < MEASURED; sent += ROWS_PER_REQUEST) {
        await rows.send(ROWS_PER_REQUEST);
        await finishes(rig, WARM_UP + sent + ROWS_PER_REQUEST);
      }
    });
    const written = (await rig.metrics())("rows_written_total") - before("rows_written_total");
    yield { name: "dispatched, run and finished", value: MEASURED / seconds, unit: "jobs/s", atLeast: 500 };
    yield { name: "D1 rows written for each", value: written / MEASURED, unit: "rows" };

    let peakMb = 0;
    for (let sample = 0; sample < HEAP_SAMPLES; sample++)
      peakMb = Math.max(peakMb, await sleep(500).then(() => heapMb(rig)));
    yield { name: "more heap while they run, at most", value: peakMb - noneWaitingMb, unit: "MB", atMost: 10 };

    await rig.restartServer();
    const reload = await rig.seconds("million-reload", () =>
      rig.api("/v1/job/work/dispatch", { Meta: { row: "last" } }),
    );
    yield { name: "until a restarted server answers a dispatch", value: reload, unit: "s", atMost: 3 };
  },
};
