import type { Allocation } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import { addCount, sum } from "../../model/counts.ts";
import { type DeviceGroup, deviceName, namesOf } from "../../model/device.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRef } from "../../model/job-record.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import {
  allowedBy,
  type DeviceCounts,
  deviceCount,
  QUOTA_DIMENSION_NAMES,
  type Quota,
  type QuotaAmounts,
  quotaAmountsBy,
} from "../../model/quota.ts";
import type { Cap } from "../../model/reasons.ts";
import { sameData } from "../../model/same-data.ts";
import type { Demand } from "../capacity/demand.ts";
import { groupsNamed, suitableInstances } from "../capacity/device-needs.ts";
import { Charges, chargeOn, isChargedByNode, slotName, slotNameOf, withDevices } from "../capacity/quota-usage.ts";
import type { ClusterView } from "./view.ts";

/** How many more a cap has room for, and the limit that decides it. */
export interface Headroom {
  readonly count: number;
  readonly cap: Cap | null;
}

export interface ClosedModel {
  readonly group: DeviceGroup;
  readonly cap: Cap;
}

export const UNLIMITED: Headroom = { count: Infinity, cap: null };

/** Judges one job's requests by its namespace's quota, and counts what its draft has added so far. */
export class QuotaCheck {
  readonly #view: ClusterView;
  readonly #job: JobRef;
  readonly #quota: Quota | undefined;
  #added: Charges | undefined;
  #slots: Map<string, Allocation[]> | undefined;
  #dearest: Map<Demand, QuotaAmounts> | undefined;
  #mostDevices: Map<Demand, DeviceCounts> | undefined;

  constructor(view: ClusterView, job: JobRef) {
    this.#view = view;
    this.#job = job;
    this.#quota = view.quotaOf(job.namespace);
  }

  noteAdded(alloc: Allocation): void {
    if (!this.#quota) return;
    const { quotaUsage } = this.#view;
    const name = slotNameOf(alloc);
    const earlier = this.#membersOf(name);
    const members = [...earlier, alloc];
    this.#slots?.set(name, members);
    this.#added ??= new Charges();
    this.#added.add(quotaUsage.ofSlot(members)).add(quotaUsage.ofSlot(earlier), -1);
  }

  /**
   * For allocations like one more in this slot, or in a slot that has none. Only what it needs beyond its slot's charge is
   * asked for, so a repair, a move or an update that is no larger passes however far over its quota the namespace is.
   */
  headroom(demand: Demand, slot?: string): Headroom {
    const quota = this.#quota;
    if (!quota) return UNLIMITED;
    const { quotaUsage } = this.#view;
    const members = slot === undefined ? [] : this.#membersOf(slot);
    const held = quotaUsage.ofSlot(members);
    const needed = this.#withDevicesFor(this.#chargeFor(demand, members), demand, members);
    return this.#roomFor(needed, held, demand, quota);
  }

  /**
   * The node's models that a slot which has others may not change to, as their limits are used up. `headroom` cannot tell,
   * since it judges such a slot by the devices that it has.
   */
  closedModels(demand: Demand, index: number, node: NodeFacts): ClosedModel[] {
    const quota = this.#quota;
    const needs = demand.requirements.devices;
    if (!quota || !node.devices || needs.length === 0) return [];
    const ownNodeId = JOB_TYPES[demand.version.spec.Type].onEveryNode ? node.id : undefined;
    const held = this.#view.quotaUsage.ofSlot(this.#membersOf(slotName(demand.group.Name, index, ownNodeId)));
    const others = held.in(ALL_POOLS).devices ? node.devices : [];
    return others.flatMap((group) => {
      if (deviceCount(held.in(ALL_POOLS), deviceName(group)) > 0) return [];
      const couldHaveIt = needs.filter(
        (need) => groupsNamed(need, node).includes(group) && suitableInstances(need, node, group).length >= need.count,
      );
      const most = sum(couldHaveIt.map(({ count }) => count));
      const devices = Object.fromEntries(namesOf(group).map((name) => [name, most]));
      const { count, cap } = this.#roomFor({ ...quotaAmountsBy(() => 0), devices }, held, demand, quota);
      return count < 1 && cap ? [{ group, cap }] : [];
    });
  }

  #roomFor(needed: QuotaAmounts, held: Charges, demand: Demand, quota: Quota): Headroom {
    const used = this.#view.quotaUsage.of(quota.name);
    // A job in the pool of all nodes may land in any.
    const isAnywhere = demand.requirements.pool === ALL_POOLS;
    const ofPools = quota.pools.filter(({ pool }) => isAnywhere || pool === demand.requirements.pool);

    let least = UNLIMITED;
    for (const { pool, amounts: limits } of [{ pool: ALL_POOLS, amounts: quota.amounts }, ...ofPools]) {
      for (const dimension of QUOTA_DIMENSION_NAMES) {
        const growth = needed[dimension] - held.in(isAnywhere ? ALL_POOLS : pool)[dimension];
        if (growth <= 0) continue;
        const limit = allowedBy(limits[dimension]);
        const left = limit - used.in(pool)[dimension] - (this.#added?.in(pool)[dimension] ?? 0);
        const count = Math.max(0, Math.floor(left / growth));
        if (count < least.count) least = { count, cap: { code: "quota", name: quota.name, dimension, pool, limit } };
      }
      for (const [device, limit] of needed.devices ? Object.entries(limits.devices ?? {}) : []) {
        const growth = deviceCount(needed, device) - deviceCount(held.in(isAnywhere ? ALL_POOLS : pool), device);
        if (growth <= 0) continue;
        const added = this.#added ? deviceCount(this.#added.in(pool), device) : 0;
        const count = Math.max(0, Math.floor((limit - deviceCount(used.in(pool), device) - added) / growth));
        if (count < least.count) least = { count, cap: { code: "quota", name: quota.name, device, pool, limit } };
      }
    }
    return least;
  }

  #membersOf(slot: string): readonly Allocation[] {
    this.#slots ??= this.#view.quotaUsage.chargedSlots(this.#job);
    return this.#slots.get(slot) ?? [];
  }

