import { isIPv6 } from "node:net";
import { networkInterfaces } from "node:os";
import type { AllocHandle } from "../runner/handles.ts";

const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i;
/** Nobody can register a name in these domains. */
const CLUSTER_HOST = /\.(consul|drover)\.?$/i;

/** A web page can point a name of its own at the node, but then sends that name. */
export function isOwnHost(hostHeader: string, addresses: readonly string[]): boolean {
  const host = hostHeader.replace(/:\d+$/, "");
  if (LOOPBACK_HOST.test(host) || CLUSTER_HOST.test(host)) return true;
  return addresses.some((address) => host === (isIPv6(address) ? `[${address}]` : address));
}

function addressesOf({ network, tasks }: AllocHandle): unknown[] {
  const running = [...tasks.values()].flatMap(({ process }) => process ?? []);
  return running.length === 0 ? [] : [network?.address, ...running.map(({ ipv4Address }) => ipv4Address)];
}

/** The machine's own processes, which reach its loopback anyway, and the running tasks of the namespaces that are shown. */
export function mayAsk(peer: string, allocations: Iterable<AllocHandle>, namespaces: readonly string[]): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  if (peer.startsWith("127.") || own.includes(peer)) return true;
  return [...allocations].some(
    (alloc) => namespaces.includes(alloc.assignment.namespace) && addressesOf(alloc).includes(peer),
  );
}
