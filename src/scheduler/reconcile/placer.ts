import {
  type Allocation,
  type DiskSource,
  type Handover,
  hasExited,
  isActive,
  type SlotRole,
} from "../../model/allocation.ts";
import type { PlacementFailure } from "../../model/evaluation.ts";
import { assignCores, assignPorts, claimsOf } from "../placement/claims.ts";
import type { Demand } from "../placement/demand.ts";
import { fits } from "../placement/fit.ts";
import type { Host } from "../placement/host.ts";
import { failureOf, measure } from "../placement/metrics.ts";
import { needsWhatIsStopping, shortages } from "../placement/room.ts";
import { Search, type Site } from "../placement/search.ts";
import { isWorthAwaiting } from "../silence.ts";
import type { Slot } from "../slot.ts";
import { relieve } from "./absence.ts";
import type { Pass } from "./pass.ts";

/** A request for one new allocation in a slot. */
export interface Order {
  readonly kind: "place" | "update" | "migrate" | "repair";
  readonly slot: Slot;
  readonly demand: Demand;
  readonly reason: string;
  readonly role: SlotRole;
  readonly handover?: Handover;
  readonly canary?: true;
  readonly disrupted?: Allocation["disrupted"];
  readonly retries?: Allocation["retries"];
  readonly avoided?: readonly string[];
  /** The allocation that it follows, if that has to keep to its own booking and clear of others'. */
  readonly traveller?: Allocation;
}

const BOOKED = "room that no other move has booked";

/** Makes one group's new allocations. Nothing is stopped for an order that finds no place. */
export class Placer {
  readonly #pass: Pass;
  readonly #leaving: ReadonlySet<string>;
  readonly #deploymentFor: (demand: Demand) => string | undefined;
  readonly #searches = new Map<Demand, Search>();
  readonly #failures = new Map<Demand, PlacementFailure>();
  readonly #unplaced = new Set<Slot>();
  readonly #fullHosts: Host[] = [];
  #awaitsBookings = false;

  constructor(pass: Pass, leaving: ReadonlySet<string>, deploymentFor: (demand: Demand) => string | undefined) {
    this.#pass = pass;
    this.#leaving = leaving;
    this.#deploymentFor = deploymentFor;
  }

