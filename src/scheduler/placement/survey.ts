import type { SchedulerAlgorithm } from "../../model/configuration.ts";
import type { PlacementMetrics } from "../../model/evaluation.ts";
import type { Demand } from "./demand.ts";
import { requirementsOf } from "./fit.ts";
import type { Host } from "./host.ts";
import { Layout } from "./layout.ts";
import { Tally } from "./metrics.ts";
import { Recent } from "./recent.ts";
import { type NodeTerms, nodeTerms } from "./score.ts";

export interface Candidate extends NodeTerms {
  readonly host: Host;
}

/** Each takes about 50 bytes a node. */
const MAX_SURVEYS = 8;

const surveys = new Recent<Survey>(MAX_SURVEYS);

/**
 * Every node, judged and scored for a group that has no allocation yet. Groups of one shape, such as the children of a
 * parameterized job, share a survey, and each judges again only the nodes that have changed since the last.
 */
export class Survey {
  /** In the hosts' order. Null where the node does not fit or has no room. */
  readonly candidates: (Candidate | null)[] = [];
  readonly #hosts: Host[] = [];
  readonly #demand: Demand;
  readonly #algorithm: SchedulerAlgorithm;
  readonly #layout: Layout;
  readonly #tally: Tally;

  /** False for a group whose answers depend on its slots or its other allocations. */
  static serves({ spreads, distinct, volumes }: Demand): boolean {
    return spreads.length + distinct.length + volumes.length === 0;
  }

  /** It holds until the next call. */
  static of(demand: Demand, algorithm: SchedulerAlgorithm, hosts: Iterable<Host>): Survey {
    const survey = surveys.get(shapeOf(demand, algorithm), () => new Survey(demand, algorithm));
    survey.#update(hosts);
    return survey;
  }

  private constructor(demand: Demand, algorithm: SchedulerAlgorithm) {
    this.#demand = demand;
    this.#algorithm = algorithm;
    this.#layout = new Layout(demand, new Set());
    this.#tally = new Tally(demand, {});
  }

  metrics(): PlacementMetrics {
    return this.#tally.metrics();
  }

  /** A host that changes is a new object, so one that is where it was last time needs no second look. */
  #update(hosts: Iterable<Host>): void {
    let position = 0;
    for (const host of hosts) {
      const before = this.#hosts[position];
      if (host !== before) {
        if (before) this.#tally.count(before, -1);
        this.#hosts[position] = host;
        this.candidates[position] = this.#tally.count(host, 1) ? this.#scored(host) : null;
      }
      position++;
    }
    for (const gone of this.#hosts.splice(position)) this.#tally.count(gone, -1);
    this.candidates.length = position;
  }

  #scored(host: Host): Candidate {
    const { sum, count } = nodeTerms(this.#demand, host, this.#layout, this.#algorithm);
    return { host, sum, count };
  }
}

/** All that `fits`, `hasRoom` and `nodeTerms` read of a demand that a survey serves. */
function shapeOf(demand: Demand, algorithm: SchedulerAlgorithm): string {
  const { version, group, cpuMhz, cores, memoryMb, diskMb, staticPorts, dynamicPorts } = demand;
  const affinities = [version.spec, group, ...group.Tasks].map((owner) => owner.Affinities);
  const needs = [cpuMhz, cores, memoryMb, diskMb, staticPorts, dynamicPorts.length];
  return requirementsOf(demand) + JSON.stringify([needs, affinities, algorithm]);
}
