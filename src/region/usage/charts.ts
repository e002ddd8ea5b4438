import { USAGE_LIMITS } from "../../model/region-limits.ts";
import type { MemoryBudget } from "../state/memory-budget.ts";

/** What is used, against what is reserved. */
export interface Amounts {
  readonly cpuMhz: number;
  readonly memoryMb: number;
  readonly reservedCpuMhz: number;
  readonly reservedMemoryMb: number;
}

export interface Point extends Amounts {
  readonly atMs: number;
}

interface Chart {
  readonly points: Point[];
  /** Null while there are no fresh figures. */
  readonly read: (nowMs: number) => Amounts | null;
  untilMs: number;
  readAtMs: number;
}

const CHART_BYTES = 300 + USAGE_LIMITS.chartPoints * 100;
/** A report that comes a little early still makes a point. */
const SHARE_OF_INTERVAL = 0.9;

/** The recent usage of the groups and nodes that somebody is looking at. */
export class Charts {
  readonly #memory: MemoryBudget;
  /** The one that was last looked at comes last. */
  readonly #charts = new Map<string, Chart>();

  constructor(memory: MemoryBudget) {
    this.#memory = memory;
  }

  /** Gives a chart's points, and has it drawn on until then. It begins with `first`, if it has none. */
  lookAt(key: string, read: Chart["read"], first: Point | null, nowMs: number, untilMs: number): readonly Point[] {
    const chart = this.#charts.get(key) ?? { points: [], read, untilMs, readAtMs: nowMs };
    chart.untilMs = untilMs;
    if (first && chart.points.length === 0) {
      chart.points.push(first);
      chart.readAtMs = first.atMs;
    }
    this.#drop(key);
    const [oldest] = this.#charts.keys();
    if (oldest !== undefined && this.#charts.size >= USAGE_LIMITS.charts) this.#drop(oldest);
    this.#charts.set(key, chart);
    this.#memory.charge("usage", CHART_BYTES);
    return chart.points;
  }

  drawDue(nowMs: number, everyMs: number): void {
    for (const chart of this.#charts.values()) {
      if (nowMs - chart.readAtMs < everyMs * SHARE_OF_INTERVAL) continue;
      chart.readAtMs = nowMs;
      const amounts = chart.read(nowMs);
      if (amounts) chart.points.push({ ...amounts, atMs: nowMs });
      if (chart.points.length > USAGE_LIMITS.chartPoints) chart.points.shift();
    }
  }

  dropLapsed(nowMs: number): void {
    for (const [key, { untilMs }] of this.#charts) if (untilMs <= nowMs) this.#drop(key);
  }

  #drop(key: string): void {
    if (this.#charts.delete(key)) this.#memory.charge("usage", -CHART_BYTES);
  }
}
