import type { Network, Port, TaskGroup } from "../job.ts";
import { isInterpolated, quote, type Report } from "./report.ts";

const HOSTNAME = /^[\w-]{1,63}(\.[\w-]{1,63})*\.?$/;
const NODE_REFERENCES = /\$\{(node\.(unique\.(id|name)|datacenter|region|class|pool)|(attr|meta)\.[^${}]+)\}/g;

export function portsOf(networks: Network[]): Port[] {
  return networks.flatMap((network) => [...network.ReservedPorts, ...network.DynamicPorts]);
}

/** Checks a group's network together with its tasks' own, as they share one node's ports. */
export function checkGroupNetworks(group: TaskGroup, report: Report): void {
  checkNetworks(group.Networks, report);
  const groupLabels = new Set(portsOf(group.Networks).map((port) => port.Label));

  report.each("Tasks", group.Tasks, ({ Resources: { Networks } }, inTask) => {
    if (Networks.length === 0) return;
    const inResources = inTask.in("Resources");
    checkNetworks(Networks, inResources);
    inResources.warn("Networks", "a task's own network is deprecated; move it to the group");
    for (const { Label } of portsOf(Networks).filter((port) => groupLabels.has(port.Label))) {
      inResources.error("Networks", `port label ${quote(Label)} is already used by the group`);
    }
  });

  const staticPorts = [...group.Networks, ...group.Tasks.flatMap((task) => task.Resources.Networks)]
    .flatMap((network) => network.ReservedPorts)
    .filter((port) => !port.IgnoreCollision)
    .map((port) => (port.HostNetwork === "default" ? `${port.Value}` : `${port.HostNetwork}:${port.Value}`));
  report.unique("Networks", "static port", staticPorts);
}

function checkNetworks(networks: Network[], report: Report): void {
  if (networks.length > 1) report.error("Networks", "only one network block is allowed");
  report.each("Networks", networks, checkNetwork);
  const labels = portsOf(networks).map((port) => port.Label);
  report.unique("Networks", "port label", labels);
}

function checkNetwork({ Mode, Hostname, MBits, ReservedPorts, DynamicPorts }: Network, report: Report): void {
  if (Hostname !== "" && Mode !== "bridge") report.error("Hostname", 'needs Mode "bridge"');
  if (Hostname !== "" && !isInterpolated(Hostname) && !HOSTNAME.test(Hostname)) {
    report.error("Hostname", `${quote(Hostname)} is not a DNS name`);
  }
  if (MBits > 0) report.warn("MBits", "has no effect: bandwidth is not scheduled");

  report.each("ReservedPorts", ReservedPorts, (port, inPort) => {
    checkHostNetwork(port, inPort);
    if (port.Value === 0) inPort.error("Value", "a static port needs a number");
    if (port.IgnoreCollision && Mode !== "host") inPort.error("IgnoreCollision", 'needs Mode "host"');
  });
  report.each("DynamicPorts", DynamicPorts, (port, inPort) => {
    checkHostNetwork(port, inPort);
    if (port.Value !== 0) inPort.error("Value", "a dynamic port has no number; list it under ReservedPorts");
  });
}

/** The scheduler resolves it, so there is no task yet whose variables it could name. */
function checkHostNetwork({ HostNetwork }: Port, report: Report): void {
  if (!isInterpolated(HostNetwork.replace(NODE_REFERENCES, "_"))) return;
  report.error("HostNetwork", `${quote(HostNetwork)} may refer only to the node: its node.*, attr.* or meta.*`);
}
