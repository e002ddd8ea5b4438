import type { Allocation } from "../../model/allocation.ts";
import { ALL_POOLS, DEFAULT_WEIGHT, type Namespace } from "../../model/configuration.ts";
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { Node } from "../../model/node.ts";
import { type RecentUse, recentUseKey } from "../../model/recent-use.ts";
import type { Unstamped } from "../../model/stamped.ts";
import type { Shape } from "./demand.ts";
import type { LedgerSource } from "./ledger.ts";
import { holdsAs } from "./node-load.ts";
import { amountsBy, DIMENSIONS } from "./resources.ts";

/** Use that is this old counts half. */
const HALF_LIFE_MS = 3_600_000;
/** Even the shortest job takes a turn from somebody. */
const SHORTEST_USE_MS = 1000;

/** A job that takes turns with others starts at least this part of its pool in each, or a large cluster would take long to fill. */
const LEAST_PART_A_TURN = 0.01;

/** By the name of each dimension, and of devices where there are any. */
type Use = Readonly<Record<string, number>>;

interface Tally {
  readonly amounts: Use;
  readonly count: number;
}

/** A namespace in a node pool. What it uses in one pool costs it nothing in another. */
export type Tenant = Pick<RecentUse, "namespace" | "pool">;

export interface ShareSource extends Pick<LedgerSource, "demandOf"> {
  /** False while the region has only one namespace. */
  readonly isShared: boolean;
  allocations(): Iterable<Allocation>;
  namespace(name: string): Namespace | undefined;
  recentUse(tenant: Tenant): RecentUse | undefined;
  recentUses(): Iterable<RecentUse>;
}

/** How much of each pool each namespace's batch work has. The region tells it of each record that changes. */
export class FairShares {
  readonly #source: ShareSource;
  /** By pool, over its ready nodes. */
  readonly #usable = new Map<string, Tally>();
  /** By `recentUseKey`. It is counted when it is first needed, and kept up from then on. */
  #held: Map<string, Tally> | undefined;
  /** When work last ended. Shares are as of then and not of now, so the order changes only when records do. */
  #asOfMs: number | undefined;

  constructor(source: ShareSource) {
    this.#source = source;
  }

  /**
   * The part of the pool that it holds, plus the part that it held of late, for each unit of its weight. Of several
   * resources, the one of which it has the largest part counts. The lowest share is served first.
   */
  shareOf(tenant: Tenant): number {
    if (!this.#source.isShared) return 0;
    if (!this.#held) {
      this.#held = new Map();
      for (const alloc of this.#source.allocations()) this.#countAllocation(alloc, 1);
    }
    this.#asOfMs ??= [...this.#source.recentUses()].reduce((latest, use) => Math.max(latest, use.asOfMs), 0);
    const asOfMs = this.#asOfMs;
    // Work that may run in any pool counts in each, and all work counts against such work.
    const pools = tenant.pool === ALL_POOLS ? [...this.#usable.keys()] : [tenant.pool, ALL_POOLS];
    const parts = pools.map((pool) => {
      const account = { namespace: tenant.namespace, pool };
      const [held, recent] = [this.#held?.get(recentUseKey(account))?.amounts, this.#recentAmounts(account, asOfMs)];
      return this.#partOf(pool === ALL_POOLS ? pool : tenant.pool, plus(recent, held ?? {}, 1));
    });
    return sum(parts) / this.#weightOf(tenant);
  }

  /** How many allocations of this shape would bring its share up to `share`. At least one. */
  startsToReach(tenant: Tenant, shape: Shape, share: number): number {
    const partLacking = (share - this.shareOf(tenant)) * this.#weightOf(tenant);
    return Math.max(1, Math.round(Math.max(partLacking, LEAST_PART_A_TURN) / this.#partOf(tenant.pool, useOf(shape))));
  }

  /** Its tenant's record with this allocation added, if it has just ceased to count as held. */
  recentUseAfter(before: Allocation, after: Allocation, nowMs: number): Unstamped<RecentUse> | undefined {
    if (!this.#source.isShared || !counts(before) || counts(after)) return undefined;
    const demand = this.#source.demandOf(before);
    const tenant = { namespace: before.namespace, pool: demand.requirements.pool };
    const recent = this.#recentAmounts(tenant, nowMs);
    const part = 1 - fading(Math.max(SHORTEST_USE_MS, nowMs - before.createdAtMs));
    return { ...tenant, amounts: plus(recent, useOf(demand), part), asOfMs: nowMs };
  }

  noteAllocation(before: Allocation | undefined, after: Allocation | undefined): void {
    // An update in place may change its job's pool.
    if (counts(before) === counts(after) && before?.versionId === after?.versionId) return;
    this.#countAllocation(after, 1);
    this.#countAllocation(before, -1);
  }

  noteRecentUse(after: RecentUse | undefined): void {
    this.#asOfMs = after && after.asOfMs >= (this.#asOfMs ?? Infinity) ? after.asOfMs : undefined;
  }

  noteNode(before: Node | undefined, after: Node | undefined): void {
    this.#countNode(after, 1);
    this.#countNode(before, -1);
  }

  #partOf(pool: string, use: Use): number {
    const usable = this.#usable.get(pool)?.amounts;
    let largest = 0;
    for (const name in use) {
      if (usable?.[name]) largest = Math.max(largest, (use[name] ?? 0) / usable[name]);
    }
    return largest;
  }

  #weightOf({ namespace }: Tenant): number {
    return this.#source.namespace(namespace)?.weight ?? DEFAULT_WEIGHT;
  }

  #countAllocation(alloc: Allocation | undefined, times: 1 | -1): void {
    if (!this.#held || !alloc || !counts(alloc)) return;
    const demand = this.#source.demandOf(alloc);
    add(this.#held, recentUseKey({ namespace: alloc.namespace, pool: demand.requirements.pool }), useOf(demand), times);
  }

  #countNode(node: Node | undefined, times: 1 | -1): void {
    if (node?.status !== "ready") return;
    const amounts = amountsBy((name) => DIMENSIONS[name].usable(node));
    const usable = node.devices
      ? { ...amounts, devices: sum(node.devices.map((each) => each.instances.length)) }
      : amounts;
    for (const pool of [node.pool, ALL_POOLS]) add(this.#usable, pool, usable, times);
  }

  #recentAmounts(tenant: Tenant, nowMs: number): Use {
    const use = this.#source.recentUse(tenant);
    const left = use ? fading(Math.max(0, nowMs - use.asOfMs)) : 0;
    return plus({}, use?.amounts ?? {}, left);
  }
}

/** Services are left out, or a namespace that runs large ones could wait for ever with its batch work. */
function counts(alloc: Allocation | undefined): boolean {
  return alloc !== undefined && JOB_TYPES[alloc.jobType].takesTurns && holdsAs(alloc) === "committed" && !alloc.absence;
}

function fading(ageMs: number): number {
  return 2 ** (-ageMs / HALF_LIFE_MS);
}

function useOf({ amounts, requirements: { devices } }: Shape): Use {
  return devices.length === 0 ? amounts : { ...amounts, devices: sum(devices.map(({ count }) => count)) };
}

function plus(base: Use, added: Use, times: number): Use {
  const total = { ...base };
  for (const name in added) total[name] = (total[name] ?? 0) + (added[name] ?? 0) * times;
  return total;
}

function add(tallies: Map<string, Tally>, key: string, use: Use, times: 1 | -1): void {
  const { amounts = {}, count = 0 } = tallies.get(key) ?? {};
  if (count + times === 0) tallies.delete(key);
  else tallies.set(key, { amounts: plus(amounts, use, times), count: count + times });
}
