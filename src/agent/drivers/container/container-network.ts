import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskSpec } from "../driver.ts";
import type { EngineVersion } from "./engine.ts";
import { publish, taskPorts } from "./ports.ts";

/** Before it, Docker reads a MAC address only from the container's own field, and not from its endpoint. */
const ENDPOINT_MAC_API_MINOR = 44;

/** The fields of `POST /containers/create` that concern a container's network. */
export interface NetworkFields {
  readonly Hostname: string;
  readonly MacAddress?: string;
  readonly ExposedPorts?: object;
  readonly NetworkingConfig?: object;
  readonly HostConfig: object;
}

/** The container whose network a task joins, with a hostname if the task must set it for itself. */
export interface NetworkContainer {
  readonly id: string;
  readonly hostname: string;
}

export function hasEndpoint({ network_aliases, ipv4_address, ipv6_address, mac_address }: ContainerConfig): boolean {
  return network_aliases.length > 0 || ipv4_address !== "" || ipv6_address !== "" || mac_address !== "";
}

export function joinedNetwork({ id, hostname }: NetworkContainer): NetworkFields {
  return { Hostname: hostname, HostConfig: { NetworkMode: `container:${id}` } };
}

export function ownNetwork(spec: TaskSpec, config: ContainerConfig, engine: EngineVersion): NetworkFields {
  const mode = config.network_mode || "bridge";
  const joinsAnother = mode.startsWith("container:");
  const hasInterface = mode !== "host" && mode !== "none" && !joinsAnother;
  if (!hasInterface && hasEndpoint(config)) {
    throw new Refusal(400, `aliases and fixed addresses cannot be combined with network_mode "${mode}"`);
  }
  const ports = taskPorts(spec, config);
  const { ExposedPorts, PortBindings } = publish(hasInterface ? ports : []);
  // A container that joins another gets that one's resolver, and Docker refuses a second.
  const groupDns = joinsAnother ? undefined : spec.alloc.group.Networks[0]?.DNS;
  const orGroups = (own: readonly string[], groups: string[] = []): readonly string[] =>
    own.length > 0 ? own : groups.map((text) => spec.alloc.interpolate(text));
  const MacAddress = config.mac_address || undefined;
  const endpoint = {
    Aliases: config.network_aliases,
    IPAMConfig: { IPv4Address: config.ipv4_address || undefined, IPv6Address: config.ipv6_address || undefined },
    MacAddress,
  };
  const network = engine.isPodman && mode === "bridge" ? "default" : mode;
  return {
    Hostname: config.hostname,
    MacAddress: engine.apiMinor < ENDPOINT_MAC_API_MINOR ? MacAddress : undefined,
    ExposedPorts,
    NetworkingConfig: hasEndpoint(config) ? { EndpointsConfig: { [network]: endpoint } } : undefined,
    HostConfig: {
      NetworkMode: mode,
      PortBindings,
      Dns: orGroups(config.dns_servers, groupDns?.Servers),
      DnsSearch: orGroups(config.dns_search_domains, groupDns?.Searches),
      DnsOptions: orGroups(config.dns_options, groupDns?.Options),
      ExtraHosts: config.extra_hosts,
    },
  };
}
