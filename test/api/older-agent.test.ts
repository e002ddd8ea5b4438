// The requests here are those of the agent of release 0.1.0, with fewer attributes.
import { expect, onTestFinished, test } from "vitest";
import { ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";

const CREDENTIAL = "drover-node-256404d8b506845e7299967d7aa2005120618a0d3f6cb86f024c7f7454528330";
const NODE_ID = "665245b7-6603-f8a0-ae79-1bc58ace60d9";
const AT_MS = 1798627276400;

const FINGERPRINT = {
  id: NODE_ID,
  name: "old",
  datacenter: "dc1",
  pool: "default",
  nodeClass: "",
  staticMeta: {},
  reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
  hostNetworks: {},
  hostVolumes: {},
  address: "127.0.0.1",
  attributes: { "kernel.name": "linux", "nomad.version": "1.11.3", "drover.version": "0.1.0", "driver.raw_exec": "1" },
  capacity: { cores: 2, cpuMhz: 4000, memoryMb: 8192, diskMb: 103897 },
  drivers: { raw_exec: { healthy: true, description: "Healthy" } },
};

const RUNNING = {
  status: "running",
  description: "Tasks are running",
  tasks: {
    main: {
      state: "running",
      failed: false,
      restarts: 0,
      startedAtMs: AT_MS,
      finishedAtMs: null,
      lastRestartAtMs: null,
      events: [{ type: "Started", message: "Task started by client", atMs: AT_MS, details: {} }],
    },
  },
  checks: [],
  services: [],
  restartWanted: 0,
  prepared: true,
  health: { epoch: 0, healthy: true },
  diskReceived: true,
  upload: null,
  sequence: AT_MS,
};

test("an agent of 0.1.0 joins, gets its work, reports it, and has its idle poll answered", async () => {
  const cluster = await Cluster.start({ rootSecret: ROOT_SECRET, heartbeatTtl: "12s" });
  onTestFinished(() => cluster.stop());
  async function post(action: string, body: unknown, more = {}): Promise<Json> {
    const headers = { "User-Agent": "drover-agent", "X-Nomad-Token": CREDENTIAL, "Content-Type": "application/json" };
    const request = { method: "POST", headers: { ...headers, ...more }, body: JSON.stringify(body) };
    const reply = await fetch(`${cluster.url}/drover/v1/agent/${NODE_ID}/${action}`, request);
    expect(reply.status).toBe(200);
    return reply.json();
  }

  await cluster.submit();
  const joined = await post("register", FINGERPRINT, { "X-Drover-Join-Token": await cluster.joinToken() });
  expect(joined).toMatchObject({ region: "global", heartbeatTtlMs: 12_000 });
  let reply = await post("poll", { known: {}, nodeRevision: 0, watches: {} });
  const pollAgain = () => post("poll", { known: reply.allocations, nodeRevision: reply.node.revision, watches: {} });
  while (reply.assignments.length === 0) reply = await pollAgain();
  const [{ id, action, versionId }] = reply.assignments;
  expect([action, reply.jobs[versionId].ID]).toEqual(["run", "app"]);

  await post("report", { reports: [{ id, ...RUNNING }] });
  expect(await cluster.allocations()).toMatchObject([{ ID: id, ClientStatus: "running" }]);
  const idle = { allocations: { [id]: expect.any(Number) }, assignments: [], relays: [], changed: [] };
  expect(await pollAgain()).toMatchObject({ ...idle, heartbeatTtlMs: 12_000, reconnectWithinMs: expect.any(Number) });
});
