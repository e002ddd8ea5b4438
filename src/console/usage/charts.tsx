import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { NodeUsage, UsagePoint } from "../../model/replies/usage.ts";
import { cpuAmount, dateOf, memoryAmount, percent } from "../parts/format.ts";
import { Await } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { useModule } from "../parts/use-module.ts";
import type { createPlot, Plot, Series } from "./plot.ts";

/** These figures are never stored, so no blocking query wakes for them. */
export const SAMPLING = { everyMs: 3000 };
/** Samples that are further apart than this many intervals are not joined. */
const LONGEST_GAP = 2.5;
const LEAST_INTERVALS_SHOWN = 12;

const CPU = {
  title: "CPU",
  used: "CPU",
  reserved: "ReservedCPU",
  total: "TotalCPU",
  amountText: cpuAmount,
  steps: Array.from({ length: 9 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat(),
} as const;
const MEMORY = {
  title: "Memory",
  used: "MemoryMB",
  reserved: "ReservedMemoryMB",
  total: "TotalMemoryMB",
  amountText: memoryAmount,
  steps: Array.from({ length: 32 }, (_, power) => 2 ** power),
} as const;

type Resource = typeof CPU | typeof MEMORY;

/** Only a machine's has totals. */
type Usage = Pick<NodeUsage, "Interval" | "Current" | "Samples"> & Partial<NodeUsage>;

interface ChartsProps {
  usage: Usage;
  /** Moments to mark, with their times in nanoseconds. */
  marks?: readonly { readonly time: number; readonly label: string }[];
}

function secondsOf(time: string | number): number {
  return dateOf(time).getTime() / 1000;
}

function seriesOf({ usage, marks = [] }: ChartsProps, { used, reserved, total }: Resource): Series {
  const interval = usage.Interval / 1e9;
  const points = usage.Samples.flatMap((sample, position) => {
    const time = secondsOf(sample.Time);
    const previous = secondsOf((usage.Samples[position - 1] ?? sample).Time);
    const gap = time - previous > LONGEST_GAP * interval ? [{ time: previous + interval, sample: null }] : [];
    return [...gap, { time, sample }];
  });
  const times = points.map(({ time }) => time);
  const moments = marks.map(({ time, label }) => ({ time: secondsOf(time), label }));
  const to = Math.max(...times, ...moments.map(({ time }) => time));
  const from = Math.min(...times, to - LEAST_INTERVALS_SHOWN * interval);
  return {
    times,
    used: points.map(({ sample }) => sample?.[used] ?? null),
    reserved: points.map(({ sample }) => sample?.[reserved] ?? null),
    span: [from, to],
    ceiling: usage[total] ?? 0,
    marks: moments.filter(({ time }) => time >= from),
  };
}

function inWords(usage: Usage, point: UsagePoint, { used, reserved, total, amountText }: Resource): string {
  const whole = usage[total];
  // A machine's use includes what is no allocation's, so it is no share of what they reserve.
  if (whole) {
    const use = `${amountText(point[used])} of ${amountText(whole)} (${percent(point[used], whole)})`;
    return `${use}, with ${point[reserved] === 0 ? "none" : amountText(point[reserved])} reserved`;
  }
  if (point[reserved] === 0) return `${amountText(point[used])}, with none reserved`;
  const share = percent(point[used], point[reserved]);
  return `${amountText(point[used])} of ${amountText(point[reserved])} reserved (${share})`;
}

function Chart({ resource, create, ...props }: ChartsProps & { resource: Resource; create: typeof createPlot }): VNode {
  const { Current, Samples } = props.usage;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>(null);
  const [pointedAt, onPoint] = useState<number | null>(null);
  useLayoutEffect(() => {
    plot.current = host.current && create(host.current, { ...resource, onPoint });
    return () => plot.current?.destroy();
  }, []);
  useLayoutEffect(() => plot.current?.show(seriesOf(props, resource)), [Samples, props.marks]);

  const pointed = Samples.find(({ Time }) => secondsOf(Time) === pointedAt);
  const now = Current ? `Now ${inWords(props.usage, Current, resource)}` : "No fresh figures";
  return (
    <figure class="chart" aria-label={resource.title}>
      <figcaption>
        <h3>{resource.title}</h3>
        {pointed ? `At ${dateOf(pointed.Time).toLocaleTimeString()}, ${inWords(props.usage, pointed, resource)}` : now}
      </figcaption>
      <div ref={host} aria-hidden="true" />
    </figure>
  );
}

function Figures(props: ChartsProps): VNode {
  return (
    <Await value={useModule(() => import("./plot.ts"))} what="charts">
      {(module) => (
        <div class="columns">
          <Chart {...props} resource={CPU} create={module.createPlot} />
          <Chart {...props} resource={MEMORY} create={module.createPlot} />
        </div>
      )}
    </Await>
  );
}

/** CPU and memory against what was reserved, as charts and as a table. */
export function UsageCharts(props: ChartsProps): VNode {
  const { Samples } = props.usage;
  if (Samples.length === 0) {
    return (
      <p class="muted">
        There are no figures yet. They take a few seconds, and need an agent that is heard and up to date.
      </p>
    );
  }
  return (
    <>
      <Figures {...props} />
      <p class="chart-key">
        <span class="busy">Used</span>
        <span class="quiet dashed">Reserved</span>
        {props.marks && <span class="warn upright">Scaling step</span>}
      </p>
      <details>
        <summary>The samples as a table</summary>
        <Table
          rows={Samples.toReversed()}
          keyOf={({ Time }) => Time}
          step={15}
          columns={{
            Time: ({ Time }) => dateOf(Time).toLocaleTimeString(),
            CPU: (sample) => inWords(props.usage, sample, CPU),
            Memory: (sample) => inWords(props.usage, sample, MEMORY),
          }}
        />
      </details>
    </>
  );
}
