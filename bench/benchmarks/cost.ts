import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "../../src/agent/control/link.ts";
import { AgentProxy } from "../../test/support/agent-proxy.ts";
import { until } from "../../test/support/until.ts";
import type { Benchmark, Figure } from "../figure.ts";
import { MONTH_SECONDS, monthlyDollars, type Usage } from "../rig/prices.ts";
import { Rig } from "../rig/rig.ts";
import { job } from "../rig/workloads.ts";

const IDLE_NODES = 100;
/** A whole number of polls, and of pings. */
const WATCHED_SECONDS = 60;
const SOCKET_TARGETS = new Map([
  [10, undefined],
  [1000, 10],
  [10_000, 20],
]);

interface Counts {
  readonly requests: number;
  /** From the nodes, pings included. What the region sends is free. */
  readonly messages: number;
  readonly alarms: number;
  readonly rows: number;
}

/** What `work` adds. Nodes' traffic is counted on the wire, as the region never sees most of it. */
async function countDuring(rig: Rig, proxy: AgentProxy, work: () => Promise<unknown>): Promise<Counts> {
  const before = await rig.metrics();
  const [requests, messages] = [proxy.requests.length, proxy.messages.length];
  await work();
  const traffic = { requests: proxy.requests.length - requests, messages: proxy.messages.length - messages };
  const after = await rig.metrics();
  const added = (metric: string): number => after(metric) - before(metric);
  return { ...traffic, alarms: added("alarms_total"), rows: added("rows_written_total") };
}

async function countAtRest(transport: Transport): Promise<Counts> {
  await using rig = await Rig.start();
  using proxy = await AgentProxy.start(rig.cluster.url);
  await rig.addNodes(IDLE_NODES, "polling", proxy.url, ["--transport", transport]);
  await rig.place([job("resident", { type: "service", count: 1000 })]);
  await rig.reaches("deployments.successful", 1);
  await sleep(5000);
  const counts = await countDuring(rig, proxy, () => sleep(WATCHED_SECONDS * 1000));
  if ((await rig.metrics())("nodes.ready") < IDLE_NODES) throw new Error("a node was marked down");
  return counts;
}

/** Only the alarm does not grow with the nodes. The region's object is awake all the time. */
function idleMonth({ requests, messages, alarms, rows }: Counts, nodes: number): Usage {
  const periods = MONTH_SECONDS / WATCHED_SECONDS;
  const scale = (periods * nodes) / IDLE_NODES;
  return {
    workerRequests: requests * scale,
    objectRequests: requests * scale + alarms * periods,
    socketMessages: messages * scale,
    objectSeconds: MONTH_SECONDS,
    objectRows: alarms * periods,
    d1Rows: rows * scale,
  };
}

function* idleFigures(way: "sockets" | "HTTP", counts: Counts): Generator<Figure> {
  const perMinute = 60 / WATCHED_SECONDS;
  const perNode = perMinute / IDLE_NODES;
  for (const unit of ["requests", "messages"] as const) {
    yield { name: `${way}: ${unit} of a node in a minute`, value: counts[unit] * perNode, unit };
  }
  yield { name: `${way}: alarms in a minute`, value: counts.alarms * perMinute, unit: "alarms" };
  yield { name: `${way}: D1 rows written`, value: counts.rows, unit: "rows", atMost: 0 };
  for (const [nodes, target] of SOCKET_TARGETS) {
    const value = monthlyDollars(idleMonth(counts, nodes));
    const name = `${way}: a month of ${nodes.toLocaleString("en")} nodes`;
    yield { name, value, unit: "dollars", atMost: way === "sockets" ? target : undefined };
  }
}

export const idle: Benchmark = {
  summary: "a minute at rest, with 100 nodes that run 1,000 allocations, counted and priced for a month",
  async *run() {
    const [sockets, http] = await Promise.all([countAtRest("auto"), countAtRest("http")]);
    yield* idleFigures("sockets", sockets);
    yield* idleFigures("HTTP", http);
  },
};

/** From submission, through running and exiting on a real agent, to collection. */
async function runBatchJob(rig: Rig, id: string, count: number): Promise<void> {
  await rig.place([job(id, { type: "batch", count, script: "sleep 2" })]);
  await until("the job has finished", async () => (await rig.api(`/v1/job/${id}`)).Status === "dead");
  await rig.cluster.api("/v1/system/gc", {});
  await until("it is collected", async () => (await rig.api("/v1/allocations")).length === 0);
}

export const rows: Benchmark = {
  summary: "D1 rows written, indexes included, and the node's traffic, from a batch job's submission to its collection",
  async *run() {
    await using rig = await Rig.start();
    using proxy = await AgentProxy.start(rig.cluster.url);
    const args = ["--server", proxy.url, "--transport", "auto"];
    await rig.cluster.startAgent({ name: "a", cpu: 20_000, memory: 50_000, args });
    await rig.reaches("parked_polls", 1);
    const one = await countDuring(rig, proxy, () => runBatchJob(rig, "one", 1));
    yield { name: "a job of one allocation", value: one.rows, unit: "rows", atMost: 12 };
    yield { name: "its node's messages", value: one.messages, unit: "messages" };
    yield { name: "its node's requests", value: one.requests, unit: "requests" };
    const many = await countDuring(rig, proxy, () => runBatchJob(rig, "many", 51));
    yield { name: "each further allocation", value: (many.rows - one.rows) / 50, unit: "rows" };
  },
};
