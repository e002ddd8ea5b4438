import type { ConnectionOptions, Connections } from "./agents.ts";
import { proxyFor } from "./settings.ts";

export type { Connections };

/** Null if the server is reached directly, and then no code for proxies is loaded. */
export async function proxiedConnections(server: URL, options: ConnectionOptions = {}): Promise<Connections | null> {
  const proxy = proxyFor(server);
  if (proxy === null) return null;
  return (await import("./agents.ts")).connectionsThrough(proxy, server, options);
}
