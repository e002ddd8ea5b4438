import { isIPv6 } from "node:net";
import { type AllocatedPort, allocationName } from "../../model/allocation.ts";
import { mhzPerCore } from "../../model/cpu.ts";
import type { Task } from "../../model/job/job.ts";
import { LOOPBACK, upstreamsOf } from "../../model/job/sidecars.ts";
import { own } from "../../model/own.ts";
import { GROUP_INTERFACE, type TaskPaths } from "../drivers/driver.ts";
import { coreList } from "../machine/cores.ts";
import type { AllocHandle, NodeHandle } from "../runner/handles.ts";
import type { SecretValues } from "../secrets/values.ts";
import { Expansion } from "./expansion.ts";
import { type Lookup, safeName } from "./interpolate.ts";
import { metaVariables } from "./meta.ts";

export type Variables = Map<string, string>;

function nodeValue(node: NodeHandle, name: string): string | undefined {
  const { fingerprint } = node;
  if (name.startsWith("attr.")) return own(fingerprint.attributes, name.slice("attr.".length));
  if (name.startsWith("meta.")) return own(node.meta, name.slice("meta.".length));
  const fields = {
    "node.unique.id": fingerprint.id,
    "node.unique.name": fingerprint.name,
    "node.datacenter": fingerprint.datacenter,
    "node.class": fingerprint.nodeClass,
    "node.pool": fingerprint.pool,
    "node.region": node.region,
  };
  return own(fields, name);
}

/** What `${...}` may name: a task's secrets, the environment, then the node. */
export function lookupIn(node: NodeHandle, variables: Variables, secrets?: SecretValues): Lookup {
  return (name) =>
    secrets?.get(name) ??
    variables.get(name) ??
    nodeValue(node, name) ??
    (name.startsWith("NOMAD_") ? variables.get(safeName(name)) : undefined);
}

function addressOf(port: AllocatedPort): string {
  return isIPv6(port.hostIp) ? `[${port.hostIp}]:${port.value}` : `${port.hostIp}:${port.value}`;
}

function addPorts(variables: Variables, alloc: AllocHandle, taskName: string | null): void {
  const ownAddress = alloc.network?.address;
  for (const port of alloc.assignment.ports) {
    const inside = port.to > 0 ? port.to : port.value;
    const isSiblings = port.task !== undefined && port.task !== taskName;
    const label = isSiblings ? `${port.task}_${port.label}` : port.label;
    variables.set(`NOMAD_IP_${safeName(label)}`, port.hostIp);
    variables.set(`NOMAD_${isIPv6(port.hostIp) ? "IPv6" : "IPv4"}_${safeName(label)}`, port.hostIp);
    variables.set(`NOMAD_ADDR_${safeName(label)}`, addressOf(port));
    variables.set(`NOMAD_PORT_${safeName(label)}`, `${inside}`);
    variables.set(`NOMAD_HOST_PORT_${safeName(label)}`, `${port.value}`);
    if (port.task !== undefined) continue;
    // Nomad leaves the label as it is written in these.
    variables.set(`NOMAD_HOST_IP_${label}`, port.hostIp);
    variables.set(`NOMAD_HOST_ADDR_${label}`, addressOf(port));
    variables.set(`NOMAD_ALLOC_PORT_${label}`, `${inside}`);
    if (!ownAddress) continue;
    variables.set(`NOMAD_ALLOC_INTERFACE_${label}`, GROUP_INTERFACE);
    variables.set(`NOMAD_ALLOC_IP_${label}`, ownAddress);
    variables.set(`NOMAD_ALLOC_ADDR_${label}`, `${ownAddress}:${inside}`);
  }
}

