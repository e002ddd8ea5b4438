import type { AllocatedPort } from "../../../model/allocation.ts";
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskSpec } from "../driver.ts";

export interface Publication {
  readonly ExposedPorts: Record<string, object>;
  readonly PortBindings: Record<string, { HostIp: string; HostPort: string }[]>;
}

/** Forwards each port, for TCP and UDP, from its host address to its `to`. */
export function publish(ports: readonly AllocatedPort[]): Publication {
  const publication: Publication = { ExposedPorts: {}, PortBindings: {} };
  for (const { value, to, hostIp } of ports) {
    for (const protocol of ["tcp", "udp"]) {
      const inside = `${to > 0 ? to : value}/${protocol}`;
      publication.ExposedPorts[inside] = {};
      publication.PortBindings[inside] ??= [];
      publication.PortBindings[inside].push({ HostIp: hostIp, HostPort: String(value) });
    }
  }
  return publication;
}

/** The group's ports that `ports` or `port_map` name, and all of the task's own, with `port_map` applied. */
export function taskPorts({ alloc, task }: TaskSpec, config: ContainerConfig): AllocatedPort[] {
  const portMap = new Map(Object.entries(config.port_map));
  const own = alloc.assignment.ports.filter((port) => port.task === task.Name);
  const shared = alloc.assignment.ports.filter((port) => port.task === undefined);
  const labels = new Set([...own.map(({ label }) => label), ...config.ports, ...portMap.keys()]);
  return [...labels].map((label) => {
    const port = [...own, ...shared].find((each) => each.label === label);
    if (!port) throw new Refusal(400, `Port "${label}" not found, check network block`);
    return { ...port, to: portMap.get(label) ?? port.to };
  });
}
