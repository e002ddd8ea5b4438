import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { killAll } from "../../test/support/processes.ts";
import { Program, temporaryFolder } from "../../test/support/programs.ts";
import { until } from "../../test/support/until.ts";
import { secondsFor } from "../figure.ts";
import { Client } from "../rig/client.ts";
import type { AgentSketch, Contender } from "../rig/contender.ts";
import { nodeList } from "../rig/workloads.ts";
import { clientConfig, LOOPBACK, type Ports, serverConfig } from "./agent-config.ts";
import { registerNodes } from "./hollow-nodes.ts";

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, LOOPBACK);
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

/** One Nomad server and its clients, from the `nomad` on the PATH. */
export class NomadRig extends Client implements Contender {
  readonly dir = temporaryFolder();
  readonly #ports: Ports;
  readonly #programs: Program[] = [];
  readonly #interrupt = (): void => void this[Symbol.asyncDispose]().finally(() => process.exit(130));

  static async start(agents: readonly AgentSketch[]): Promise<NomadRig> {
    const rig = new NomadRig({ http: await freePort(), rpc: await freePort(), serf: await freePort() });
    try {
      await rig.#start(agents);
      return rig;
    } catch (error) {
      await rig[Symbol.asyncDispose]();
      throw new Error(`Nomad did not start:\n${rig.#programs.map(({ output }) => output).join("")}`, { cause: error });
    }
  }

  private constructor(ports: Ports) {
    super(`http://${LOOPBACK}:${ports.http}`);
    this.#ports = ports;
    process.once("SIGINT", this.#interrupt).once("SIGTERM", this.#interrupt);
  }

  async addNodes(count: number): Promise<void> {
    await registerNodes(this.#ports.rpc, nodeList(count));
    await this.#hasReadyNodes(count);
  }

  seconds(_name: string, work: () => Promise<unknown>): Promise<number> {
    return secondsFor(work);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    process.off("SIGINT", this.#interrupt).off("SIGTERM", this.#interrupt);
    if (this.#programs.length > 1) await this.#drainClients().catch((error: unknown) => console.error(error));
    this.disconnect();
    await killAll(this.dir);
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  async #start(agents: readonly AgentSketch[]): Promise<void> {
    this.#launch("server", serverConfig(this.dir, this.#ports));
    // A client that registers before the server has its signing key waits long to try again.
    await until("the server has its key", async () => (await this.api("/.well-known/jwks.json")).keys.length > 0);
    for (const agent of agents) {
      this.#launch(agent.name, clientConfig(this.dir, { ...this.#ports, http: await freePort() }, agent));
    }
    await this.#hasReadyNodes(agents.length);
  }

  /** A client that is killed leaves its tasks' cgroups behind. */
  async #drainClients(): Promise<void> {
    for (const { ID } of await this.api("/v1/nodes")) {
      await this.api(`/v1/node/${ID}/drain`, { DrainSpec: { Deadline: -1 } });
    }
    const running = `/v1/allocations?filter=${encodeURIComponent('ClientStatus == "running"')}`;
    await until("the tasks have stopped", async () => (await this.api(running)).length === 0);
  }

  #launch(name: string, config: object): void {
    const path = join(this.dir, `${name}.json`);
    writeFileSync(path, JSON.stringify(config));
    this.#programs.push(new Program(["nomad", "agent", "-config", path]));
  }

  async #hasReadyNodes(count: number): Promise<void> {
    const ready = `/v1/nodes?filter=${encodeURIComponent('Status == "ready"')}`;
    await until(`${count} nodes are ready`, async () => (await this.api(ready)).length >= count);
  }
}
