import type { NodeSummary } from "../../model/protocol/lookup.ts";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import { registrationId } from "../../model/service-choice.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import { ServiceTags } from "../../model/service-tags.ts";
import type { View } from "./catalogue.ts";
import { filtered } from "./filtering.ts";
import type { Query, RouteParameter } from "./query.ts";
import { catalogEntry, consulNode, consulService, healthEntry, nodeCheck, serviceCheck, statusOf } from "./shapes.ts";

/** The node that answers. */
export interface Self {
  readonly node: NodeFingerprint;
  /** Of this API. */
  readonly address: string;
}

export interface Call {
  /** What the path's group matched. */
  readonly name: string;
  readonly query: Query;
  readonly self: Self;
  view(): View;
}

export interface Route {
  readonly path: RegExp;
  readonly takes?: readonly RouteParameter[];
  /** The region has no say in the answer, so `consistent` asks nothing of it. */
  readonly isOfNodeAlone?: true;
  /** Undefined if there is no such thing. */
  answer(call: Call): unknown;
}

function instancesAskedFor(view: View, { name, query }: Call): ServiceRegistration[] {
  const hasTag = ({ tags }: ServiceRegistration, wanted: string): boolean =>
    tags.some((tag) => tag.toLowerCase() === wanted.toLowerCase());
  return view
    .instances(name)
    .filter((instance) => query.tag.every((tag) => hasTag(instance, tag)))
    .filter((instance) => !query.passing || statusOf(instance) === "passing");
}

function instancesOn(view: View, { id }: Pick<NodeSummary, "id">): ServiceRegistration[] {
  return view.instances().filter(({ nodeId }) => nodeId === id);
}

function nodeNamed(view: View, wanted: string): NodeSummary | undefined {
  return view.nodes().find(({ id, name }) => id === wanted || name.toLowerCase() === wanted.toLowerCase());
}

function servicesById(instances: readonly ServiceRegistration[], { filter }: Query): unknown {
  const kept = filtered(instances, filter, consulService);
  return Object.fromEntries(kept.map((instance) => [registrationId(instance), consulService(instance)]));
}

function listServices(call: Call): unknown {
  const view = call.view();
  const kept = filtered(view.instances(), call.query.filter, (each) => catalogEntry(each, view.nodeOf(each)));
  const summaries = kept.reduce((tags, instance) => tags.add(instance), new ServiceTags()).summaries();
  return Object.fromEntries(summaries.map(({ name, tags }) => [name, tags]));
}

function listInstances(call: Call, shape: typeof catalogEntry): unknown {
  const view = call.view();
  const entries = instancesAskedFor(view, call).map((instance) => shape(instance, view.nodeOf(instance)));
  return filtered(entries, call.query.filter);
}

function listDatacenters(call: Call): string[] {
  const all = call.view().nodes();
  return [...new Set([call.self.node.datacenter, ...all.map(({ datacenter }) => datacenter).sort()])];
}

function showNode(call: Call): unknown {
  const view = call.view();
  const node = nodeNamed(view, call.name);
  return node ? { Node: consulNode(node), Services: servicesById(instancesOn(view, node), call.query) } : null;
}

function checksOfNode(call: Call): unknown {
  const view = call.view();
  const node = nodeNamed(view, call.name);
  return node ? filtered([nodeCheck(node), ...instancesOn(view, node).map(serviceCheck)], call.query.filter) : [];
}

function checksInState(call: Call): unknown {
  if (!["any", "passing", "warning", "critical"].includes(call.name)) {
    throw new Refusal(400, "the state must be any, passing, warning or critical");
  }
  const view = call.view();
  const checks = [...view.nodes().map(nodeCheck), ...view.instances().map(serviceCheck)];
  return filtered(checks, call.query.filter).filter(({ Status }) => call.name === "any" || Status === call.name);
}

function describeSelf({ self: { node } }: Call): unknown {
  return {
    Config: { Datacenter: node.datacenter, NodeName: node.name, NodeID: node.id, Server: false },
    Member: { Name: node.name, Addr: node.address, Tags: { dc: node.datacenter, id: node.id, role: "node" } },
  };
}

export const ROUTES: readonly Route[] = [
  { path: /^\/v1\/catalog\/services$/, takes: ["filter"], answer: listServices },
  {
    path: /^\/v1\/catalog\/service\/(.+)$/,
    takes: ["filter", "tag"],
    answer: (call) => listInstances(call, catalogEntry),
  },
  { path: /^\/v1\/catalog\/datacenters$/, answer: listDatacenters },
  {
    path: /^\/v1\/catalog\/nodes$/,
    takes: ["filter"],
    answer: ({ view, query }) => filtered(view().nodes().map(consulNode), query.filter),
  },
  { path: /^\/v1\/catalog\/node\/(.+)$/, takes: ["filter"], answer: showNode },
  {
    path: /^\/v1\/health\/service\/(.+)$/,
    takes: ["filter", "tag", "passing"],
    answer: (call) => listInstances(call, healthEntry),
  },
  {
    path: /^\/v1\/health\/checks\/(.+)$/,
    takes: ["filter"],
    answer: ({ view, name, query }) => filtered(view().instances(name).map(serviceCheck), query.filter),
  },
  { path: /^\/v1\/health\/node\/(.+)$/, takes: ["filter"], answer: checksOfNode },
  { path: /^\/v1\/health\/state\/(.+)$/, takes: ["filter"], answer: checksInState },
  { path: /^\/v1\/agent\/self$/, isOfNodeAlone: true, answer: describeSelf },
  {
    path: /^\/v1\/agent\/services$/,
    isOfNodeAlone: true,
    takes: ["filter"],
    answer: ({ view, self, query }) => servicesById(instancesOn(view(), self.node), query),
  },
  // The node answers by itself, so there is never an election to wait for.
  { path: /^\/v1\/status\/leader$/, isOfNodeAlone: true, answer: ({ self }) => self.address },
  { path: /^\/v1\/status\/peers$/, isOfNodeAlone: true, answer: ({ self }) => [self.address] },
  // Fabio watches here for manual routes, of which there are none. It would complain of an error every second.
  {
    path: /^\/v1\/kv\/+fabio(\/.*)?$/,
    takes: ["recurse", "keys", "raw", "separator"],
    isOfNodeAlone: true,
    answer: () => undefined,
  },
];

/** What to do in the place of a call that is not served. */
export function adviceOn(path: string): string {
  if (path.startsWith("/v1/kv/")) return "Keys are kept in variables: read them with a template.";
  if (/^\/v1\/(agent\/(service|check)\/|catalog\/(de)?register)/.test(path)) {
    return "Services and checks are registered by a job's service block.";
  }
  if (/\/connect(\/|$)/.test(path)) return "Reach a Connect service through a sidecar's upstream.";
  return "It serves reads of the catalogue and of health.";
}
