import { randomUUID } from "node:crypto";
import { agentRoute } from "../../../src/model/protocol/routes.ts";
import type { Cluster, Json } from "../../support/cluster.ts";
import { until } from "../../support/until.ts";

type Status = "pending" | "running" | "complete" | "failed";

interface Progress {
  sequence: number;
  status: Status;
  /** The epoch for which it was found healthy. */
  healthyEpoch?: number;
}

/** What agents would have on their disks. A fixture stores it, so that the same nodes come back. */
export interface NodesMemory {
  nodes: Record<string, { id: string; pool: string }>;
  allocations: Record<string, Progress>;
}

interface NodeSketch {
  pool: string;
  memoryMb: number;
  datacenter?: string;
  meta?: Record<string, string>;
}

/** Nodes that run nothing, and speak the agent protocol one step at a time, so that any moment can be held. */
export class PacedNodes {
  readonly memory: NodesMemory;
  readonly #cluster: Cluster;

  constructor(cluster: Cluster, memory: NodesMemory = { nodes: {}, allocations: {} }) {
    this.#cluster = cluster;
    this.memory = structuredClone(memory);
  }

  /** Given a known name, registers that node again. */
  async join(name: string, { pool, memoryMb, datacenter = "dc1", meta = {} }: NodeSketch) {
    this.memory.nodes[name] ??= { id: randomUUID(), pool };
    await this.#send(name, agentRoute.register, {
      ...{ id: this.idOf(name), name, datacenter, pool, nodeClass: "", address: "192.0.2.1", staticMeta: meta },
      attributes: { "kernel.name": "linux", "driver.raw_exec": "1" },
      drivers: { raw_exec: { healthy: true, description: "Healthy" } },
      capacity: { cpuMhz: 4000, memoryMb, diskMb: 100_000, cores: 4 },
      reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
      hostNetworks: {},
      hostVolumes: {},
    });
  }

  idOf(name: string) {
    const node = this.memory.nodes[name];
    if (!node) throw new Error(`There is no node ${name}`);
    return node.id;
  }

  /** The assignments that have not ended, of one pool or of all, each with its node's name and its job. */
  async orders(pool?: string): Promise<Json[]> {
    const nodes = Object.entries(this.memory.nodes).filter(([, node]) => !pool || node.pool === pool);
    const orders = await Promise.all(nodes.map(([name]) => this.#poll(name)));
    return orders.flat().filter(({ id }) => !this.#hasEnded(id));
  }

  /** It runs, is to go on running, and has been healthy. */
  isServing({ id, action }: Json) {
    return action === "run" && this.memory.allocations[id]?.healthyEpoch !== undefined;
  }

  /** Takes an allocation one step on: prepared, started, healthy or ended. Gives whether there was a step to take. */
  async step(order: Json) {
    const { action, health } = order;
    const progress = this.memory.allocations[order.id];
    if (action === "stop") await this.report(order, "complete");
    else if (action === "prepare" && !progress) await this.report(order, "pending");
    else if (action === "prepare") return false;
    else if (progress?.status !== "running") await this.report(order, "running");
    else if (health && progress.healthyEpoch !== health.epoch) await this.report(order, "running", health.epoch);
    else return false;
    return true;
  }

  /** Takes a job's allocations on until none has a step left. Gives the fewest that were serving at any time. */
  async settle(pool: string, jobId: string, isDone: () => Promise<boolean> | boolean = () => true) {
    let fewestServing = Number.POSITIVE_INFINITY;
    await until(`${jobId} has settled`, async () => {
      for (let hasStepped = true; hasStepped; ) {
        const orders = (await this.orders(pool)).filter((order) => order.jobId === jobId);
        fewestServing = Math.min(fewestServing, orders.filter((order) => this.isServing(order)).length);
        hasStepped = (await Promise.all(orders.map((order) => this.step(order)))).includes(true);
      }
      return isDone();
    });
    return fewestServing;
  }

  /** For a pool with room for one allocation: waits until it has one that may run, and reports that it does. */
  async startNext(pool: string) {
    const orders = await until(`pool ${pool} has something to run`, async () => {
      const all = await this.orders(pool);
      return all.some(({ action }) => action === "run") && all;
    });
    if (orders.length > 1) throw new Error(`Pool ${pool} was given ${orders.map(({ jobId }) => jobId)} at once`);
    await this.report(orders[0], "running");
    return orders[0];
  }

  async report({ id, node }: Json, status: Status, healthyEpoch?: number) {
    const sequence = (this.memory.allocations[id]?.sequence ?? 0) + 1;
    this.memory.allocations[id] = { sequence, status, healthyEpoch };
    const hasEnded = this.#hasEnded(id);
    const main = {
      state: hasEnded ? "dead" : status,
      failed: status === "failed",
      restarts: 0,
      startedAtMs: status === "pending" ? null : Date.now(),
      finishedAtMs: hasEnded ? Date.now() : null,
      lastRestartAtMs: null,
      events: [{ type: "Received", atMs: Date.now(), message: "Task received by client" }],
    };
    const report = {
      ...{ id, sequence, status, description: "", tasks: { main }, checks: [], services: [] },
      ...{ prepared: true, restartWanted: 0, diskReceived: status !== "pending", upload: null },
      health: healthyEpoch === undefined ? null : { epoch: healthyEpoch, healthy: true },
    };
    await this.#send(node, agentRoute.report, { reports: [report] });
  }

  #hasEnded(allocId: string) {
    return ["complete", "failed"].includes(this.memory.allocations[allocId]?.status ?? "");
  }

  async #poll(name: string): Promise<Json[]> {
    const reply = await this.#send(name, agentRoute.poll, { known: {}, nodeRevision: 0, watches: {} });
    if (reply.node.declare) {
      // Nothing has happened on these nodes since the snapshot.
      await this.#send(name, agentRoute.declare, { allocations: [], restoreId: reply.node.restoreId, isLast: true });
    }
    return reply.assignments.map((each: Json) => ({ ...each, node: name, job: reply.jobs[each.versionId] }));
  }

  #send(name: string, route: (nodeId: string) => string, body: unknown) {
    return this.#cluster.api(route(this.idOf(name)), body, "POST");
  }
}