function addUpstreams(variables: Variables, { group }: AllocHandle): void {
  for (const { DestinationName, LocalBindAddress, LocalBindPort } of upstreamsOf(group)) {
    const [name, address] = [safeName(DestinationName), LocalBindAddress || LOOPBACK];
    variables.set(`NOMAD_UPSTREAM_IP_${name}`, address);
    variables.set(`NOMAD_UPSTREAM_PORT_${name}`, `${LocalBindPort}`);
    variables.set(`NOMAD_UPSTREAM_ADDR_${name}`, `${address}:${LocalBindPort}`);
  }
}

function addMeta(
  variables: Variables,
  alloc: AllocHandle,
  taskMeta: Readonly<Record<string, string>>,
  secrets?: SecretValues,
): void {
  const meta = metaVariables(alloc.job, { ...alloc.group.Meta, ...taskMeta }, lookupIn(alloc.node, variables, secrets));
  for (const [name, value] of meta) variables.set(name, value);
}

function identityVariables({ assignment, job, node }: AllocHandle): Variables {
  const variables = new Map([
    ["NOMAD_ALLOC_ID", assignment.id],
    ["NOMAD_SHORT_ALLOC_ID", assignment.id.slice(0, 8)],
    ["NOMAD_ALLOC_NAME", allocationName(assignment)],
    ["NOMAD_ALLOC_INDEX", `${assignment.index}`],
    ["NOMAD_GROUP_NAME", assignment.group],
    ["NOMAD_JOB_ID", assignment.jobId],
    ["NOMAD_JOB_NAME", job.Name],
    ["NOMAD_NAMESPACE", assignment.namespace],
    ["NOMAD_DC", node.fingerprint.datacenter],
    ["NOMAD_REGION", node.region],
  ]);
  if (job.ParentID !== "") variables.set("NOMAD_JOB_PARENT_ID", job.ParentID);
  return variables;
}

export function groupVariables(alloc: AllocHandle): Variables {
  const variables = identityVariables(alloc);
  addPorts(variables, alloc, null);
  addUpstreams(variables, alloc);
  addMeta(variables, alloc, {});
  return variables;
}

export interface TaskSetting {
  readonly task: Task;
  readonly paths: TaskPaths;
  readonly cores: readonly number[];
  readonly inherited: Readonly<Record<string, string>>;
  readonly secrets?: SecretValues;
  /** From hooks. They win over the task's `env` block, which may also refer to them. */
  readonly added: readonly (readonly [string, string])[];
}

export function taskVariables(
  alloc: AllocHandle,
  { task, paths, cores, inherited, secrets, added }: TaskSetting,
): Variables {
  const { CPU, MemoryMB, MemoryMaxMB } = task.Resources;
  const variables = new Map([...Object.entries(inherited), ...identityVariables(alloc)]);
  variables.set("NOMAD_TASK_NAME", task.Name);
  variables.set("NOMAD_ALLOC_DIR", paths.alloc);
  variables.set("NOMAD_TASK_DIR", paths.local);
  variables.set("NOMAD_SECRETS_DIR", paths.secrets);
  variables.set("NOMAD_CPU_LIMIT", `${CPU || Math.floor(mhzPerCore(alloc.node.fingerprint)) * cores.length}`);
  variables.set("NOMAD_MEMORY_LIMIT", `${MemoryMB}`);
  if (cores.length > 0) variables.set("NOMAD_CPU_CORES", coreList(cores));
  if (alloc.assignment.memoryOversubscription && MemoryMaxMB > 0) {
    variables.set("NOMAD_MEMORY_MAX_LIMIT", `${MemoryMaxMB}`);
  }
  addPorts(variables, alloc, task.Name);
  addUpstreams(variables, alloc);
  addMeta(variables, alloc, task.Meta, secrets);

  for (const [name, value] of added) variables.set(name, value);
  const lookup = lookupIn(alloc.node, variables, secrets);
  const expansion = new Expansion();
  for (const [name, value] of Object.entries(task.Env)) variables.set(name, expansion.fill(value, lookup) ?? value);
  for (const [name, value] of added) variables.set(name, value);
  return variables;
}
