import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/until.ts";
import type { Benchmark } from "../figure.ts";
import { Rig } from "../rig/rig.ts";
import { job } from "../rig/workloads.ts";

const IDLE_NODES = 100;
const POLL_SECONDS = 30;
const POLLS_WATCHED = 2;

/** Stands between nodes and their server, and counts the requests. */
async function countingProxy(target: string): Promise<Disposable & { url: string; requests: number }> {
  const server = createServer((incoming, reply) => {
    proxy.requests++;
    const { method, headers, url } = incoming;
    const onward = request(target + url, { method, headers, agent: false }, (answer) => {
      answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    incoming.pipe(onward).on("error", () => reply.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: 0,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return proxy;
}

export const idle: Benchmark = {
  summary: "a minute at rest, with 100 polling nodes that run 1,000 allocations",
  async *run() {
    await using rig = await Rig.start();
    using proxy = await countingProxy(rig.cluster.url);
    await rig.addNodes(IDLE_NODES, "polling", proxy.url);
    await rig.place([job("resident", { type: "service", count: 1000 })]);
    await rig.reaches("deployments.successful", 1);
    await sleep(5000);

    const [before, requestsBefore] = [await rig.metrics(), proxy.requests];
    await sleep(POLLS_WATCHED * POLL_SECONDS * 1000);
    const value = (proxy.requests - requestsBefore) / IDLE_NODES / POLLS_WATCHED;
    yield { name: "requests a node every 30 s", value, unit: "requests", atMost: 1 };
    const written = (await rig.metrics())("rows_written_total") - before("rows_written_total");
    yield { name: "D1 rows written", value: written, unit: "rows", atMost: 0 };
  },
};

/** From submission, through running and exiting on a real agent, to collection. */
async function rowsForBatchJob(rig: Rig, id: string, count: number): Promise<number> {
  const before = await rig.metrics();
  await rig.place([job(id, { type: "batch", count, script: "sleep 2" })]);
  await until("the job has finished", async () => (await rig.api(`/v1/job/${id}`)).Status === "dead");
  await rig.cluster.api("/v1/system/gc", {});
  await until("it is collected", async () => (await rig.api("/v1/allocations")).length === 0);
  return (await rig.metrics())("rows_written_total") - before("rows_written_total");
}

export const rows: Benchmark = {
  summary: "D1 rows written, indexes included, from a batch job's submission to its collection",
  async *run() {
    await using rig = await Rig.start({ nodes: [{ name: "a", cpu: 20_000, memory: 50_000 }] });
    const forOne = await rowsForBatchJob(rig, "one", 1);
    yield { name: "a job of one allocation", value: forOne, unit: "rows", atMost: 12 };
    yield {
      name: "each further allocation",
      value: ((await rowsForBatchJob(rig, "many", 51)) - forOne) / 50,
      unit: "rows",
    };
  },
};
