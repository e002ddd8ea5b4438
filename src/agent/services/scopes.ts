import type { AllocHandle, TaskHandle } from "../runner/handles.ts";
import type { Addressing, InnerNetwork } from "./endpoint.ts";
import type { ServiceScope } from "./service-set.ts";
import { isAwayForRestart, isServed } from "./serving-tasks.ts";

/** `awaited` names the tasks that were stopped for a restart, and have not started again. */
export function groupScope(alloc: AllocHandle, awaited: ReadonlySet<string>): ServiceScope {
  const ports = alloc.assignment.ports.filter(({ task }) => task === undefined);
  return {
    allocId: alloc.id,
    group: alloc.group.Name,
    task: "",
    services: alloc.group.Services,
    canary: alloc.assignment.canary,
    addressing: { nodeAddress: alloc.node.fingerprint.address, ports, inner: groupNetwork(alloc) },
    interpolate: (text) => alloc.interpolate(text),
    isAway: (service) => isAwayForRestart(service, alloc, awaited),
    isServed: (service) => isServed(service, alloc),
  };
}

export function taskScope(task: TaskHandle): ServiceScope {
  const group = groupScope(task.alloc, new Set());
  const ownPorts = task.alloc.assignment.ports.filter((port) => port.task === task.name);
  const { address, advertisesAddress, portMap = {} } = task.process ?? {};
  const addressing: Addressing = {
    ...group.addressing,
    ports: [...ownPorts, ...group.addressing.ports],
    inner: address ? { ...byFamily(address), portMap: new Map(Object.entries(portMap)) } : group.addressing.inner,
    advertisesInner: advertisesAddress,
  };
  const interpolate = (text: string): string => task.interpolate(text);
  const isAway = (): boolean => task.restarting || task.process === null;
  const { Services: services, Secrets } = task.task;
  return { ...group, task: task.name, services, addressing, interpolate, hasSecrets: Secrets !== undefined, isAway };
}

function byFamily(address: string): Pick<InnerNetwork, "ipv4" | "ipv6"> {
  return address.includes(":") ? { ipv4: "", ipv6: address } : { ipv4: address, ipv6: "" };
}

function groupNetwork({ network }: AllocHandle): InnerNetwork | null {
  return network && { ipv4: network.address ?? "", ipv6: network.ipv6Address ?? "", portMap: new Map() };
}
