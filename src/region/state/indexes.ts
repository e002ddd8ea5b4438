import { type Allocation, type ClientStatus, clientStatus, misplacement } from "../../model/allocation.ts";
import { addCount } from "../../model/counts.ts";
import type { Evaluation } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Drain, Node } from "../../model/node.ts";
import type { Kind, Records } from "../../model/records.ts";
import type { ServiceRegistration } from "../../model/service-registration.ts";
import { chargedBytes, type HostVolume, type VolumeClaim } from "../../model/volume.ts";
import { MultiIndex } from "./multi-index.ts";

type Upkeep<T> = (key: string, before: T | undefined, after: T | undefined) => void;

/** The allocations that this one cannot start without: those that it waits for, and the one that has its disk. */
function dependencies({ waitsFor = [], disk }: Allocation): readonly string[] {
  return disk && disk.via !== "empty" ? [...waitsFor, disk.allocId] : waitsFor;
}

/** Ways to find live records other than by their keys. All of it is derived. */
export class Indexes {
  readonly allocationsOfJob = new MultiIndex<Allocation>();
  readonly allocationsOnNode = new MultiIndex<Allocation>();
  readonly dependants = new MultiIndex<Allocation>();
  readonly evaluationsOfJob = new MultiIndex<Evaluation>();
  readonly servicesOfAllocation = new MultiIndex<ServiceRegistration>();
  /** By namespace and name, with a slash between. */
  readonly servicesNamed = new MultiIndex<ServiceRegistration>();
  /** Each rises whenever a record of its kind changes, also by a rollback. */
  readonly revisions = { node: 0, policy: 0, service: 0, intention: 0 };
  readonly volumesOnNode = new MultiIndex<HostVolume>();
  readonly claimsOfJob = new MultiIndex<VolumeClaim>();
  readonly claimsOnVolume = new MultiIndex<VolumeClaim>();
  readonly everyNodeJobs = new Map<string, JobRecord>();
  /** By node id. */
  readonly drains = new Map<string, Drain>();
  readonly originalsOfJob = new Map<string, number>();
  /** By namespace. */
  readonly variableBytes = new Map<string, number>();
  /** By namespace. */
  readonly volumeBytes = new Map<string, number>();
  readyNodes = 0;
  /** A status that no allocation has is left out. */
  readonly allocationsByStatus = new Map<ClientStatus, number>();
  misplacedAllocations = 0;

  readonly #upkeep: { [K in Kind]?: Upkeep<Records[K]> } = {
    allocation: (key, before, after) => this.#allocation(key, before, after),
    job: (key, _before, after) => this.#job(key, after),
    node: (key, before, after) => this.#node(key, before, after),
    policy: () => void this.revisions.policy++,
    variable: (_key, before, after) => {
      if (after) addCount(this.variableBytes, after.namespace, after.bytes);
      if (before) addCount(this.variableBytes, before.namespace, -before.bytes);
    },
    volume: (key, before, after) => {
      regroup(this.volumesOnNode, ({ nodeId }) => nodeId, key, before, after);
      if (after) addCount(this.volumeBytes, after.namespace, chargedBytes(after));
      if (before) addCount(this.volumeBytes, before.namespace, -chargedBytes(before));
    },
    volumeClaim: (key, before, after) => {
      regroup(this.claimsOfJob, jobKey, key, before, after);
      regroup(this.claimsOnVolume, ({ volumeId }) => volumeId, key, before, after);
    },
    evaluation: (key, before, after) => regroup(this.evaluationsOfJob, jobKey, key, before, after),
    intention: () => {
      this.revisions.intention++;
    },
    service: (key, before, after) => this.#service(key, before, after),
  };

  update<K extends Kind>(kind: K, key: string, before: Records[K] | undefined, after: Records[K] | undefined): void {
    this.#upkeep[kind]?.(key, before, after);
  }

  #allocation(id: string, before: Allocation | undefined, after: Allocation | undefined): void {
    regroup(this.allocationsOfJob, jobKey, id, before, after);
    regroup(this.allocationsOnNode, ({ nodeId }) => nodeId, id, before, after);
    if (before) {
      for (const other of dependencies(before)) this.dependants.delete(other, id);
    }
    if (after) {
      for (const other of dependencies(after)) this.dependants.set(other, id, after);
    }
    if (after) this.#countAllocation(after, 1);
    if (before) this.#countAllocation(before, -1);
  }

  #countAllocation(alloc: Allocation, change: 1 | -1): void {
    addCount(this.allocationsByStatus, clientStatus(alloc), change);
    if (misplacement(alloc)) this.misplacedAllocations += change;
    if (alloc.role === "original") addCount(this.originalsOfJob, jobKey(alloc), change);
  }

  #job(key: string, after: JobRecord | undefined): void {
    if (after && JOB_TYPES[after.type].onEveryNode && after.status !== "dead") this.everyNodeJobs.set(key, after);
    else this.everyNodeJobs.delete(key);
  }

  #service(key: string, before: ServiceRegistration | undefined, after: ServiceRegistration | undefined): void {
    this.revisions.service++;
    regroup(this.servicesOfAllocation, ({ allocId }) => allocId, key, before, after);
    regroup(this.servicesNamed, ({ namespace, name }) => `${namespace}/${name}`, key, before, after);
  }

  #node(id: string, before: Node | undefined, after: Node | undefined): void {
    this.revisions.node++;
    this.readyNodes += Number(after?.status === "ready") - Number(before?.status === "ready");
    if (after?.drain) this.drains.set(id, after.drain);
    else this.drains.delete(id);
  }
}

/** For an index whose key never changes in a record's life. */
function regroup<T>(index: MultiIndex<T>, groupOf: (record: T) => string, id: string, before?: T, after?: T): void {
  if (after) index.set(groupOf(after), id, after);
  else if (before) index.delete(groupOf(before), id);
}
