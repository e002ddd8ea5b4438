import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { usageReport } from "../region/usage-reports.ts";
import { Cluster } from "../support/cluster.ts";
import { parseExposition } from "../support/exposition.ts";
import { until } from "../support/until.ts";
import { refusal, ScriptedNode } from "./scripted-node.ts";

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
});
afterAll(() => cluster.stop());

const names = async (path: string) => (await cluster.api(path)).map((item) => item.Name).sort();

/** A pool with a job that runs on its first node, and a second node that joined later. */
async function poolWithJob(pool: string, job = {}) {
  const staticMeta = { tier: "web", rack: "r1" };
  const first = await ScriptedNode.join(cluster, `${pool}-1`, { pool, staticMeta });
  await cluster.submit({ id: pool, job: { NodePool: pool, ...job } });
  await first.obey();
  const second = await ScriptedNode.join(cluster, `${pool}-2`, { pool, staticMeta: { ...staticMeta, rack: "r2" } });
  return { first, second };
}

test("a pool is written, lists its nodes and jobs, and is deleted only when empty", async () => {
  const SchedulerConfiguration = { SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: false };
  await cluster.api("/v1/node/pools", { Name: "listed", SchedulerConfiguration });
  expect(await cluster.api("/v1/node/pool/listed")).toMatchObject({ SchedulerConfiguration });
  await poolWithJob("listed");
  expect(await names("/v1/node/pool/listed/nodes")).toEqual(["listed-1", "listed-2"]);
  expect(await names("/v1/node/pool/listed/jobs")).toEqual(["listed"]);
  expect(await names("/v1/nodes?filter=Meta.rack == r2 and NodePool == listed")).toEqual(["listed-2"]);
  expect(await refusal(cluster.request("/v1/node/pool/listed", undefined, "DELETE"))).toMatch(/^4\d\d .*listed/);
  await cluster.api("/v1/node/pool/empty", {});
  await cluster.api("/v1/node/pool/empty", undefined, "DELETE");
  expect(await refusal(cluster.request("/v1/node/pool/empty"))).toBe("404 node pool not found");
});

test("a set of nodes is made ineligible with a reason, which explain and the node show", async () => {
  await poolWithJob("closed");
  const order = { Selector: { Pool: "closed", Meta: { rack: "r2" } }, Eligible: false, Reason: "bad disk" };
  expect(await cluster.api("/drover/v1/nodes/eligibility", order)).toMatchObject({ Nodes: [{ Name: "closed-2" }] });
  expect(await cluster.node("closed-2")).toMatchObject({
    SchedulingEligibility: "ineligible",
    IneligibleReason: "bad disk",
  });
  const { Nodes } = (await cluster.api("/drover/v1/job/closed/explain")).Groups.main;
  expect(Nodes.find((node) => node.Name === "closed-2").Reasons.join()).toContain("ineligible");
  const unknown = { NodeIDs: ["missing"], Eligible: false };
  expect(await refusal(cluster.request("/drover/v1/nodes/eligibility", unknown))).toBe('404 node "missing" not found');
});

test("a dry run foretells a drain, and Nomad's metadata asks for a surge", async () => {
  const { first, second } = await poolWithJob("drained");
  const preview = await cluster.api("/drover/v1/nodes/drain", { NodeIDs: [first.id], DrainSpec: {}, DryRun: true });
  expect(preview).toMatchObject({ Moves: [{ From: "drained-1", To: "drained-2" }], Stranded: [] });
  expect(await cluster.node("drained-1")).toMatchObject({ DrainStrategy: null, SchedulingEligibility: "eligible" });

  const Meta = { "drover.surge": "true", "drover.wait_for": "batch" };
  await cluster.api(`/v1/node/${first.id}/drain`, { DrainSpec: { Deadline: 36e11 }, MarkEligible: true, Meta });
  expect((await cluster.node("drained-1")).DrainStrategy).toMatchObject({
    Deadline: 36e11,
    Surge: true,
    WaitFor: ["batch"],
  });
  await until("the drain is complete", async () => {
    await second.obey();
    await first.obey();
    return (await cluster.node("drained-1")).LastDrain.Status === "complete";
  });
  expect(await cluster.allocations("drained")).toMatchObject([
    { NodeName: "drained-1", DesiredStatus: "stop", DesiredTransition: { Migrate: true } },
    { NodeName: "drained-2", ClientStatus: "running" },
  ]);
});

test("changed metadata makes an allocation misplaced, and a rebalance moves it", async () => {
  const Constraints = [{ LTarget: "${meta.tier}", Operand: "=", RTarget: "web" }];
  const { first } = await poolWithJob("shifted", { Constraints });
  expect(
    await cluster.api("/v1/client/metadata", { NodeID: first.id, Meta: { tier: "db", rack: null } }, "POST"),
  ).toEqual({
    Meta: { tier: "db" },
    Dynamic: { tier: "db", rack: null },
    Static: { tier: "web", rack: "r1" },
  });
  expect((await cluster.allocations("shifted"))[0].Misplaced).toContain("tier");
  expect((await cluster.api("/drover/v1/audit")).Misplaced).toMatchObject([{ JobID: "shifted", Node: "shifted-1" }]);
  expect((await cluster.api("/drover/v1/rebalance", { DryRun: true })).Moves).toMatchObject([{ To: "shifted-2" }]);
  expect(await cluster.allocations("shifted")).toHaveLength(1);
  await cluster.api("/drover/v1/rebalance?job=shifted", {});
  expect(await cluster.allocations("shifted")).toMatchObject([{}, { NodeName: "shifted-2" }]);
});

