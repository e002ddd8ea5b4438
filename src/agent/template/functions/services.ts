import type { NodeSummary } from "../../../model/protocol/lookup.ts";
import { chooseInstances, registrationId } from "../../../model/service-choice.ts";
import { isDiscoverable, type ServiceRegistration } from "../../../model/service-registration.ts";
import { as, type FunctionTable, fixed, overloaded, variadic } from "../language/signature.ts";
import { compareTexts, Struct, stringMap, type Value } from "../language/value.ts";
import { fieldOf, groupBy } from "./collections.ts";
import type { Sources } from "./sources.ts";

/** `tag.name@datacenter~near|filter`, where every part may be absent. */
const SELECTOR = /^(?:([^@~|]+)\.)?([^.@~|]*)(?:@([^~|]+))?(?:~([^|]+))?(?:\|(.*))?$/;
const HEALTH_FILTERS = ["any", "passing", "warning", "critical", "maintenance"];

interface Selector {
  readonly tag: string | undefined;
  readonly name: string;
  readonly datacenter: string | undefined;
  /** The name of the node that comes first. */
  readonly near: string | undefined;
  readonly filter: string | undefined;
}

function readSelector(sources: Sources, written: string): Selector {
  const match = SELECTOR.exec(written);
  if (!match) throw new Error("expected the form tag.name@datacenter~near|filter");
  const [, tag, name = "", datacenter, near, filter] = match;
  return { tag, name, datacenter, near: near === "_agent" ? sources.nodeName : near, filter };
}

function byNode(near: string | undefined, left: string, right: string): number {
  return Number(right === near) - Number(left === near) || compareTexts(left, right);
}

function instancesOf(sources: Sources, { name, tag, datacenter }: Selector): ServiceRegistration[] {
  const instances = name === "" ? [] : (sources.ask({ kind: "service", name }) ?? []);
  return instances.filter(
    (instance) => (!tag || instance.tags.includes(tag)) && (!datacenter || instance.datacenter === datacenter),
  );
}

function nomadServiceValue(service: ServiceRegistration): Struct {
  return new Struct("NomadService", {
    ID: registrationId(service),
    Name: service.name,
    Node: service.nodeId,
    Address: service.address,
    Port: BigInt(service.port),
    Datacenter: service.datacenter,
    Tags: service.tags.toSorted(),
    JobID: service.jobId,
    AllocID: service.allocId,
  });
}

function statusOf(service: ServiceRegistration): string {
  if (service.healthy) return "passing";
  return service.warning ? "warning" : "critical";
}

function healthServiceValue(service: ServiceRegistration, nodes: () => readonly NodeSummary[]): Struct {
  const fields = {
    Node: service.nodeName,
    NodeID: service.nodeId,
    ServiceMeta: stringMap(Object.entries(service.meta)),
    Address: service.address,
    ID: registrationId(service),
    Name: service.name,
    Tags: service.tags.toSorted(),
    Status: statusOf(service),
    Port: BigInt(service.port),
  };
  // A method, so that only the templates that use it depend on the list of nodes.
  const NodeAddress = fixed([], () => nodes().find(({ id }) => id === service.nodeId)?.address ?? "");
  return new Struct("HealthService", fields, { methods: { NodeAddress } });
}

function healthServices(sources: Sources, written: string): Value[] {
  const selector = readSelector(sources, written);
  const wanted = (selector.filter ?? "passing").split(",").map((status) => status.trim());
  if (!wanted.every((status) => HEALTH_FILTERS.includes(status))) {
    throw new Error(`a health filter is a list of ${HEALTH_FILTERS.join(", ")}`);
  }
  return instancesOf(sources, selector)
    .filter((instance) => wanted.includes("any") || wanted.includes(statusOf(instance)))
    .sort((left, right) => byNode(selector.near, left.nodeName, right.nodeName))
    .map((instance) => healthServiceValue(instance, () => sources.ask({ kind: "nodes" }) ?? []));
}

function nomadInstances(sources: Sources, written: string): ServiceRegistration[] {
  const selector = readSelector(sources, written);
  if (selector.datacenter || selector.near || selector.filter) {
    throw new Error("expected the form tag.name; `service` takes a datacenter and a health filter");
  }
  return instancesOf(sources, selector).filter(isDiscoverable);
}

function nomadServiceList(instances: ServiceRegistration[]): Value[] {
  return instances.sort((left, right) => compareTexts(left.allocId, right.allocId)).map(nomadServiceValue);
}

function nodesOf(sources: Sources, written: string): NodeSummary[] {
  const { datacenter, near } = readSelector(sources, written.replace(/^[^@~]*/, ""));
  return (sources.ask({ kind: "nodes" }) ?? [])
    .filter((node) => !datacenter || node.datacenter === datacenter)
    .sort((left, right) => byNode(near, left.name, right.name));
}

function nodeValue({ id, name, address, datacenter }: NodeSummary): Struct {
  return new Struct("Node", { ID: id, Node: name, Address: address, Datacenter: datacenter });
}

export function serviceFunctions(sources: Sources): FunctionTable {
  const summaries = fixed([], () =>
    (sources.ask({ kind: "services" }) ?? []).map(
      ({ name, tags }) => new Struct("Service", { Name: name, Tags: [...tags] }),
    ),
  );
  return {
    nomadService: overloaded({
      1: fixed(["string"], (written) => nomadServiceList(nomadInstances(sources, written))),
      3: fixed(["int", "string", "string"], (count, key, written) =>
        nomadServiceList(chooseInstances(nomadInstances(sources, written), Math.max(count, 0), key)),
      ),
    }),
    nomadServices: summaries,
    service: variadic(["string"], "string", (written, filters) =>
      healthServices(sources, [written, ...filters].join("|")),
    ),
    services: summaries,
    nodes: variadic([], "string", (parts) => nodesOf(sources, parts.join("")).map(nodeValue)),
    node: variadic([], "string", (parts) => {
      const written = parts.join("");
      const name = written.replace(/@.*/, "") || sources.nodeName;
      const node = nodesOf(sources, written).find((candidate) => candidate.name === name);
      return node ? new Struct("CatalogNode", { Node: nodeValue(node) }) : null;
    }),
  };
}

function metaLabel(service: Value, keys: string): string {
  const meta = as("map", fieldOf(service, "ServiceMeta"));
  const labels = keys.split(",").map((written) => {
    const [key = "", format] = written.split("|");
    const value = as("string", meta.get(key) ?? "");
    return format === "int" ? value.padStart(5, "0") : value || `_no_${key}_`;
  });
  return labels.join("_");
}

export const SERVICE_GROUPINGS: FunctionTable = {
  byTag: fixed(["list"], (services) =>
    groupBy(services, (service) => as("list", fieldOf(service, "Tags")).map((tag) => as("string", tag))),
  ),
  byMeta: fixed(["string", "list"], (keys, services) => groupBy(services, (service) => [metaLabel(service, keys)])),
};
