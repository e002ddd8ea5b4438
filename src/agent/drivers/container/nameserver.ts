import { existsSync, realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { readText } from "../../files/state-file.ts";
import type { AllocSpec } from "../driver.ts";
import type { Engine } from "./engine.ts";

const LISTENING_SOCKET = /^\S+ \S+ \S+ 00010000 \S+ \S+ +\d+ (\/.*)$/gm;

/** Whether its bridges are in the agent's network: it is root's, and /proc/net lists only this network's sockets. */
export function sharesNetwork({ socketPath }: Engine): boolean {
  if (socketPath === null || statSync(socketPath, { throwIfNoEntry: false })?.uid !== 0) return false;
  const real = realpathSync(socketPath);
  const listening = [...(readText("/proc/net/unix") ?? "").matchAll(LISTENING_SOCKET)].map(([, path = ""]) => path);
  return listening.some((path) => basename(path) === basename(real) && existsSync(path) && realpathSync(path) === real);
}

/** The node's resolver, if a container in this mode can use it. A network of the user's own has the engine's DNS. */
export async function nodeNameservers(engine: Engine, alloc: AllocSpec, mode: string): Promise<string[]> {
  if (alloc.nameserver === undefined || !["", "bridge", "default", "host"].includes(mode)) return [];
  const network = mode === "host" ? "node" : "bridge";
  const address = await alloc.nameserver(sharesNetwork(engine) ? network : "elsewhere");
  return address === null ? [] : [address];
}

/** For a container that is not in its group's network. The job's own servers win. */
export async function withNameserver(
  engine: Engine,
  alloc: AllocSpec,
  config: ContainerConfig,
): Promise<ContainerConfig> {
  if (config.dns_servers.length > 0 || alloc.group.Networks[0]?.DNS?.Servers.length) return config;
  return { ...config, dns_servers: await nodeNameservers(engine, alloc, config.network_mode) };
}
