import { z } from "zod";
import { toMs } from "../../model/job/duration.ts";
import type { MetricSample, MetricsReply } from "../../model/replies/metrics.ts";
import type { HoldsStatus } from "../../model/replies/safeguards.ts";
import type { RegionCounters } from "../../region/port.ts";
import type { Census } from "../../region/questions.ts";
import { allow } from "../auth/allow.ts";
import { readsEveryNamespace } from "../auth/visibility.ts";
import { insteadOfJson } from "../kit/json-response.ts";
import { type Call, type Route, route } from "../kit/route.ts";

interface Metric {
  readonly name: string;
  readonly help: string;
  /** One number, or one for each value of its label. */
  readonly value: number | Readonly<Record<string, number>>;
  /** "status" unless given. */
  readonly label?: string;
}

interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

function nodeMetrics(census: Census, { Holds }: HoldsStatus): Metric[] {
  const heldNodes = Holds.reduce((sum, { Nodes }) => sum + Nodes, 0);
  const holdSeconds = Math.ceil(toMs(Math.max(0, ...Holds.map(({ Remaining }) => Remaining))) / 1000);
  return [
    { name: "nodes", help: "Nodes, by status.", value: census.nodes },
    { name: "nodes_ineligible", help: "Nodes that take no new work.", value: census.ineligibleNodes },
    { name: "nodes_draining", help: "Nodes that are being drained.", value: census.drainingNodes },
    { name: "nodes_held", help: "Silent nodes whose work is under a hold.", value: heldNodes },
    { name: "hold_remaining_seconds", help: "Time until the last hold ends; 0 if there is none.", value: holdSeconds },
  ];
}

function workMetrics(census: Census): Metric[] {
  return [
    { name: "jobs", help: "Jobs, by status.", value: census.jobs },
    { name: "allocations", help: "Allocations that are not yet history, by status.", value: census.allocations },
    {
      name: "allocations_misplaced",
      help: "Allocations that their node no longer fits.",
      value: census.misplacedAllocations,
    },
    { name: "evaluations", help: "Open evaluations, by status.", value: census.evaluations },
    { name: "deployments", help: "Each job's latest deployment, by status.", value: census.deployments },
  ];
}

function serverMetrics(counters: RegionCounters): Metric[] {
  return [
    { name: "parked_polls", help: "Polls from agents that are waiting.", value: counters.parkedPolls },
    { name: "node_sockets", help: "Open WebSockets of nodes.", value: counters.sockets },
    { name: "socket_messages_total", help: "Polls and reports that came by socket.", value: counters.socketMessages },
    { name: "socket_pings_total", help: "Pings that the region has seen.", value: counters.socketPings },
    { name: "alarms_total", help: "Times that the region set its alarm.", value: counters.alarms },
    { name: "blocking_queries", help: "Blocking queries that are waiting.", value: counters.blockingQueries },
    { name: "memory_budget_bytes", help: "The region's memory budget.", value: counters.memoryBudgetBytes },
    { name: "memory_bytes", help: "Estimated memory, by what takes it.", value: counters.memoryBytes, label: "use" },
    { name: "evaluations_run_total", help: "Evaluations run.", value: counters.evaluations },
    { name: "commits_total", help: "Commits to D1.", value: counters.commits },
    { name: "commit_retries_total", help: "Commits that were sent again.", value: counters.commitRetries },
    { name: "records_written_total", help: "Records written to D1.", value: counters.recordsWritten },
    {
      name: "rows_written_total",
      help: "Rows written as D1 bills them, indexes included.",
      value: counters.rowsWritten,
    },
    { name: "reloads_total", help: "Times that the region read its state from D1.", value: counters.reloads },
  ];
}

/** Work is counted across all namespaces, so it is shown only to a token that reads them all. */
async function metricsOf(call: Call): Promise<Metric[]> {
  const { region, access } = call;
  const census = await region.ask("census", {});
  return [
    ...(access.rights.inArea("node", "read") ? nodeMetrics(census, await region.ask("holds", {})) : []),
    ...((await readsEveryNamespace(call)) ? workMetrics(census) : []),
    ...(access.rights.inArea("agent", "read") ? serverMetrics(await region.counters()) : []),
  ];
}

function isCounter({ name }: Metric): boolean {
  return name.endsWith("_total");
}

function samplesOf({ value, label = "status" }: Metric, region: string): Sample[] {
  if (typeof value === "number") return [{ labels: { region }, value }];
  return Object.entries(value).map(([name, count]) => ({ labels: { region, [label]: name }, value: count }));
}

function asPrometheus(metrics: readonly Metric[], region: string): Response {
  const lines = metrics.flatMap((metric) => [
    `# HELP drover_${metric.name} ${metric.help}`,
    `# TYPE drover_${metric.name} ${isCounter(metric) ? "counter" : "gauge"}`,
    ...samplesOf(metric, region).map(({ labels, value }) => {
      const pairs = Object.entries(labels).map(([label, text]) => `${label}=${JSON.stringify(text)}`);
      return `drover_${metric.name}{${pairs.join(",")}} ${value}`;
    }),
  ]);
  const headers = { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" };
  return new Response(`${lines.join("\n")}\n`, { headers });
}

function asJson(metrics: readonly Metric[], region: string): MetricsReply {
  const entries = <Amount>(counters: boolean, amount: (value: number) => Amount): (MetricSample & Amount)[] =>
    metrics
      .filter((metric) => isCounter(metric) === counters)
      .flatMap((metric) =>
        samplesOf(metric, region).map(({ labels, value }) => ({
          Name: `drover.${metric.name}`,
          Labels: labels,
          ...amount(value),
        })),
      );
  return {
    Timestamp: new Date().toISOString(),
    Gauges: entries(false, (Value) => ({ Value })),
    Counters: entries(true, (total) => ({ Count: total, Sum: total })),
    Points: [],
    Samples: [],
  };
}

export const metricsRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/metrics",
    summary: "Read a region's metrics, as JSON or for Prometheus",
    permission: allow.anyToken,
    query: z.object({ format: z.enum(["prometheus", "json"]).default("json") }),
    async handle(call) {
      const { region, query } = call;
      const metrics = await metricsOf(call);
      if (query.format === "prometheus") return insteadOfJson(asPrometheus(metrics, region.name));
      return asJson(metrics, region.name);
    },
  }),
];
