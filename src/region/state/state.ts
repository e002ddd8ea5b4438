import type { Allocation } from "../../model/allocation.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { Namespace, NodePool, SchedulerConfig } from "../../model/configuration.ts";
import type { Deployment } from "../../model/deployment.ts";
import type { Evaluation } from "../../model/evaluation.ts";
import { type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Drain, Node } from "../../model/node.ts";
import type { Quota } from "../../model/quota.ts";
import { type RecentUse, recentUseKey } from "../../model/recent-use.ts";
import { type Kind, type Records, SINGLETON } from "../../model/records.ts";
import { type MemoryPurpose, SHELF_LIMITS, type ShelfLimits } from "../../model/region-limits.ts";
import { awaitsFirstPlace } from "../../model/shelf.ts";
import type { VolumeClaim } from "../../model/volume.ts";
import {
  awaitsRepair,
  type ClusterView,
  type Demand,
  Demands,
  FairShares,
  Ledger,
  NodeCaches,
  Queue,
  QuotaUsage,
  RunningChildren,
  type Tenant,
} from "../../scheduler/index.ts";
import { Followers } from "./followers.ts";
import { expectedAllocationBytes } from "./heap-costs.ts";
import { Tables } from "./tables.ts";

/** What it counts as if this job grows. */
export function purposeOf(job: JobRecord | undefined): MemoryPurpose {
  return job?.parentId ? "children" : "new work";
}