  /** Gives null if it is placed, and otherwise why not. */
  place(order: Order): string | null {
    const { draft, bookings } = this.#pass;
    const { slot, demand, role, handover } = order;
    const replaced = slot[role];
    // The new allocation may be given what these hold, as it starts only after they have exited.
    const yielding = [replaced, handover === "prepared" ? slot.holder : undefined].filter(
      (alloc) => alloc !== undefined,
    );
    const predecessor = role === "holder" ? replaced : (slot.holder ?? replaced);
    const diskOwner = demand.sticky && followsPredecessor(order) ? this.#diskOwner(order, predecessor) : undefined;

    const search = this.#search(demand);
    const limit = draft.view.allocationLimit(draft.addedCount + 1, order.kind !== "place");
    if (limit !== null) return this.#block(order, search, limit);
    for (const alloc of yielding) draft.amend(alloc, { desired: "stop" });
    const wish = {
      index: slot.index,
      only: slot.nodeId ?? undefined,
      preferred: diskOwner && this.#diskNode(diskOwner),
      avoided: order.avoided,
      excluded: order.kind === "migrate" ? (replaced ?? predecessor)?.nodeId : undefined,
    };
    const site = order.traveller ? bookings.site(search, demand, wish, order.traveller) : search.site(wish);
    let outcome: Allocation | string;
    if (site) outcome = this.#allocate(order, site, predecessor, diskOwner);
    else outcome = order.traveller && search.site(wish) ? this.defer(order) : this.#fail(order, search);
    for (const alloc of yielding) draft.restore(alloc);
    if (typeof outcome === "string") return outcome;

    if (replaced) {
      const migrated = order.kind === "migrate" ? true : replaced.migrated;
      relieve(this.#pass, slot, replaced, order.reason, { nextId: outcome.id, migrated });
    }
    draft.add(outcome);
    this.#record(order, outcome, replaced ?? predecessor);
    return null;
  }

  /** Leaves an order unplaced for the sake of other jobs' booked moves, to be looked at again as those are made. */
  defer(order: Order): string {
    this.#awaitsBookings = true;
    this.#block(order, this.#search(order.demand), BOOKED);
    return "the room that is left is booked for other moves";
  }

  /** Records the group's placement failure, if it had one. */
  finish(current: Demand): void {
    const failures = [...this.#failures];
    const reported = failures.find(([demand]) => demand === current) ?? failures[0];
    if (!reported) return;
    const [demand, failure] = reported;
    // A system job's failure speaks only of the matching nodes that had no room.
    const metrics = this.#fullHosts.length > 0 ? measure(demand, this.#fullHosts, { index: 0 }) : failure;
    const overall = failureOf(demand, metrics, this.#unplaced.size);
    const awaitsRoom =
      this.#awaitsBookings || overall.awaitsRoom || failures.some(([, ofVersion]) => ofVersion.awaitsRoom);
    this.#pass.failures.set(current.group.Name, { ...overall, awaitsRoom });
  }

  #search(demand: Demand): Search {
    const search = this.#searches.get(demand) ?? new Search(this.#pass.draft, demand, this.#leaving);
    this.#searches.set(demand, search);
    return search;
  }

  #fail({ slot, demand }: Order, search: Search): string {
    const host = slot.nodeId === null ? undefined : this.#pass.draft.host(slot.nodeId);
    if (host && !this.#unplaced.has(slot)) this.#fullHosts.push(host);
    this.#unplaced.add(slot);

    const failure = this.#failures.get(demand) ?? failureOf(demand, search.measure(slot.index, host && [host]), 1);
    this.#failures.set(demand, failure);
    return (host && shortages(demand, host, 0)[0]?.reason) ?? failure.summary;
  }

  /** A full region counts as a lack of room on every node, so the job is looked at again when room is freed. */
  #block({ slot, demand }: Order, search: Search, limit: string): string {
    this.#unplaced.add(slot);
    if (this.#failures.has(demand)) return limit;
    const metrics = search.measure(slot.index);
    const nodesExhausted = metrics.nodesEvaluated - metrics.nodesFiltered;
    const dimensionExhausted = { [limit]: nodesExhausted };
    this.#failures.set(demand, failureOf(demand, { ...metrics, nodesExhausted, dimensionExhausted }, 1));
    return limit;
  }

  #allocate(order: Order, site: Site, predecessor?: Allocation, diskOwner?: Allocation): Allocation {
    const { draft, request, metrics } = this.#pass;
    const { slot, demand } = order;
    const { version } = demand;
    const { node } = site.host;
    const id = this.#pass.newAllocationId();
    if (!metrics.has(slot.group)) metrics.set(slot.group, this.#search(demand).measure(slot.index));

    for (const victim of site.victims) {
      draft.amend(victim, { desired: "evict", preemptedBy: id, stopReason: `Preempted by alloc ID ${id}` });
    }
    const host = draft.host(node.id) ?? site.host;
    const held = { index: slot.index, ports: assignPorts(demand, host, id), cores: assignCores(demand, host) };
    const previous = slot[order.role] ?? predecessor;
    const [leg, ...onward] = order.traveller?.itinerary ?? [];
    const goesOn = leg?.nodeId === node.id && onward.length > 0;

    return {
      id,
      namespace: version.namespace,
      jobId: version.jobId,
      jobType: version.spec.Type,
      group: slot.group,
      index: slot.index,
      versionId: version.id,
      jobVersion: version.version,
      nodeId: node.id,
      nodeName: node.name,
      evalId: request.evalId,
      desired: "run",
      reported: "pending",
      revision: 1,
      score: Math.round(site.score * 1000) / 1000,
      createdAtMs: request.nowMs,
      modifiedAtMs: request.nowMs,
      createIndex: 0,
      modifyIndex: 0,
      role: order.role,
      ...defined({
        ports: held.ports,
        cores: held.cores,
        handover: order.handover,
        canary: order.canary,
        disrupted: order.disrupted,
        retries: order.retries,
        rebalance: goesOn ? "spread" : undefined,
        itinerary: goesOn ? onward : undefined,
        deploymentId: this.#deploymentFor(demand),
        previousId: previous?.id,
        placeReason: previous && order.reason,
        preempted: site.victims.length > 0 ? site.victims.map((victim) => victim.id) : undefined,
        waitsFor: this.#waitsFor(order, host, claimsOf(held, demand), site.victims.length > 0),
        disk: diskSource(order, diskOwner ?? predecessor),
      }),
    };
  }

  /** Claims end on evidence: whoever still holds what the new allocation is given must have exited before it starts. */
  #waitsFor(order: Order, host: Host, claims: readonly string[], preempts: boolean): string[] | undefined {
    const { draft, view } = this.#pass;
    const { slot, demand } = order;
    const isStopping = (alloc: Allocation): boolean => !hasExited(alloc) && !isActive(alloc);
    const awaited: Allocation[] = [];

    if (host.stopping.memoryMb > 0) {
      const needsTheirRoom = preempts || needsWhatIsStopping(demand, host, claims);
      const excludesItsOwn = demand.distinct.length > 0 || demand.volumes.some((volume) => !volume.ReadOnly);
      const stopping = draft.allocationsOnNode(host.node.id).filter(isStopping);
      awaited.push(...stopping.filter((alloc) => needsTheirRoom || (excludesItsOwn && draft.isOwn(alloc))));
    }
    if (followsPredecessor(order)) {
      const members = slot.members.flatMap((id) => draft.allocation(id) ?? []);
      const inherited = slot[order.role]?.waitsFor ?? [];
      // To give a slot up and want it again is no order to replace what may not be replaced.
      const isIrreplaceable = (alloc: Allocation): boolean =>
        order.kind === "place" && !alloc.nextId && this.#pass.demandOf(alloc).group.Disconnect?.Replace === false;
      const isAwaited = (alloc: Allocation): boolean =>
        isWorthAwaiting(view, alloc) || inherited.includes(alloc.id) || isIrreplaceable(alloc);
      awaited.push(...members.filter((alloc) => isStopping(alloc) && isAwaited(alloc)));
    }
    return awaited.length > 0 ? [...new Set(awaited.map((alloc) => alloc.id))] : undefined;
  }

  /** The predecessor, unless a later holder has left the slot a disk: as its job stopped, or before a restore. */
  #diskOwner({ slot, demand }: Order, predecessor: Allocation | undefined): Allocation | undefined {
    let owner = predecessor;
    for (const alloc of slot.members.flatMap((id) => this.#pass.draft.allocation(id) ?? [])) {
      const hasDisk = !alloc.discardDisk && (!hasExited(alloc) || alloc.diskBytes !== undefined || alloc.disk);
      if (!alloc.leftSlotDisk || !hasDisk || !isLater(alloc, owner)) continue;
      // An older disk is better than a newer one that cannot be had.
      if (owner?.diskBytes === undefined || this.#canReach(demand, slot, alloc)) owner = alloc;
    }
    return owner;
  }

  #canReach(demand: Demand, { index }: Slot, diskOwner: Allocation): boolean {
    const node = this.#pass.view.node(this.#diskNode(diskOwner));
    return demand.group.EphemeralDisk.Migrate || (node !== undefined && fits(demand, node, { index }));
  }

  /** An allocation that never received its disk has it where its own source has it. */
  #diskNode(alloc: Allocation): string {
    const source =
      alloc.disk && alloc.disk.via !== "empty" ? this.#pass.draft.allocation(alloc.disk.allocId) : undefined;
    return source ? this.#diskNode(source) : alloc.nodeId;
  }

