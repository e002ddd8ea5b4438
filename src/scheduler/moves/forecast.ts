import type { Allocation } from "../../model/allocation.ts";
import type { NodePool, SchedulerConfig } from "../../model/configuration.ts";
import type { Deployment } from "../../model/deployment.ts";
import { type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import type { Drain, Node } from "../../model/node.ts";
import { type Host, hostOf } from "../placement/host.ts";
import type { ClusterView } from "../view.ts";

/** The cluster as it will be once some jobs' drafts have come true. */
export class Forecast implements ClusterView {
  readonly #present: ClusterView;
  readonly #hosts: Map<string, Host>;
  readonly #changed = new Map<string, Allocation>();
  readonly #addedOfJob = new Map<string, Allocation[]>();
  readonly #addedOnNode = new Map<string, Allocation[]>();

  constructor(present: ClusterView) {
    this.#present = present;
    this.#hosts = new Map(Array.from(present.hosts(), (host) => [host.node.id, host]));
  }

  apply(changes: readonly Allocation[]): void {
    for (const alloc of changes) {
      if (!this.allocation(alloc.id)) {
        append(this.#addedOfJob, jobKey(alloc), alloc);
        append(this.#addedOnNode, alloc.nodeId, alloc);
      }
      this.#changed.set(alloc.id, alloc);
    }
    const versionOf = (id: number): JobVersion => this.version(id);
    for (const nodeId of new Set(changes.map((alloc) => alloc.nodeId))) {
      const node = this.node(nodeId);
      if (node) this.#hosts.set(nodeId, hostOf(node, this.allocationsOnNode(nodeId), versionOf));
    }
  }

  hosts(): Iterable<Host> {
    return this.#hosts.values();
  }

  host(nodeId: string): Host | undefined {
    return this.#hosts.get(nodeId);
  }

  allocation(id: string): Allocation | undefined {
    return this.#changed.get(id) ?? this.#present.allocation(id);
  }

  allocationsOfJob(ref: JobRef): Allocation[] {
    return this.#overlaid(this.#present.allocationsOfJob(ref), this.#addedOfJob.get(jobKey(ref)));
  }

  allocationsOnNode(nodeId: string): Allocation[] {
    return this.#overlaid(this.#present.allocationsOnNode(nodeId), this.#addedOnNode.get(nodeId));
  }

  get graceUntilMs(): number {
    return this.#present.graceUntilMs;
  }

  config(): SchedulerConfig {
    return this.#present.config();
  }

  pool(name: string): NodePool | undefined {
    return this.#present.pool(name);
  }

  node(id: string): Node | undefined {
    return this.#present.node(id);
  }

  drain(nodeId: string): Drain | undefined {
    return this.#present.drain(nodeId);
  }

  job(ref: JobRef): JobRecord | undefined {
    return this.#present.job(ref);
  }

  version(id: number): JobVersion {
    return this.#present.version(id);
  }

  deployment(id: string): Deployment | undefined {
    return this.#present.deployment(id);
  }

  allocationLimit(more: number, replaces: boolean): string | null {
    return this.#present.allocationLimit(more, replaces);
  }

  #overlaid(stored: Iterable<Allocation>, added: readonly Allocation[] = []): Allocation[] {
    return [...stored, ...added].map((alloc) => this.#changed.get(alloc.id) ?? alloc);
  }
}

export function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
