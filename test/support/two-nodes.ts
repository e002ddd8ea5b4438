import { execFileSync } from "node:child_process";
import { Cluster, type ClusterSketch, type NodeSketch } from "./cluster.ts";
import { Podman } from "./podman.ts";

export const NODE_ADDRESSES = { a: "10.77.0.1", b: "10.77.0.2" };
/** Each agent's /etc/resolv.conf names this. Nothing listens there unless the test starts it, in the node's network. */
export const MACHINE_RESOLVER = "127.0.0.53";

export type NodeName = keyof typeof NODE_ADDRESSES;

const WITH_OWN_RESOLVER = 'mount --bind "$0" /etc/resolv.conf && exec "$@"';

/**
 * A server and the nodes `a` and `b`. Each has a network namespace and a container engine of its own, and reaches only
 * the other node and the server. Needs root and `.ci/install-programs`.
 */
export class TwoNodes {
  readonly cluster: Cluster;
  readonly engines: Record<NodeName, Podman>;

  private constructor(cluster: Cluster, engines: Record<NodeName, Podman>) {
    this.cluster = cluster;
    this.engines = engines;
  }

  /** `agents` is laid over what both agents are started with. `cluster.restart("a")` starts one again in its network. */
  static async start(sketch: Omit<ClusterSketch, "nodes"> = {}, agents: Partial<NodeSketch> = {}) {
    const starting = [Cluster.start(sketch), Podman.start(), Podman.start()] as const;
    try {
      const [cluster, a, b] = await Promise.all(starting);
      const nodes = new TwoNodes(cluster, { a, b });
      nodes.#link();
      await Promise.all([nodes.#join("a", agents), nodes.#join("b", agents)]);
      return nodes;
    } catch (error) {
      for (const part of await Promise.allSettled(starting)) if (part.status === "fulfilled") await part.value.stop();
      throw error;
    }
  }

  async stop() {
    // An agent would start again what its engine removes.
    await Promise.all([this.cluster.kill("a"), this.cluster.kill("b")]);
    await Promise.all([this.engines.a.stop(), this.engines.b.stop()]);
    await this.cluster.stop();
  }

  /** Runs a command in a node's network, and gives its output. */
  runOn(name: NodeName, ...command: string[]) {
    const [program = "", ...args] = [...this.engines[name].inNetwork, ...command];
    return execFileSync(program, args, { encoding: "utf8" });
  }

  #link() {
    const peer = ["peer", "name", "lan", "netns", `${this.engines.b.networkPid}`];
    this.runOn("a", "ip", "link", "add", "lan", "type", "veth", ...peer);
    for (const name of ["a", "b"] as const) {
      this.runOn(name, "ip", "address", "add", `${NODE_ADDRESSES[name]}/24`, "dev", "lan");
      this.runOn(name, "ip", "link", "set", "lan", "up");
    }
  }

  async #join(name: NodeName, changes: Partial<NodeSketch>) {
    const engine = this.engines[name];
    await engine.forward(Number(new URL(this.cluster.url).port));
    const resolvConf = this.cluster.file(`${name}.resolv.conf`, `nameserver ${MACHINE_RESOLVER}\n`);
    // The mount is seen by this agent alone.
    const ownMounts = ["unshare", "--mount", "sh", "-c", WITH_OWN_RESOLVER, resolvConf];
    await this.cluster.startAgent({
      drivers: ["docker", "exec", "raw_exec"],
      datacenter: `site-${name}`,
      ...changes,
      name,
      under: [...engine.inNetwork, ...ownMounts],
      env: { DOCKER_HOST: engine.host, ...changes.env },
      args: ["--address", NODE_ADDRESSES[name], ...(changes.args ?? [])],
    });
  }
}
