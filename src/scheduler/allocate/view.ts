import type { Allocation } from "../../model/allocation.ts";
import type { NodePool, SchedulerConfig } from "../../model/configuration.ts";
import type { Deployment } from "../../model/deployment.ts";
import type { JobRecord, JobRef, JobVersion } from "../../model/job-record.ts";
import type { Drain } from "../../model/node.ts";
import type { Demand } from "../capacity/demand.ts";
import type { FairShares } from "../capacity/fair-shares.ts";
import type { Ledger } from "../capacity/ledger.ts";
import type { QuotaUsage, UsageSource } from "../capacity/quota-usage.ts";
import type { RunningChildren } from "../capacity/running-children.ts";
import type { NodeCaches } from "./node-scores.ts";

/** What the scheduler reads. No plan depends on the order in which any of these lists come. */
export interface ClusterView extends UsageSource {
  readonly ledger: Ledger;
  readonly runningChildren: RunningChildren;
  readonly quotaUsage: QuotaUsage;
  readonly caches: NodeCaches;
  readonly shares: FairShares;
  /** The time of the region's latest step, for what is asked between steps. */
  readonly nowMs: number;
  /** By node id. They are asked of every allocation, and few nodes have one, so this is quicker than `node`. */
  readonly drains: ReadonlyMap<string, Drain>;
  /** The region has been away, and until then some nodes may not have been heard again. */
  readonly graceUntilMs: number;
  config(): SchedulerConfig;
  pool(name: string): NodePool | undefined;
  job(ref: JobRef): JobRecord | undefined;
  /** One that a job or a live allocation refers to. */
  version(id: number): JobVersion;
  /** By group name, for any version that a job or a live allocation refers to. Any other has none. */
  demandsOf(versionId: number): ReadonlyMap<string, Demand>;
  deployment(id: string): Deployment | undefined;
  allocation(id: string): Allocation | undefined;
  /** Whether any of its slots has an original. */
  hasOriginals(ref: JobRef): boolean;
  /** The limit that this many more allocations would pass, in words, or null. Replacements have some headroom. */
  allocationLimit(demand: Demand, more: number, replaces: boolean): string | null;
}

export function priorityOf(view: ClusterView, job: JobRef): number {
  return view.job(job)?.priority ?? 0;
}