  /** Its devices are not chosen yet. It is judged by those that its slot has, if it asks for the same. */
  #withDevicesFor(amounts: QuotaAmounts, demand: Demand, members: readonly Allocation[]): QuotaAmounts {
    const { devices } = demand.requirements;
    if (devices.length === 0) return amounts;
    const earlier = members.findLast((alloc) => sameData(this.#view.demandOf(alloc).requirements.devices, devices));
    if (earlier) return withDevices(amounts, earlier.devices);

    this.#mostDevices ??= new Map();
    const most = this.#mostDevices.get(demand) ?? mostDevicesFor(this.#view, demand);
    this.#mostDevices.set(demand, most);
    return { ...amounts, devices: most };
  }

  /** Its node is not chosen yet. So it is judged as on its slot's node, or else on the dearest that it could be given. */
  #chargeFor(demand: Demand, members: readonly Allocation[]): QuotaAmounts {
    const view = this.#view;
    if (!isChargedByNode(demand)) return chargeOn(undefined, demand);
    const earlier = members.findLast((alloc) => isChargedByNode(view.demandOf(alloc)));
    if (earlier) return chargeOn(view.node(earlier.nodeId), demand);

    this.#dearest ??= new Map();
    const known = this.#dearest.get(demand);
    if (known) return known;
    const ruledOut = view.caches.filterFor(demand.requirements);
    const most = new Charges();
    most.raiseTo(ALL_POOLS, chargeOn(undefined, demand));
    for (const { node } of view.ledger.loads()) {
      if (takesNewWork(node) && ruledOut(node) === null) most.raiseTo(ALL_POOLS, chargeOn(node, demand));
    }
    this.#dearest.set(demand, most.in(ALL_POOLS));
    return most.in(ALL_POOLS);
  }
}

/** Each need counts under the names of every model that it could be given. */
function mostDevicesFor(view: ClusterView, { requirements }: Demand): DeviceCounts {
  const ruledOut = view.caches.filterFor(requirements);
  const nodes = Array.from(view.ledger.loads(), ({ node }) => node).filter(
    (node) => node.devices && takesNewWork(node) && ruledOut(node) === null,
  );
  const counts = new Map<string, number>();
  for (const need of requirements.devices) {
    const groups = nodes.flatMap((node) =>
      groupsNamed(need, node).filter((group) => suitableInstances(need, node, group).length >= need.count),
    );
    for (const name of new Set(groups.flatMap(namesOf))) addCount(counts, name, need.count);
  }
  return Object.fromEntries(counts);
}
