import { join } from "node:path";
import { rulesFor, type ServiceIdentity } from "../../model/intention.ts";
import type { Upstream } from "../../model/job/blocks/connect.ts";
import { LOOPBACK, sidecarsOf, upstreamsOf } from "../../model/job/sidecars.ts";
import { isUp } from "../../model/service-registration.ts";
import type { Following } from "../discovery/discovery.ts";
import type { AllocHandle } from "../runner/handles.ts";
import { isServed } from "../services/serving-tasks.ts";
import { Certificate } from "./certificate.ts";
import { isUsable, type SidecarPlan, type UpstreamPlan } from "./haproxy-config.ts";
import { layoutOf } from "./layout.ts";

interface PlanListener {
  changed(): void;
  warn(message: string): void;
}

/** Gathers all that an allocation's proxy depends on: certificates, rules, and the instances of its upstreams. */
export class Planner {
  readonly #alloc: AllocHandle;
  /** By service. */
  readonly #certificates = new Map<string, Certificate>();
  readonly #intentions: Following<"intentions">;
  /** By `namespace/name`. */
  readonly #destinations = new Map<string, Following<"services">>();

  constructor(alloc: AllocHandle, folder: string, { changed, warn }: PlanListener, closed: AbortSignal) {
    const { node, assignment, group } = alloc;
    this.#alloc = alloc;
    this.#intentions = node.discovery.follow({ kind: "intentions", namespace: assignment.namespace }, changed);
    for (const upstream of upstreamsOf(group)) {
      const { namespace, name } = this.#destinationOf(upstream);
      if (this.#destinations.has(`${namespace}/${name}`)) continue;
      this.#destinations.set(
        `${namespace}/${name}`,
        node.discovery.follow({ kind: "services", namespace, name }, changed),
      );
    }
    for (const [index, { service }] of sidecarsOf(group).entries()) {
      const certificate = new Certificate(alloc, service.Name, join(folder, `certificate-${index}.json`));
      this.#certificates.set(service.Name, certificate);
      void certificate.keepRenewed({ renewed: changed, failed: warn }, closed);
    }
  }

  /** Null until everything has been heard once. */
  plan(): SidecarPlan[] | null {
    const { heard } = this.#intentions;
    if (heard === null || [...this.#destinations.values()].some((each) => each.heard === null)) return null;
    const { namespace } = this.#alloc.assignment;
    const intentions = heard.parts.get(namespace);
    const plans: SidecarPlan[] = [];
    for (const layout of layoutOf(this.#alloc)) {
      const credentials = this.#certificates.get(layout.name)?.credentials;
      if (!credentials) return null;
      plans.push({
        ...layout,
        credentials,
        // A node that may no longer read the rules lets nobody in.
        rules: intentions ? rulesFor({ namespace, name: layout.name }, intentions) : [],
        accepting: this.#isAccepting(layout.name),
        upstreams: layout.upstreams.map((upstream) => this.#planUpstream(upstream)),
      });
    }
    return plans;
  }

  /** The node then deletes what it has heard, so this is not for an allocation that the next agent is to start again. */
  forget(): void {
    for (const following of [this.#intentions, ...this.#destinations.values()]) following.release();
  }

  /** The node knows this before any caller does, and while the control plane is away. */
  #isAccepting(name: string): boolean {
    const alloc = this.#alloc;
    const service = sidecarsOf(alloc.group).find((each) => each.service.Name === name)?.service;
    const instance = alloc.report().services.find((each) => each.name === name && each.sidecar);
    return (
      !alloc.ending && service !== undefined && isServed(service, alloc) && instance !== undefined && isUp(instance)
    );
  }

  #destinationOf({ DestinationNamespace, DestinationName }: Upstream): ServiceIdentity {
    return { namespace: DestinationNamespace || this.#alloc.assignment.namespace, name: DestinationName };
  }

  #planUpstream(upstream: Upstream): UpstreamPlan {
    const destination = this.#destinationOf(upstream);
    const datacenter = this.#alloc.interpolate(upstream.Datacenter);
    const known = this.#destinations
      .get(`${destination.namespace}/${destination.name}`)
      ?.heard?.parts.get(destination.name);
    const instances = (known ?? [])
      .filter((instance) => isUp(instance) && ["", instance.datacenter].includes(datacenter))
      .flatMap(({ sidecar }) => (sidecar && isUsable(sidecar) ? [sidecar] : []));
    const listener = { address: upstream.LocalBindAddress || LOOPBACK, port: upstream.LocalBindPort };
    return { listener, destination, instances };
  }
}
