// Drover's records in the shapes of Consul's API.
import type { NodeSummary } from "../../model/protocol/lookup.ts";
import { registrationId } from "../../model/service-choice.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";

export type CheckStatus = "passing" | "warning" | "critical";

type Fields = Readonly<Record<string, unknown>>;

export interface Check extends Fields {
  readonly Status: CheckStatus;
}

const WEIGHTS = { Passing: 1, Warning: 1 };

const OUTPUTS: Readonly<Record<CheckStatus, string>> = {
  passing: "No check fails",
  warning: "A check warns",
  critical: "A check fails or has yet to pass, or the task is restarting",
};

export function statusOf({ healthy, warning, restart }: ServiceRegistration): CheckStatus {
  if (restart?.down) return "critical";
  if (healthy) return "passing";
  return warning ? "warning" : "critical";
}

export function consulNode({ id, name, address, datacenter }: NodeSummary): Fields {
  const TaggedAddresses = { lan: address, wan: address };
  return { ID: id, Node: name, Address: address, Datacenter: datacenter, TaggedAddresses };
}

export function consulService(instance: ServiceRegistration): Fields {
  return {
    ID: registrationId(instance),
    Service: instance.name,
    Tags: instance.tags,
    Meta: instance.meta,
    Address: instance.address,
    Port: instance.port,
    Weights: WEIGHTS,
    Kind: "",
    EnableTagOverride: false,
    Namespace: instance.namespace,
    Datacenter: instance.datacenter,
    CreateIndex: instance.createIndex,
    ModifyIndex: instance.modifyIndex,
  };
}

export function catalogEntry(instance: ServiceRegistration, node: NodeSummary): Fields {
  return {
    ...consulNode(node),
    ServiceID: registrationId(instance),
    ServiceName: instance.name,
    ServiceTags: instance.tags,
    ServiceMeta: instance.meta,
    ServiceAddress: instance.address,
    ServicePort: instance.port,
    ServiceWeights: WEIGHTS,
    ServiceKind: "",
    ServiceEnableTagOverride: false,
    Namespace: instance.namespace,
    CreateIndex: instance.createIndex,
    ModifyIndex: instance.modifyIndex,
  };
}

/** One check stands for all of an instance's, as other nodes hear only the worst status. */
export function serviceCheck(instance: ServiceRegistration): Check {
  const status = statusOf(instance);
  return {
    Node: instance.nodeName,
    CheckID: `service:${registrationId(instance)}`,
    Name: `Service '${instance.name}' check`,
    Status: status,
    Notes: "",
    Output: OUTPUTS[status],
    ServiceID: registrationId(instance),
    ServiceName: instance.name,
    ServiceTags: instance.tags,
  };
}

/** Clients know a node's own check by this id. It passes, as a node that is down is not listed. */
export function nodeCheck({ name }: NodeSummary): Check {
  return {
    Node: name,
    CheckID: "serfHealth",
    Name: "Node status",
    Status: "passing",
    Notes: "",
    Output: "The node is ready",
    ServiceID: "",
    ServiceName: "",
    ServiceTags: [],
  };
}

export function healthEntry(instance: ServiceRegistration, node: NodeSummary): Fields {
  return {
    Node: consulNode(node),
    Service: consulService(instance),
    Checks: [nodeCheck(node), serviceCheck(instance)],
  };
}