  #record({ kind, reason, demand }: Order, next: Allocation, alloc: Allocation | undefined): void {
    if (kind === "place" || !alloc) {
      this.#pass.decide({ kind: "place", next, reason });
      return;
    }
    const travels = demand.group.EphemeralDisk.Migrate || this.#diskNode(alloc) === next.nodeId;
    const diskLeftBehind = this.#pass.demandOf(alloc).sticky && !(next.disk?.via === "undecided" && travels);
    this.#pass.decide({ kind, alloc, next, reason, diskLeftBehind });
  }
}

function isLater(alloc: Allocation, other: Allocation | undefined): boolean {
  return !other || (alloc.createdAtMs - other.createdAtMs || alloc.createIndex - other.createIndex) > 0;
}

/** False for canaries and surges, which run beside the slot's holder. */
function followsPredecessor({ role, handover }: Order): boolean {
  return role === "holder" || handover === "prepared";
}

function diskSource(order: Order, owner: Allocation | undefined): DiskSource | undefined {
  if (!order.demand.sticky || !owner) return undefined;
  if (followsPredecessor(order)) return { allocId: owner.id, via: "undecided" };
  return { allocId: owner.id, via: "empty", note: "it runs beside the allocation that has the disk" };
}

/** Leaves out the undefined fields, which would each cost memory in every allocation. */
function defined(fields: Partial<Allocation>): Partial<Allocation> {
  const present: Record<string, unknown> = {};
  for (const name in fields) {
    const value = fields[name as keyof Allocation];
    if (value !== undefined) present[name] = value;
  }
  return present;
}