test("a stopped allocation and a purged node's are replaced, and collection removes the old ones", async () => {
  const { first, second } = await poolWithJob("purged");
  await cluster.api(`/v1/node/${first.id}/purge`, undefined, "PUT");
  expect(await refusal(cluster.request(`/v1/node/${first.id}`))).toBe("404 node not found");
  await second.obey();
  const [, { ID }] = await cluster.allocations("purged");
  await cluster.api(`/v1/allocation/${ID}/stop`, undefined, "PUT");
  const { NextAllocation } = await cluster.api(`/v1/allocation/${ID}`);
  await second.obey();
  await second.obey();
  await cluster.api("/v1/system/gc", undefined, "PUT");
  expect(await cluster.allocations("purged")).toMatchObject([{ ID: NextAllocation, ClientStatus: "running" }]);
});

test("the scheduler's configuration is replaced only at the index given", async () => {
  const path = "/v1/operator/scheduler/configuration";
  const { SchedulerConfig } = await cluster.api(path);
  const changed = { ...SchedulerConfig, MemoryOversubscriptionEnabled: true };
  expect(await cluster.api(`${path}?cas=${SchedulerConfig.ModifyIndex + 1}`, changed)).toMatchObject({
    Updated: false,
  });
  expect(await cluster.api(`${path}?cas=${SchedulerConfig.ModifyIndex}`, changed)).toMatchObject({ Updated: true });
  expect((await cluster.api(path)).SchedulerConfig.MemoryOversubscriptionEnabled).toBe(true);
});

test("metrics count the nodes, in both formats", async () => {
  await ScriptedNode.join(cluster, "counted");
  const ready = (await names("/v1/nodes")).length;
  const exposition = await (await cluster.request("/v1/metrics?format=prometheus&usage=false")).text();
  expect(exposition).toContain(`# TYPE drover_nodes gauge\n`);
  expect(exposition).toContain(`drover_nodes{region="global",status="ready"} ${ready}\n`);
  const gauge = { Name: "drover.nodes", Labels: { region: "global", status: "ready" }, Value: ready };
  expect((await cluster.api("/v1/metrics")).Gauges).toContainEqual(gauge);
});

test("a scrape that is streamed arrives whole", async () => {
  const { id } = await ScriptedNode.join(cluster, "many-cores");
  await cluster.api(`/drover/v1/node/${id}/usage`);
  await cluster.api(`/drover/v1/agent/${id}/usage`, usageReport([], 2000), "POST");
  const reply = await cluster.request("/v1/metrics?format=prometheus");
  expect(reply.headers.get("Content-Length")).toBeNull();
  const { labels, value } = parseExposition(await reply.text());
  expect(labels("nomad_client_host_cpu_idle")).toHaveLength(2000);
  expect(value("nomad_client_host_disk_inodes_percent", { node_id: id })).toBe(1.5);
});

async function firstEvents(reply: Response, count: number) {
  const body = Readable.fromWeb(reply.body);
  const events = [];
  for await (const line of createInterface(body)) {
    events.push(...(JSON.parse(line).Events ?? []));
    if (events.length >= count) break;
  }
  body.destroy();
  return events.slice(0, count);
}

test("the event stream follows its topics, and resumes from an index", async () => {
  const path = "/v1/event/stream?topic=Allocation:streamed&topic=NodePool";
  const stream = await cluster.request(path);
  await cluster.submit({ id: "unwanted" });
  await poolWithJob("streamed");
  const events = await firstEvents(stream, 3);
  expect(events).toMatchObject([
    { Topic: "NodePool", Type: "NodePoolUpserted", Key: "streamed" },
    { Topic: "Allocation", Type: "PlanResult", Payload: { Allocation: { ClientStatus: "pending" } } },
    { Type: "AllocationUpdated", Payload: { Allocation: { TaskStates: { main: { State: "running" } } } } },
  ]);
  const resumed = await firstEvents(await cluster.request(`${path}&index=${events[2].Index}`), 1);
  expect(resumed).toMatchObject([{ Index: events[2].Index, Type: "AllocationUpdated" }]);
});

test("the drain of an empty node is announced as a drain", async () => {
  const node = await ScriptedNode.join(cluster, "vacant");
  const stream = await cluster.request(`/v1/event/stream?topic=Node:${node.id}`);
  await cluster.api(`/v1/node/${node.id}/drain`, { DrainSpec: { Deadline: 0 } });
  expect(await firstEvents(stream, 1)).toMatchObject([{ Type: "NodeDrain" }]);
});
