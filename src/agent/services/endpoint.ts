import type { AllocatedPort } from "../../model/allocation.ts";
import type { Service } from "../../model/job/job.ts";

/** The addresses of a container or of a group's network namespace. "" where it has none. */
export interface InnerNetwork {
  readonly ipv4: string;
  readonly ipv6: string;
  /** Ports inside by label, where the driver's `port_map` overrides the group's `to`. */
  readonly portMap: ReadonlyMap<string, number>;
}

/** Where the services of one task, or of the group, can be reached. */
export interface Addressing {
  readonly nodeAddress: string;
  readonly ports: readonly AllocatedPort[];
  /** Null for tasks that use the host's network. */
  readonly inner: InnerNetwork | null;
  /** Whether the mode `auto` means that network, and not the host's. */
  readonly advertisesInner?: boolean;
}

export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

export interface EndpointRequest {
  readonly mode: Service["AddressMode"];
  /** A port's label, a number, or "" for none. */
  readonly portLabel: string;
  /** The service's own `address`, or "". */
  readonly address: string;
}

/** Throws if the label or the address does not exist. */
export function resolveEndpoint({ mode, portLabel, address }: EndpointRequest, addressing: Addressing): Endpoint {
  const { nodeAddress, ports, inner } = addressing;
  const allocated = ports.find(({ label }) => label === portLabel);
  const hostPort = allocated?.value ?? literalPort(portLabel);
  const isOnHost = mode === "auto" ? address !== "" || !addressing.advertisesInner : mode === "host";
  if (isOnHost || inner === null) {
    return { address: address || allocated?.hostIp || nodeAddress, port: hostPort };
  }

  const innerAddress = mode === "alloc_ipv6" ? inner.ipv6 : inner.ipv4 || inner.ipv6;
  if (innerAddress === "") throw new Error(`address_mode "${mode}" finds no address in the task's network`);
  const mapped = allocated && allocated.to > 0 ? allocated.to : hostPort;
  return { address: innerAddress, port: inner.portMap.get(portLabel) ?? mapped };
}

function literalPort(label: string): number {
  if (/^\d{0,5}$/.test(label) && Number(label) <= 65_535) return Number(label);
  throw new Error(`no port is labelled "${label}"`);
}
