import type { MeasuredHost, MeasuredTask } from "../../model/protocol/usage.ts";
import type { NodeRow } from "../../region/metrics/node-rows.ts";
import { hostIn, tasksIn } from "../../region/usage/node-sample.ts";
import { type Family, gauge, type Labels, seconds, type Table, table, untyped } from "./family.ts";

type Core = MeasuredHost["cores"][number] & { readonly mhz: number };
type Disk = MeasuredHost["disks"][number];

interface Machine {
  readonly host: MeasuredHost;
  readonly tasks: readonly MeasuredTask[];
}

const UNITS = { cpu: "MHz", memory: "MB of memory", disk: "MB of disk" };
const STAGES = ["pending", "running", "blocked", "migrating", "terminal"] as const;
const TASK_STATES = { pending: ["pending"], running: ["running"], dead: ["complete", "failed"] };

const STATUS: Family<NodeRow>[] = [
  gauge("drover_node_up", "1 if the node is ready, and 0 if it is silent.", ({ status }) => Number(status === "ready")),
  gauge("drover_node_usage_age_seconds", "The age of the node's usage. Absent if it has none that is fresh.", (node) =>
    seconds(node.sample && node.sampleAgeMs),
  ),
];

const ROOM: Family<NodeRow>[] = [
  ...(["cpu", "memory", "disk"] as const).flatMap((name): Family<NodeRow>[] => [
    gauge(`nomad_client_allocated_${name}`, `${UNITS[name]} that are allocated.`, (node) => node.allocated[name]),
    gauge(`nomad_client_unallocated_${name}`, `${UNITS[name]} that are not allocated.`, (node) =>
      Math.max(0, node.usable[name] - node.allocated[name]),
    ),
  ]),
  ...STAGES.map((stage) =>
    gauge(
      `nomad_client_allocations_${stage}`,
      `Allocations that are ${stage}.`,
      ({ stages }: NodeRow) => stages[stage],
    ),
  ),
];

const MACHINE: Family<Machine>[] = [
  gauge("nomad_client_uptime", "Seconds since the machine started.", ({ host }) => host.uptimeSeconds),
  untyped("nomad_client_host_memory_total", "Bytes of memory.", ({ host }) => host.memory.totalBytes),
  gauge("nomad_client_host_memory_used", "Bytes of memory in use.", ({ host }) => host.memory.usedBytes),
  gauge("nomad_client_host_memory_free", "Bytes of memory that hold nothing.", ({ host }) => host.memory.freeBytes),
  gauge(
    "nomad_client_host_memory_available",
    "Bytes of memory that could be had.",
    ({ host }) => host.memory.availableBytes,
  ),
  ...Object.entries(TASK_STATES).map(([state, conditions]) =>
    gauge(`nomad_client_tasks_${state}`, `Tasks that are ${state}.`, ({ tasks }: Machine) => {
      return tasks.filter(({ condition }) => conditions.includes(condition)).length;
    }),
  ),
];

const CORE: Family<Core>[] = [
  gauge("nomad_client_host_cpu_total_percent", "How busy the core is.", (core) => core.totalPercent),
  gauge("nomad_client_host_cpu_user", "Percent of the core's time in user mode.", (core) => core.userPercent),
  gauge("nomad_client_host_cpu_system", "Percent of the core's time in the kernel.", (core) => core.systemPercent),
  gauge("nomad_client_host_cpu_idle", "Percent of the core's time that is idle.", (core) =>
    rounded(100 - core.totalPercent),
  ),
  gauge("nomad_client_host_cpu_total_ticks", "MHz in use.", (core) => rounded((core.totalPercent / 100) * core.mhz)),
  untyped("nomad_client_host_cpu_total_ticks_count", "MHz used, summed over seconds.", (core) =>
    Math.round((core.busyMs / 1000) * core.mhz),
  ),
];

const DISK: Family<Disk>[] = [
  gauge("nomad_client_host_disk_size", "Bytes of disk.", (disk) => disk.sizeBytes),
  gauge("nomad_client_host_disk_used", "Bytes of disk in use.", (disk) => disk.usedBytes),
  gauge("nomad_client_host_disk_available", "Bytes of disk that are free.", (disk) => disk.availableBytes),
  gauge("nomad_client_host_disk_used_percent", "How full the disk is.", ({ usedBytes, availableBytes }) =>
    rounded((100 * usedBytes) / Math.max(1, usedBytes + availableBytes)),
  ),
  gauge("nomad_client_host_disk_inodes_percent", "Percent of the inodes in use.", (disk) => disk.inodesPercent),
];

export function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}

function clientLabels(node: NodeRow): Labels {
  return {
    datacenter: node.datacenter,
    host: node.name,
    node_class: node.nodeClass || "none",
    node_id: node.id,
    node_pool: node.pool,
    node_scheduling_eligibility: node.eligible ? "eligible" : "ineligible",
    node_status: node.status,
  };
}

/** A silent node has none of Nomad's metrics, as Nomad's own agent would have served them. */
export function nodeTables(region: string, nodes: readonly NodeRow[]): Table[] {
  const all = nodes.map((node) => {
    const labels = { region, datacenter: node.datacenter, host: node.name, node_id: node.id, node_pool: node.pool };
    return { labels, subject: node };
  });
  const ready = nodes.filter(({ status }) => status === "ready");
  const rooms = ready.map((node) => ({ labels: clientLabels(node), subject: node }));
  const machines = rooms.flatMap(({ labels, subject: { sample, mhzPerCore: mhz } }) =>
    sample ? { labels, mhz, subject: { host: hostIn(sample), tasks: tasksIn(sample) } } : [],
  );
  const cores = machines.flatMap(({ labels, mhz, subject: { host } }) =>
    host.cores.map((core, index) => ({ labels: { ...labels, cpu: `cpu${index}` }, subject: { ...core, mhz } })),
  );
  const disks = machines.flatMap(({ labels, subject: { host } }) =>
    host.disks.map((disk) => ({ labels: { ...labels, disk: disk.device }, subject: disk })),
  );
  return [table(STATUS, all), table(ROOM, rooms), table(MACHINE, machines), table(CORE, cores), table(DISK, disks)];
}
