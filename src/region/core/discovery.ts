// What nodes follow for DNS, proxies and their catalogues. Every follower of a change asks the same, so it is answered from memory.
import { Rights } from "../../model/acl/rights.ts";
import { type Allocation, hasExited, isOnlyDeclared } from "../../model/allocation.ts";
import { mayCall, type ServiceIdentity } from "../../model/intention.ts";
import { sidecarsOf } from "../../model/job/sidecars.ts";
import {
  type DiscoveryRequest,
  OPEN_GRANT,
  type Part,
  type TaskGrant,
  type Topic,
} from "../../model/protocol/discovery.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import type { Stamped } from "../../model/stamped.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { State } from "../state/state.ts";

const RECORD_KINDS = { services: "service", nodes: "node", grants: "policy", intentions: "intention" } as const;

export interface NodeDiscovery extends DiscoveryRequest {
  readonly nodeId: string;
  /** Without a root secret anyone may read anything. */
  readonly hasAcls: boolean;
}

/** A node reads no more than the templates of its tasks could, and the upstreams that its sidecars may call. */
export function mayFollow(state: State, { nodeId, topic, hasAcls }: NodeDiscovery): boolean {
  if (!hasAcls) return true;
  const running = [...state.allocationsOnNode(nodeId)].filter((alloc) => !hasExited(alloc));
  if (running.some(({ namespace }) => topic.kind === "nodes" || namespace === topic.namespace)) return true;
  if (topic.kind !== "services" || topic.name === undefined) return false;
  const destination = { namespace: topic.namespace, name: topic.name };
  return running.some((alloc) => hasAllowedUpstream(state, alloc, destination));
}

function hasAllowedUpstream(state: State, alloc: Allocation, destination: ServiceIdentity): boolean {
  if (isOnlyDeclared(alloc)) return false;
  return sidecarsOf(state.demandOf(alloc).group).some(({ service, Proxy: proxy }) => {
    const isNamed = proxy.Upstreams.some(
      (each) => each.DestinationNamespace === destination.namespace && each.DestinationName === destination.name,
    );
    return isNamed && mayCall({ namespace: alloc.namespace, name: service.Name }, destination, state.all("intention"));
  });
}

export function watchKeysOf(topic: Topic): string[] {
  switch (topic.kind) {
    case "services": {
      const { namespace, name } = topic;
      return [name === undefined ? watchKey.inNamespace("service", namespace) : watchKey.serviceNamed(namespace, name)];
    }
    case "nodes":
      return [watchKey.all("node")];
    case "intentions":
      return [watchKey.inNamespace("intention", topic.namespace)];
    case "grants":
      return [watchKey.all("policy")];
  }
}

/** It rises whenever the topic's parts may have changed. */
export function revisionOf({ indexes }: State, topic: Topic): number {
  return indexes.revisions[RECORD_KINDS[topic.kind]];
}

/** Whether the topic may lack what silent nodes have yet to report. A hold keeps their services, but they are not ready. */
export function isInDoubt(state: State, { kind }: Topic): boolean {
  if (kind !== "services" && kind !== "nodes") return false;
  const { holds, restore } = state.cluster();
  return (kind === "nodes" && holds.length > 0) || restore?.awaitsNodes === true;
}

export function partsOf(state: State, { topic, hasAcls }: Pick<NodeDiscovery, "topic" | "hasAcls">): Part[] {
  // A restored region may use its indexes again.
  const era = state.cluster().restore?.id.slice(0, 8) ?? "";
  switch (topic.kind) {
    case "services":
      return servicesOf(state, topic).map(([name, value]) => ({ name, revision: era + revisionOfAll(value), value }));
    case "intentions": {
      const value = [...state.all("intention")].filter(({ namespace }) => namespace === topic.namespace);
      return [{ name: topic.namespace, revision: era + revisionOfAll(value), value }];
    }
    case "nodes":
      return [...state.all("node")]
        .filter(({ status }) => status === "ready")
        .map(({ id, name, address, datacenter, modifyIndex }) => ({
          name: id,
          revision: `${era}:${modifyIndex}`,
          value: { id, name, address, datacenter },
        }));
    case "grants":
      return hasAcls ? grantsIn(state, topic.namespace, era) : [openGrantIn(topic.namespace)];
  }
}

function openGrantIn(namespace: string): Part<"grants"> {
  const workload = { namespace, jobId: "", group: "", task: "" };
  return { name: OPEN_GRANT, revision: "open", value: { workload, deniesServices: false, nodes: "read" } };
}

function grantsIn(state: State, namespace: string, era: string): Part<"grants">[] {
  return [...state.all("policy")].flatMap(({ name, workload, rules, modifyIndex }) => {
    if (workload?.namespace !== namespace) return [];
    const rights = new Rights([rules], workload);
    const denial = rules.node === "deny" ? "deny" : null;
    const nodes = rights.inArea("node", "read") ? "read" : denial;
    const value: TaskGrant = { workload, deniesServices: !rights.readsServicesIn(namespace), nodes };
    return value.deniesServices || nodes !== null ? [{ name, revision: `${era}:${modifyIndex}`, value }] : [];
  });
}

function servicesOf(state: State, topic: Extract<Topic, { kind: "services" }>): [string, ServiceRegistration[]][] {
  const { servicesNamed } = state.indexes;
  const prefix = `${topic.namespace}/`;
  const keys = topic.name === undefined ? [...servicesNamed.keys()] : [prefix + topic.name];
  return keys
    .filter((key) => key.startsWith(prefix) && servicesNamed.get(key).size > 0)
    .map((key) => [key.slice(prefix.length), [...servicesNamed.get(key).values()]]);
}

/** A write raises the highest index, and a removal alone lowers the count. */
function revisionOfAll(records: readonly Stamped[]): string {
  const highest = records.reduce((index, { modifyIndex }) => Math.max(index, modifyIndex), 0);
  return `:${highest}:${records.length}`;
}
