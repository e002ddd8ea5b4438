import type { Allocation } from "../model/allocation.ts";
import type { NodePool, SchedulerConfig } from "../model/configuration.ts";
import type { Deployment } from "../model/deployment.ts";
import type { JobRecord, JobRef, JobVersion } from "../model/job-record.ts";
import type { Drain, Node } from "../model/node.ts";
import type { Host } from "./placement/host.ts";

/** What the scheduler reads. No plan depends on the order in which any of these lists come. */
export interface ClusterView {
  /** The region has been away, and until then some nodes may not have been heard again. */
  readonly graceUntilMs: number;
  config(): SchedulerConfig;
  pool(name: string): NodePool | undefined;
  node(id: string): Node | undefined;
  /** The node's drain. It is asked of every allocation, and few nodes have one, so this is quicker than `node`. */
  drain(nodeId: string): Drain | undefined;
  hosts(): Iterable<Host>;
  host(nodeId: string): Host | undefined;
  job(ref: JobRef): JobRecord | undefined;
  /** Any version that a job or a live allocation refers to. */
  version(id: number): JobVersion;
  deployment(id: string): Deployment | undefined;
  allocation(id: string): Allocation | undefined;
  allocationsOfJob(ref: JobRef): Iterable<Allocation>;
  allocationsOnNode(nodeId: string): Iterable<Allocation>;
  /** The limit that this many more allocations would pass, in words, or null. Replacements have some headroom. */
  allocationLimit(more: number, replaces: boolean): string | null;
}