/** The tables, as the scheduler and the commands read them. */
export class State extends Tables implements ClusterView {
  graceUntilMs = 0;
  nowMs = 0;
  shelfLimits: ShelfLimits = SHELF_LIMITS;
  readonly shares: FairShares = new FairShares(this);
  readonly ledger: Ledger = new Ledger(this);
  readonly runningChildren: RunningChildren = new RunningChildren(this);
  readonly quotaUsage: QuotaUsage = new QuotaUsage(this);
  readonly queue: Queue = new Queue(this);
  readonly followers = new Followers(this.table("job"));
  readonly caches = new NodeCaches();
  readonly drains: ReadonlyMap<string, Drain> = this.indexes.drains;
  readonly #nodes = this.table("node");
  /** By number, which is quicker to look up than its text. */
  readonly #versions = new Map<number, JobVersion>();
  readonly #allocations = this.table("allocation");
  readonly #demands = new Demands((job) => this.volumeClaimsOf(job));
  readonly #upkeep: { [K in Kind]?: (before: Records[K] | undefined, after: Records[K] | undefined) => void } = {
    recentUse: (_before, after) => this.shares.noteRecentUse(after),
    quota: () => this.quotaUsage.forget(),
    namespace: () => this.quotaUsage.forget(),
    node: (before, after) => {
      this.ledger.noteNode((after ?? before)?.id ?? "");
      this.quotaUsage.noteNode(before, after);
      this.shares.noteNode(before, after);
    },
    allocation: (before, after) => {
      this.ledger.noteAllocation(before, after);
      this.shares.noteAllocation(before, after);
      this.runningChildren.noteAllocation(before, after);
      this.quotaUsage.noteAllocation(before, after);
    },
    reservation: (before, after) => this.ledger.noteReservation(before, after),
    version: (before, after) => {
      if (after) this.#versions.set(after.id, after);
      else if (before) this.#versions.delete(before.id);
      this.followers.noteVersion(before, after);
    },
    evaluation: (before, after) => this.queue.noteEvaluation(before, after),
  };

  cluster(): Cluster {
    const cluster = this.get("cluster", SINGLETON);
    if (!cluster) throw new Error("the region has no record of its cluster");
    return cluster;
  }

  config(): SchedulerConfig {
    const config = this.get("schedulerConfig", SINGLETON);
    if (!config) throw new Error("the region has no scheduler configuration");
    return config;
  }

  get isShared(): boolean {
    return this.count("namespace") > 1;
  }

  allocations(): Iterable<Allocation> {
    return this.#allocations.values();
  }

  namespace(name: string): Namespace | undefined {
    return this.get("namespace", name);
  }

  recentUses(): Iterable<RecentUse> {
    return this.all("recentUse");
  }

  recentUse(tenant: Tenant): RecentUse | undefined {
    return this.get("recentUse", recentUseKey(tenant));
  }

  pool(name: string): NodePool | undefined {
    return this.get("pool", name);
  }

  quotaOf(namespace: string): Quota | undefined {
    const name = this.get("namespace", namespace)?.quota;
    return name === undefined ? undefined : this.get("quota", name);
  }

  variableBytesUnder(quotaName: string): number {
    return this.#bytesUnder(quotaName, this.indexes.variableBytes);
  }

  volumeBytesUnder(quotaName: string): number {
    return this.#bytesUnder(quotaName, this.indexes.volumeBytes);
  }

  #bytesUnder(quotaName: string, byNamespace: ReadonlyMap<string, number>): number {
    let total = 0;
    for (const [namespace, bytes] of byNamespace) {
      if (this.quotaOf(namespace)?.name === quotaName) total += bytes;
    }
    return total;
  }

  node(id: string): Node | undefined {
    return this.#nodes.get(id);
  }

  job(ref: JobRef): JobRecord | undefined {
    return this.get("job", jobKey(ref));
  }

  version(id: number): JobVersion {
    const version = this.#versions.get(id);
    if (!version) throw new Error(`job version ${id} is in use but not in memory`);
    return version;
  }

  demandsOf(versionId: number): ReadonlyMap<string, Demand> {
    const version = this.#versions.get(versionId);
    return version ? this.#demands.of(version) : new Map();
  }

  demandOf({ versionId, group }: Pick<Allocation, "versionId" | "group">): Demand {
    return this.#demands.ofGroup(this.version(versionId), group);
  }

  deployment(id: string): Deployment | undefined {
    return this.get("deployment", id);
  }

  latestDeployment(job: JobRecord | undefined): Deployment | undefined {
    return job?.deploymentId ? this.deployment(job.deploymentId) : undefined;
  }

  allocation(id: string): Allocation | undefined {
    return this.#allocations.get(id);
  }

  allocationsOfJob(ref: JobRef): Iterable<Allocation> {
    return this.indexes.allocationsOfJob.get(jobKey(ref)).values();
  }

  allocationsOnNode(nodeId: string): Iterable<Allocation> {
    return this.indexes.allocationsOnNode.get(nodeId).values();
  }

  volumeClaimsOf(ref: JobRef): Iterable<VolumeClaim> {
    return this.indexes.claimsOfJob.get(jobKey(ref)).values();
  }

  *jobsWithAllocations(): Iterable<JobRef> {
    for (const key of this.indexes.allocationsOfJob.keys()) {
      const [first] = this.indexes.allocationsOfJob.get(key).values();
      if (first) yield first;
    }
  }

  awaitsRepair(alloc: Allocation): boolean {
    return awaitsRepair(this, alloc);
  }

  hasOriginals(ref: JobRef): boolean {
    return this.indexes.originalsOfJob.has(jobKey(ref));
  }

  allocationLimit(demand: Demand, more: number, replaces: boolean): string | null {
    const purpose = replaces ? "repairs" : purposeOf(this.job(demand.version));
    return this.memory.holdsBack(purpose, more * expectedAllocationBytes(demand));
  }

  pendingEvaluation(ref: JobRef): Evaluation | undefined {
    return [...this.indexes.evaluationsOfJob.get(jobKey(ref)).values()].find(({ status }) => status === "pending");
  }

  /** The index at which the job began to wait, was dispatched, or asked for the evaluation that it has yet to get. */
  arrivalOf(ref: JobRef): number | undefined {
    const job = this.job(ref);
    const dispatchedAt = job && awaitsFirstPlace(job) ? job.versionId : undefined;
    return this.queue.blockedEvaluation(ref)?.arrival ?? dispatchedAt ?? this.pendingEvaluation(ref)?.createIndex;
  }

  protected held<K extends Kind>(kind: K, before: Records[K] | undefined, after: Records[K] | undefined): void {
    this.#upkeep[kind]?.(before, after);
  }
}
