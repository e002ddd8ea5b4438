// What a group's `connect` blocks come to. One proxy serves all the sidecars of an allocation.
import { sum } from "../counts.ts";
import type { SidecarService, Upstream } from "./blocks/connect.ts";
import type { Port, Service, TaskGroup } from "./job.ts";

/** A node has it only if it can run sidecars, which an agent from before Connect never says. */
export const CONNECT_ATTRIBUTE = "connect.haproxy.version";
export const LOOPBACK = "127.0.0.1";

const DEFAULT_CPU_MHZ = 100;
const DEFAULT_MEMORY_MB = 128;

type Services = Pick<TaskGroup, "Services">;

export interface Sidecar extends SidecarService {
  readonly service: Service;
}

export function sidecarsOf({ Services }: Services): Sidecar[] {
  return Services.flatMap((service) =>
    service.Connect?.SidecarService ? [{ ...service.Connect.SidecarService, service }] : [],
  );
}

export function hasSidecars({ Services }: Services): boolean {
  return Services.some(({ Connect }) => Connect?.SidecarService);
}

export function upstreamsOf(group: Services): Upstream[] {
  return sidecarsOf(group).flatMap(({ Proxy: proxy }) => proxy.Upstreams);
}

/** A service with no port only makes calls. */
export function takesCalls({ service, Proxy: proxy }: Sidecar): boolean {
  return service.PortLabel !== "" || proxy.LocalServicePort > 0;
}

export function sidecarPortLabel({ Port: label, service }: Sidecar): string {
  return label || `connect-proxy-${service.Name}`;
}

/** Only a sidecar with tags or meta of its own is in the catalogue. */
export function isListed({ Tags, Meta }: SidecarService): boolean {
  return Tags.length > 0 || Object.keys(Meta).length > 0;
}

export function sidecarResources(group: Services): { cpuMhz: number; memoryMb: number } {
  const asked = sidecarsOf(group).map(({ service }) => service.Connect?.SidecarTask?.Resources);
  return {
    cpuMhz: sum(asked.map((resources) => resources?.CPU ?? DEFAULT_CPU_MHZ)),
    memoryMb: sum(asked.map((resources) => resources?.MemoryMB ?? DEFAULT_MEMORY_MB)),
  };
}

/** What running tasks and their namespace were set up for, so that a change of it needs new ones. */
export function sidecarSetup(group: Services): unknown {
  return sidecarsOf(group).map(({ service, Port: label, Proxy: proxy }) => ({
    names: [service.Name, service.PortLabel, label],
    proxy,
    task: service.Connect?.SidecarTask,
  }));
}

/**
 * Gives sidecars and exposed checks their dynamic ports, and fills in the names that certificates will hold. It changes
 * nothing in a group that it has made, since jobs are read and submitted again.
 */
export function withSidecarDefaults(group: TaskGroup, jobName: string): TaskGroup {
  if (!hasSidecars(group)) return group;
  const fill = (name: string): string =>
    name.replace(/\$\{NOMAD_(JOB|GROUP)_NAME\}/g, (_, owner) => (owner === "JOB" ? jobName : group.Name));
  const Services = group.Services.map((service) => completeService(service, fill));
  const wanted = new Set(sidecarsOf({ Services }).flatMap(ownPortLabels));
  const Networks = group.Networks.map((network) => {
    const present = new Set([...network.ReservedPorts, ...network.DynamicPorts].map(({ Label }) => Label));
    const added = [...wanted].filter((label) => !present.has(label)).map(dynamicPort);
    return { ...network, DynamicPorts: [...network.DynamicPorts, ...added] };
  });
  return { ...group, Services, Networks };
}

function checksPortLabel(serviceName: string): string {
  return `connect-checks-${serviceName}`;
}

function completeService(service: Service, fill: (name: string) => string): Service {
  const { Connect: connect } = service;
  if (!connect?.SidecarService) return service;
  const { SidecarService: sidecar } = connect;
  const Name = fill(service.Name);
  const Upstreams = sidecar.Proxy.Upstreams.map((each) => ({ ...each, DestinationName: fill(each.DestinationName) }));
  return {
    ...service,
    Name,
    Checks: service.Checks.map((check) =>
      check.Expose && check.PortLabel === "" ? { ...check, PortLabel: checksPortLabel(Name) } : check,
    ),
    Connect: { ...connect, SidecarService: { ...sidecar, Proxy: { ...sidecar.Proxy, Upstreams } } },
  };
}

function ownPortLabels(sidecar: Sidecar): string[] {
  const { Name, Checks } = sidecar.service;
  const ofChecks = Checks.map(({ PortLabel }) => PortLabel).filter((label) => label === checksPortLabel(Name));
  return sidecar.Port === "" && takesCalls(sidecar) ? [sidecarPortLabel(sidecar), ...ofChecks] : ofChecks;
}

function dynamicPort(Label: string): Port {
  return { Label, Value: 0, To: -1, HostNetwork: "default", IgnoreCollision: false };
}
