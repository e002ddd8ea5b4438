import type { NodeSummary } from "../../model/protocol/lookup.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import type { Discovery, Following } from "../discovery/discovery.ts";
import type { Query } from "./query.ts";

/** What the node last heard, within one query's namespace and datacenter. */
export class View {
  readonly #services: readonly ReadonlyMap<string, readonly ServiceRegistration[]>[];
  readonly #nodes: ReadonlyMap<string, NodeSummary>;
  readonly #datacenter: string | undefined;

  constructor(
    services: readonly ReadonlyMap<string, readonly ServiceRegistration[]>[],
    nodes: ReadonlyMap<string, NodeSummary>,
    datacenter: string | undefined,
  ) {
    this.#services = services;
    this.#nodes = nodes;
    this.#datacenter = datacenter;
  }

  /** Those of one service, or of all. As in Consul, a name's case does not matter. */
  instances(name?: string): ServiceRegistration[] {
    const wanted = name?.toLowerCase();
    return this.#services
      .flatMap((byName) => [...byName].filter(([own]) => wanted === undefined || own.toLowerCase() === wanted))
      .flatMap(([, instances]) => instances)
      .filter((instance) => this.#isInDatacenter(instance))
      .sort((a, b) => compare(a.nodeName, b.nodeName) || compare(a.allocId, b.allocId) || compare(a.id, b.id));
  }

  nodes(): NodeSummary[] {
    return [...this.#nodes.values()]
      .filter((node) => this.#isInDatacenter(node))
      .sort((a, b) => compare(a.name, b.name));
  }

  /** Nodes and services are heard apart, so either may be a moment ahead. */
  nodeOf({ nodeId, nodeName, address, datacenter }: ServiceRegistration): NodeSummary {
    return this.#nodes.get(nodeId) ?? { id: nodeId, name: nodeName, address, datacenter };
  }

  #isInDatacenter({ datacenter }: { readonly datacenter: string }): boolean {
    return this.#datacenter === undefined || datacenter === this.#datacenter;
  }
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** The nodes, and the services of the namespaces that the operator has chosen. */
export class Catalogue {
  readonly #namespaces: ReadonlyMap<string, Following<"services">>;
  readonly #nodes: Following<"nodes">;
  readonly #listeners = new Set<() => void>();

  constructor(discovery: Discovery, namespaces: readonly string[]) {
    const changed = (): void => {
      for (const listener of this.#listeners) listener();
    };
    this.#nodes = discovery.follow({ kind: "nodes" }, changed);
    this.#namespaces = new Map(
      namespaces.map((namespace) => [namespace, discovery.follow({ kind: "services", namespace }, changed)]),
    );
  }

  /** It rises with each change, as each of its terms does, and they are kept on disk. */
  get index(): number {
    return this.#topics.reduce((sum, { heard }) => sum + (heard?.index ?? 0), 0);
  }

  /** Whether a namespace that the operator has chosen is left out, as the node may not read it. */
  get isPartial(): boolean {
    return [...this.#namespaces.values()].some(({ heard }) => heard?.denied);
  }

  get #topics(): (Following<"nodes"> | Following<"services">)[] {
    return [this.#nodes, ...this.#namespaces.values()];
  }

  async untilHeard(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#topics.map((topic) => topic.untilHeard(signal)));
  }

  async confirm(signal: AbortSignal): Promise<boolean> {
    return (await Promise.all(this.#topics.map((topic) => topic.confirm(signal)))).every(Boolean);
  }

  /** Resolves at the next change, or when the signal aborts. */
  untilChanged(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        this.#listeners.delete(done);
        signal.removeEventListener("abort", done);
        resolve();
      };
      this.#listeners.add(done);
      signal.addEventListener("abort", done);
      if (signal.aborted) done();
    });
  }

  /** What the node does not know is refused, since a proxy would take an empty list for the truth. */
  view({ ns, dc }: Pick<Query, "ns" | "dc">): View {
    const names = ns === undefined || ns === "*" ? [...this.#namespaces.keys()] : [ns];
    const heard = names.map((name) => {
      const following = this.#namespaces.get(name);
      if (following === undefined) throw new Refusal(403, `this node does not show the namespace "${name}"`);
      return following.heard;
    });
    const nodes = this.#nodes.heard;
    if (nodes === null || !heard.every((each) => each !== null)) {
      throw new Refusal(503, "this node has yet to hear the catalogue from the control plane");
    }
    if (heard.every(({ denied }) => denied)) {
      throw new Refusal(403, `Permission denied: this node runs nothing in the namespace ${names.join(" or ")}`);
    }
    const services = heard.map(({ parts }) => parts);
    const view = new View(services, nodes.parts, dc);
    if (dc !== undefined && view.nodes().length === 0) {
      throw new Refusal(
        400,
        `no ready node is in the datacenter "${dc}"; to ask the whole region, leave dc out, or give the agent that name as --consul-api-datacenter`,
      );
    }
    return view;
  }
}
