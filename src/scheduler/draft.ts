import { type Allocation, isActive } from "../model/allocation.ts";
import type { JobRef } from "../model/job-record.ts";
import { demandOf } from "./placement/demand.ts";
import { type Host, hostOf, withAllocation } from "./placement/host.ts";
import { emptySlot, type Slot, type SlotKey, slotKeyOf } from "./slot.ts";
import type { ClusterView } from "./view.ts";

export interface Edit {
  readonly before: Allocation | undefined;
  readonly after: Allocation;
}

/** The cluster as it would be with the changes planned so far for one job. */
export class Draft {
  readonly view: ClusterView;
  /** Every edit that starts or ends a claim, in order, for those who keep tallies. */
  readonly edits: Edit[] = [];
  addedCount = 0;
  readonly #job: JobRef;
  /** Allocations of an earlier version id belong to a purged job of the same name, and have no seat. */
  readonly #firstVersionId: number;
  readonly #changed = new Map<string, Allocation>();
  readonly #addedOnNode = new Map<string, string[]>();
  /** Null where it has to be worked out again. */
  readonly #hosts = new Map<string, Host | null>();
  readonly #slots = new Map<string, Map<SlotKey, Slot>>();

  constructor(view: ClusterView, job: JobRef) {
    this.view = view;
    this.#job = job;
    this.#firstVersionId = view.job(job)?.createIndex ?? Infinity;
    for (const alloc of view.allocationsOfJob(job)) this.#seat(undefined, alloc);
  }

  get changeCount(): number {
    return this.#changed.size;
  }

  changes(): Allocation[] {
    return [...this.#changed.values()];
  }

  /** The allocation as planned, if the plan changes it. */
  change(id: string): Allocation | undefined {
    return this.#changed.get(id);
  }

  allocation(id: string): Allocation | undefined {
    return this.#changed.get(id) ?? this.view.allocation(id);
  }

  /** The same allocation with the changes planned so far. */
  latest(alloc: Allocation): Allocation {
    return this.allocation(alloc.id) ?? alloc;
  }

  allocationsOfJob(): Allocation[] {
    return this.#overlaid(this.view.allocationsOfJob(this.#job), [...this.#addedOnNode.values()].flat());
  }

  allocationsOnNode(nodeId: string): Allocation[] {
    return this.#overlaid(this.view.allocationsOnNode(nodeId), this.#addedOnNode.get(nodeId) ?? []);
  }

  belongsToPurgedJob(alloc: Allocation): boolean {
    return alloc.versionId < this.#firstVersionId;
  }

  slotsOf(group: string): Slot[] {
    return [...(this.#slots.get(group)?.values() ?? [])];
  }

  slot(group: string, key: SlotKey): Slot {
    let slots = this.#slots.get(group);
    if (!slots) {
      slots = new Map();
      this.#slots.set(group, slots);
    }
    let slot = slots.get(key);
    if (!slot) {
      slot = emptySlot(group, key);
      slots.set(key, slot);
    }
    return slot;
  }

  host(nodeId: string): Host | undefined {
    const drafted = this.#hosts.get(nodeId);
    if (drafted !== null) return drafted ?? this.view.host(nodeId);

    const node = this.view.node(nodeId);
    if (!node) return undefined;
    const host = hostOf(node, this.allocationsOnNode(nodeId), (id) => this.view.version(id));
    this.#hosts.set(nodeId, host);
    return host;
  }

  hosts(): Iterable<Host> {
    if (this.#hosts.size === 0) return this.view.hosts();
    return Array.from(this.view.hosts(), (host) => (this.#hosts.has(host.node.id) && this.host(host.node.id)) || host);
  }

  add(alloc: Allocation): void {
    const host = this.host(alloc.nodeId);
    if (!host) throw new Error(`allocation ${alloc.id} is planned for a node that does not exist`);
    const demand = demandOf(this.view.version(alloc.versionId), alloc.group);
    this.#hosts.set(alloc.nodeId, withAllocation(host, alloc, demand));
    this.#addedOnNode.set(alloc.nodeId, [...(this.#addedOnNode.get(alloc.nodeId) ?? []), alloc.id]);
    this.#changed.set(alloc.id, alloc);
    this.addedCount++;
    this.edits.push({ before: undefined, after: alloc });
    this.#seat(undefined, alloc);
  }

  /** Changes some fields. If they all have those values already, nothing is recorded. */
  amend(alloc: Allocation, fields: Partial<Allocation>): Allocation {
    const before = this.latest(alloc);
    const names = Object.keys(fields) as (keyof Allocation)[];
    if (names.every((name) => before[name] === fields[name])) return before;
    const after = { ...before, ...fields };
    this.restore(after);
    return after;
  }

  /** Makes the allocation exactly this, as when a tentative change is taken back. */
  restore(after: Allocation): void {
    const before = this.latest(after);
    if (after === this.view.allocation(after.id)) this.#changed.delete(after.id);
    else this.#changed.set(after.id, after);

    if (isActive(before) !== isActive(after)) {
      // Nothing is placed on a silent node, so its load is not worked out again for each allocation that it loses.
      if (this.view.node(after.nodeId)?.status === "ready") this.#hosts.set(after.nodeId, null);
      this.edits.push({ before, after });
    }
    if (this.isOwn(after)) this.#seat(before, after);
  }

  /** False for another job's allocation, which a plan touches only to preempt it. */
  isOwn(alloc: Allocation): boolean {
    return alloc.jobId === this.#job.jobId && alloc.namespace === this.#job.namespace;
  }

  #overlaid(stored: Iterable<Allocation>, addedIds: readonly string[]): Allocation[] {
    const added = addedIds.flatMap((id) => this.#changed.get(id) ?? []);
    return Array.from(stored, (alloc) => this.#changed.get(alloc.id) ?? alloc).concat(added);
  }

  #seat(before: Allocation | undefined, after: Allocation): void {
    const slot = this.slot(after.group, slotKeyOf(after));
    if (!before) slot.members.push(after.id);
    if (this.belongsToPurgedJob(after)) return;

    if (before?.role) slot[before.role] = undefined;
    if (!after.role) return;
    if (slot[after.role])
      throw new Error(`a slot of group "${after.group}" would have two allocations as ${after.role}`);
    slot[after.role] = after;
  }
}
