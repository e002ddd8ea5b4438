import type { Allocation } from "../../model/allocation.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { NodePool, SchedulerConfig } from "../../model/configuration.ts";
import type { Deployment } from "../../model/deployment.ts";
import { type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Drain, Node } from "../../model/node.ts";
import { SINGLETON } from "../../model/records.ts";
import { HEADROOM } from "../../model/region-limits.ts";
import { demandOf } from "../../scheduler/placement/demand.ts";
import { type Host, hostOf, withAllocation } from "../../scheduler/placement/host.ts";
import type { ClusterView } from "../../scheduler/view.ts";
import { Tables } from "./tables.ts";

/** The tables, as the scheduler and the commands read them. */
export class State extends Tables implements ClusterView {
  graceUntilMs = 0;
  readonly #nodes = this.table("node");
  readonly #versions = this.table("version");
  readonly #allocations = this.table("allocation");
  readonly #hosts = new Map<string, Host>();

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

  pool(name: string): NodePool | undefined {
    return this.get("pool", name);
  }

  node(id: string): Node | undefined {
    return this.#nodes.get(id);
  }

  drain(nodeId: string): Drain | undefined {
    return this.indexes.drains.get(nodeId);
  }

  hosts(): Iterable<Host> {
    return this.#freshHosts().values();
  }

  host(nodeId: string): Host | undefined {
    return this.#freshHosts().get(nodeId);
  }

  job(ref: JobRef): JobRecord | undefined {
    return this.get("job", jobKey(ref));
  }

  version(id: number): JobVersion {
    const version = this.#versions.get(String(id));
    if (!version) throw new Error(`job version ${id} is in use but not in memory`);
    return version;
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

  allocationLimit(more: number, replaces: boolean): string | null {
    return this.capacity.passed("allocation", more, replaces ? HEADROOM : 1);
  }

  #freshHosts(): ReadonlyMap<string, Host> {
    const { staleHosts, arrivals } = this.indexes;
    if (staleHosts.size + arrivals.length === 0) return this.#hosts;
    for (const id of arrivals.splice(0)) {
      // If it has changed what it holds since, or gone, then its node is stale.
      const alloc = this.allocation(id);
      const host = alloc && !staleHosts.has(alloc.nodeId) ? this.#hosts.get(alloc.nodeId) : undefined;
      if (!alloc || !host) continue;
      this.#hosts.set(alloc.nodeId, withAllocation(host, alloc, demandOf(this.version(alloc.versionId), alloc.group)));
    }
    const versionOf = (id: number): JobVersion => this.version(id);
    for (const nodeId of staleHosts) {
      const node = this.node(nodeId);
      if (node) this.#hosts.set(nodeId, hostOf(node, this.allocationsOnNode(nodeId), versionOf));
      else this.#hosts.delete(nodeId);
    }
    staleHosts.clear();
    return this.#hosts;
  }
}
