import { randomUUID } from "node:crypto";
import { agentRoute } from "../../src/model/protocol/routes.ts";
import type { Cluster, Json } from "../support/cluster.ts";

/** A node that speaks the agent protocol only when a test tells it to, so every state between can be read. */
export class ScriptedNode {
  readonly id = randomUUID();
  /** What the server answered when it joined. */
  registration: Json;
  readonly #cluster: Cluster;
  #sequence = 0;

  private constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  static async join(cluster: Cluster, name: string, fingerprint: Json = {}) {
    const node = new ScriptedNode(cluster);
    node.registration = await node.#send(agentRoute.register, {
      id: node.id,
      name,
      datacenter: "dc1",
      pool: "default",
      nodeClass: "",
      address: "127.0.0.1",
      attributes: { "kernel.name": "linux", "os.name": "debian", "driver.raw_exec": "1" },
      staticMeta: {},
      drivers: { raw_exec: { healthy: true, description: "Healthy" } },
      capacity: { cpuMhz: 400_000, memoryMb: 800_000, diskMb: 10_000_000, cores: 4 },
      reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
      hostNetworks: {},
      hostVolumes: {},
      ...fingerprint,
    });
    return node;
  }

  /** Reports that it has done as it was told: what should run is running and healthy, and the rest has ended. */
  async obey(services: Json[] = []) {
    const { assignments } = await this.#send(agentRoute.poll, { known: {}, nodeRevision: 0, watches: {} });
    const reports = assignments.slice(0, 500).map(({ id, action, health }: Json) => {
      const runs = action === "run";
      const now = Date.now();
      const times = { startedAtMs: now, finishedAtMs: action === "stop" ? now : null, lastRestartAtMs: null };
      const events = [{ type: "Started", atMs: now, message: "Task started by client" }];
      return {
        id,
        sequence: ++this.#sequence,
        status: { prepare: "pending", run: "running", stop: "complete" }[action as string],
        description: "as scripted",
        tasks: { main: { state: runs ? "running" : "dead", failed: false, restarts: 0, ...times, events } },
        checks: [],
        services: runs ? services : [],
        prepared: true,
        health: runs && health && health.check !== "manual" ? { epoch: health.epoch, healthy: true } : null,
        restartWanted: 0,
        diskReceived: true,
        upload: null,
      };
    });
    await this.#send(agentRoute.report, { reports });
  }

  #send(route: (nodeId: string) => string, body: unknown) {
    return this.#cluster.api(route(this.id), body, "POST");
  }
}

/** The status and text of a request that should be refused. */
export async function refusal(reply: Promise<Response>) {
  const response = await reply;
  return `${response.status} ${await response.text()}`;
}
