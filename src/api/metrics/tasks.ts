import type { MeasuredTask, TaskFigures } from "../../model/protocol/usage.ts";
import { BYTES_PER_MB, NS_PER_MS } from "../../model/units.ts";
import type { GroupRow, NodeRow } from "../../region/metrics/node-rows.ts";
import { tasksIn } from "../../region/usage/node-sample.ts";
import { childLabels, type Family, gauge, type Series, type Table, table, untyped } from "./family.ts";
import { rounded } from "./nodes.ts";

const PREFIX = "nomad_client_allocs";

interface Task {
  /** Absent once it has ended. */
  readonly reserved: GroupRow["tasks"][number] | undefined;
  readonly measured: MeasuredTask | undefined;
  readonly mhzPerCore: number;
}

function figure(read: (figures: TaskFigures, mhzPerCore: number) => number | undefined): Family<Task>["value"] {
  return ({ measured, mhzPerCore }) => measured?.figures && read(measured.figures, mhzPerCore);
}

function percentOf({ userPercent, systemPercent }: TaskFigures): number {
  return rounded(userPercent + systemPercent);
}

const TASK: Family<Task>[] = [
  gauge(`${PREFIX}_cpu_allocated`, "MHz that the task reserves.", ({ reserved, mhzPerCore }) => {
    return reserved && reserved.CPU + reserved.Cores * Math.floor(mhzPerCore);
  }),
  gauge(`${PREFIX}_cpu_total_percent`, "CPU in use, in percent of one core.", figure(percentOf)),
  gauge(
    `${PREFIX}_cpu_user`,
    "The part of that in user mode.",
    figure((of) => of.userPercent),
  ),
  gauge(
    `${PREFIX}_cpu_system`,
    "The part of that in the kernel.",
    figure((of) => of.systemPercent),
  ),
  gauge(
    `${PREFIX}_cpu_total_ticks`,
    "MHz in use.",
    figure((of, mhz) => rounded((percentOf(of) / 100) * mhz)),
  ),
  untyped(
    `${PREFIX}_cpu_total_ticks_count`,
    "MHz used, summed over seconds.",
    figure((of, mhz) => Math.round((of.busyMs / 1000) * mhz)),
  ),
  gauge(
    `${PREFIX}_cpu_throttled_periods`,
    "Periods in which it was throttled.",
    figure((of) => of.throttledPeriods),
  ),
  gauge(
    `${PREFIX}_cpu_throttled_time`,
    "Nanoseconds for which it was throttled.",
    figure((of) => of.throttledMs && of.throttledMs * NS_PER_MS),
  ),
  gauge(`${PREFIX}_memory_allocated`, "Bytes that the task reserves.", ({ reserved }) => {
    return reserved && reserved.MemoryMB * BYTES_PER_MB;
  }),
  gauge(`${PREFIX}_memory_max_allocated`, "Its memory_max, in bytes.", ({ reserved }) => {
    return reserved && reserved.MemoryMaxMB > 0 ? reserved.MemoryMaxMB * BYTES_PER_MB : null;
  }),
  gauge(
    `${PREFIX}_memory_usage`,
    "Bytes in use, with the cache where that is known.",
    figure((of) => of.usageBytes ?? of.rssBytes),
  ),
  gauge(
    `${PREFIX}_memory_rss`,
    "Bytes of resident memory.",
    figure((of) => of.rssBytes),
  ),
  gauge(
    `${PREFIX}_memory_cache`,
    "Bytes of page cache.",
    figure((of) => of.cacheBytes),
  ),
  gauge(
    `${PREFIX}_memory_swap`,
    "Bytes of swap.",
    figure((of) => of.swapBytes),
  ),
  untyped(`${PREFIX}_running`, "Times that the task has started.", ({ measured }) => {
    return measured && measured.restarts + Number(measured.condition !== "pending");
  }),
  untyped(`${PREFIX}_restart`, "Times that the task has been restarted.", ({ measured }) => measured?.restarts),
  untyped(`${PREFIX}_oom_killed`, "Times that the task ran out of memory.", ({ measured }) => measured?.oomKills),
  ...["complete", "failed"].map((ending) =>
    untyped(`${PREFIX}_${ending}`, `1 once the task has ended as ${ending}.`, ({ measured }: Task) => {
      return measured && Number(measured.condition === ending);
    }),
  ),
];

function tasksOn({ name: host, mhzPerCore, sample, allocations }: NodeRow): Series<Task>[] {
  const reported = new Map((sample ? tasksIn(sample) : []).map((task) => [`${task.allocId}/${task.name}`, task]));
  return allocations.flatMap(({ id, hasExited, group }) => {
    const ofGroup = { alloc_id: id, host, job: group.jobName, namespace: group.namespace, ...childLabels(group) };
    return group.tasks.map((task) => {
      const measured = reported.get(`${id}/${task.Name}`);
      const hasEnded = hasExited || measured?.condition === "complete" || measured?.condition === "failed";
      return {
        labels: { ...ofGroup, task: task.Name, task_group: group.name },
        subject: {
          reserved: hasEnded ? undefined : task,
          measured: measured && hasEnded ? { ...measured, figures: undefined } : measured,
          mhzPerCore,
        },
      };
    });
  });
}

export function taskTable(nodes: readonly NodeRow[]): Table {
  return table(TASK, nodes.flatMap(tasksOn));
}
