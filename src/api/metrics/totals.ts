// The metrics of a region as a whole, and of each namespace.
import { sum } from "../../model/counts.ts";
import { toMs } from "../../model/job/duration.ts";
import type { HoldsStatus } from "../../model/replies/safeguards.ts";
import type { Backlog, NamespaceBacklog, UnmetDemand } from "../../region/metrics/backlog.ts";
import type { RegionCounters } from "../../region/port.ts";
import type { Census } from "../../region/questions.ts";
import { counter, countsBy, type Family, gauge, seconds, type Table, table } from "./family.ts";

const NODES: Family<Census>[] = [
  gauge("drover_nodes_ineligible", "Nodes that take no new work.", (census) => census.ineligibleNodes),
  gauge("drover_nodes_draining", "Nodes that are being drained.", (census) => census.drainingNodes),
];

const HOLDS: Family<HoldsStatus["Holds"]>[] = [
  gauge("drover_holds", "Holds that are in force.", (holds) => holds.length),
  gauge("drover_nodes_held", "Silent nodes whose work is under a hold.", (holds) =>
    sum(holds.map(({ Nodes }) => Nodes)),
  ),
  gauge("drover_hold_remaining_seconds", "Time until the last hold ends; 0 if there is none.", (holds) =>
    Math.ceil(toMs(Math.max(0, ...holds.map(({ Remaining }) => Remaining))) / 1000),
  ),
];

const WORK: Family<Census>[] = [
  gauge(
    "drover_allocations_misplaced",
    "Allocations that their node no longer fits.",
    (census) => census.misplacedAllocations,
  ),
];

const WORK_AS_NOMAD: Family<Census>[] = [
  ...["pending", "running", "dead"].map((status) =>
    gauge(`nomad_nomad_job_status_${status}`, `Jobs that are ${status}.`, ({ jobs }: Census) => jobs[status] ?? 0),
  ),
  gauge(
    "nomad_nomad_blocked_evals_total_blocked",
    "Blocked evaluations.",
    ({ evaluations }) => evaluations.blocked ?? 0,
  ),
];

const UNMET: Family<UnmetDemand>[] = [
  gauge("nomad_nomad_blocked_evals_cpu", "MHz that waiting work asks for.", ({ cpuMhz }) => cpuMhz),
  gauge("nomad_nomad_blocked_evals_memory", "MB that waiting work asks for.", ({ memoryMb }) => memoryMb),
];

const BACKLOG: Family<NamespaceBacklog>[] = [
  gauge("drover_queue_jobs", "Jobs that wait for a place, those in tails included.", (of) => of.queuedJobs),
  gauge("drover_queue_allocations", "Allocations that wait for a place, without tails.", (of) => of.queuedAllocations),
  gauge("drover_queue_oldest_timestamp_seconds", "Since when the job that has waited longest has waited.", (of) =>
    seconds(of.oldestQueuedAtMs),
  ),
  gauge("drover_kept_disks", "Sticky disks that no successor has taken.", (of) => of.keptDisks),
  gauge("drover_kept_disk_bytes", "The size of the kept disks.", (of) => of.keptDiskBytes),
];

const SERVER: Family<RegionCounters>[] = [
  gauge("drover_parked_polls", "Polls from agents that are waiting.", (of) => of.parkedPolls),
  gauge("drover_node_sockets", "Open WebSockets of nodes.", (of) => of.sockets),
  counter("drover_socket_messages_total", "Polls and reports that came by socket.", (of) => of.socketMessages),
  counter("drover_socket_pings_total", "Pings that the region has seen.", (of) => of.socketPings),
  counter("drover_usage_reports_total", "Reports of usage.", (of) => of.usageReports),
  counter("drover_alarms_total", "Times that the region set its alarm.", (of) => of.alarms),
  gauge("drover_blocking_queries", "Blocking queries that are waiting.", (of) => of.blockingQueries),
  gauge("drover_memory_budget_bytes", "The region's memory budget.", (of) => of.memoryBudgetBytes),
  counter("drover_evaluations_run_total", "Evaluations run.", (of) => of.evaluations),
  counter("drover_commits_total", "Commits to D1.", (of) => of.commits),
  counter("drover_commit_retries_total", "Commits that were sent again.", (of) => of.commitRetries),
  counter("drover_records_written_total", "Records written to D1.", (of) => of.recordsWritten),
  counter("drover_rows_written_total", "Rows written as D1 bills them, indexes included.", (of) => of.rowsWritten),
  counter("drover_reloads_total", "Times that the region read its state from D1.", (of) => of.reloads),
];

function byStatus(region: string, name: string, help: string, subject: Readonly<Record<string, number>>): Table {
  return countsBy(name, help, "status", [{ labels: { region }, subject }]);
}

export function nodeTotals(region: string, census: Census, { Holds }: HoldsStatus): Table[] {
  return [
    byStatus(region, "drover_nodes", "Nodes, by status.", census.nodes),
    table(NODES, [{ labels: { region }, subject: census }]),
    table(HOLDS, [{ labels: { region }, subject: Holds }]),
  ];
}

export function workTotals(region: string, census: Census): Table[] {
  return [
    byStatus(region, "drover_jobs", "Jobs, by status.", census.jobs),
    byStatus(region, "drover_allocations", "Allocations that are not yet history, by status.", census.allocations),
    byStatus(region, "drover_evaluations", "Open evaluations, by status.", census.evaluations),
    byStatus(region, "drover_deployments", "Each job's latest deployment, by status.", census.deployments),
    table(WORK, [{ labels: { region }, subject: census }]),
    table(WORK_AS_NOMAD, [{ labels: { host: region }, subject: census }]),
  ];
}

export function backlogTotals(region: string, { namespaces, unmet }: Backlog): Table[] {
  const ofNamespaces = namespaces.map((subject) => ({ labels: { region, namespace: subject.namespace }, subject }));
  const ofPools = unmet.map((subject) => {
    return { labels: { datacenter: subject.datacenter, host: region, node_pool: subject.pool }, subject };
  });
  return [table(BACKLOG, ofNamespaces), table(UNMET, ofPools)];
}

export function serverTotals(region: string, counters: RegionCounters): Table[] {
  const memory = [{ labels: { region }, subject: counters.memoryBytes }];
  return [
    table(SERVER, [{ labels: { region }, subject: counters }]),
    countsBy("drover_memory_bytes", "Estimated memory, by what takes it.", "use", memory),
  ];
}
