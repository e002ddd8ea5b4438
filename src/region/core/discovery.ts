// What nodes follow for DNS, proxies and their catalogues. Every follower of a change asks the same, so it is answered from memory.
import { hasExited } from "../../model/allocation.ts";
import type { DiscoveryRequest, Part, Topic } from "../../model/protocol/discovery.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { State } from "../state/state.ts";

export interface NodeDiscovery extends DiscoveryRequest {
  readonly nodeId: string;
  /** Without a root secret anyone may read anything. */
  readonly hasAcls: boolean;
}

/** A node reads no more than the templates of its tasks could. */
export function mayFollow(state: State, { nodeId, topic, hasAcls }: NodeDiscovery): boolean {
  if (!hasAcls) return true;
  const running = [...state.allocationsOnNode(nodeId)].filter((alloc) => !hasExited(alloc));
  return running.some(({ namespace }) => topic.kind === "nodes" || namespace === topic.namespace);
}

export function watchKeysOf(topic: Topic): string[] {
  switch (topic.kind) {
    case "services": {
      const { namespace, name } = topic;
      return [name === undefined ? watchKey.inNamespace("service", namespace) : watchKey.serviceNamed(namespace, name)];
    }
    case "nodes":
      return [watchKey.all("node")];
  }
}

/** It rises whenever the topic's parts may have changed. */
export function revisionOf({ indexes }: State, topic: Topic): number {
  return indexes.revisions[topic.kind === "nodes" ? "node" : "service"];
}

export function isInDoubt(state: State): boolean {
  const { holds, restore } = state.cluster();
  return holds.length > 0 || restore?.awaitsNodes === true;
}

export function partsOf(state: State, topic: Topic): Part[] {
  // A restored region may use its indexes again.
  const era = state.cluster().restore?.id.slice(0, 8) ?? "";
  switch (topic.kind) {
    case "services":
      return servicesOf(state, topic).map(([name, value]) => ({ name, revision: era + revisionOfAll(value), value }));
    case "nodes":
      return [...state.all("node")]
        .filter(({ status }) => status === "ready")
        .map(({ id, name, address, datacenter, modifyIndex }) => ({
          name: id,
          revision: `${era}:${modifyIndex}`,
          value: { id, name, address, datacenter },
        }));
  }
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
function revisionOfAll(instances: readonly ServiceRegistration[]): string {
  const highest = instances.reduce((index, { modifyIndex }) => Math.max(index, modifyIndex), 0);
  return `:${highest}:${instances.length}`;
}
