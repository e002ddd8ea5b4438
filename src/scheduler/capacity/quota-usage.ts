import type { Allocation } from "../../model/allocation.ts";
import { ALL_POOLS } from "../../model/configuration.ts";
import { addCount, sum } from "../../model/counts.ts";
import { type AllocatedDevices, namesOf } from "../../model/device.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { claimedMemoryMb } from "../../model/job/memory.ts";
import { sidecarResources } from "../../model/job/sidecars.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { NodeFacts } from "../../model/node.ts";
import { combineAmounts, type Quota, type QuotaAmounts, quotaAmountsBy } from "../../model/quota.ts";
import type { Demand } from "./demand.ts";
import type { LedgerSource } from "./ledger.ts";
import { amountsOn } from "./resources.ts";
import { countsAsRunning } from "./running-children.ts";

export interface UsageSource extends LedgerSource {
  quotaOf(namespace: string): Quota | undefined;
  jobsWithAllocations(): Iterable<JobRef>;
  allocationsOfJob(ref: JobRef): Iterable<Allocation>;
  /** It is a service's or a system job's, has ended, and is to be replaced. */
  awaitsRepair(alloc: Allocation): boolean;
}

const NOTHING = quotaAmountsBy(() => 0);

/** Amounts by node pool. Under the pool of all nodes is the whole. */
export class Charges {
  readonly #byPool = new Map<string, QuotaAmounts>();

  in(pool: string): QuotaAmounts {
    return this.#byPool.get(pool) ?? NOTHING;
  }

  add(other: Charges, times: 1 | -1 = 1): this {
    for (const [pool, added] of other.#byPool) {
      const total = combineAmounts(this.in(pool), added, (held, more) => held + more * times);
      this.#byPool.set(pool, total);
    }
    return this;
  }

  raiseTo(pool: string, least: QuotaAmounts): void {
    this.#byPool.set(pool, combineAmounts(this.in(pool), least, Math.max));
  }
}

/** What one allocation is charged. Reserved cores count as the node's CPU, and an unlimited `memory_max` as its memory. */
export function chargeOn(node: NodeFacts | undefined, demand: Demand): QuotaAmounts {
  const { cores, cpu, memory } = node ? amountsOn(node, demand.amounts) : demand.amounts;
  const resources = demand.group.Tasks.map((task) => task.Resources);
  const ceilings = resources.map((each) => {
    if (each.MemoryMaxMB < 0) return Math.max(claimedMemoryMb(each), node?.capacity.memoryMb ?? 0);
    return Math.max(each.MemoryMB, each.MemoryMaxMB) + each.SecretsMB;
  });
  const memoryMax = sum(ceilings) + sidecarResources(demand.group).memoryMb;
  return { cores, cpu, memory, memoryMax, secrets: sum(resources.map((each) => each.SecretsMB)) };
}

/** A device counts under each of its names, however its job asked for it. */
export function withDevices(amounts: QuotaAmounts, held: readonly AllocatedDevices[] | undefined): QuotaAmounts {
  if (!held) return amounts;
  const counts = new Map<string, number>();
  for (const devices of held) {
    for (const name of namesOf(devices)) addCount(counts, name, devices.ids.length);
  }
  return { ...amounts, devices: Object.fromEntries(counts) };
}

export function isChargedByNode({ amounts, group }: Demand): boolean {
  return amounts.cores > 0 || group.Tasks.some((task) => task.Resources.MemoryMaxMB < 0);
}

/** Within one job. `nodeId` is that of a system or sysbatch job's slot. */
export function slotName(group: string, index: number, nodeId: string | undefined): string {
  return `${nodeId ?? index} ${group}`;
}

export function slotNameOf({ group, index, nodeId, jobType }: Allocation): string {
  return slotName(group, index, JOB_TYPES[jobType].onEveryNode ? nodeId : undefined);
}

interface Account {
  readonly total: Charges;
  /** By job key, like the jobs that have to be counted again. */
  readonly ofJob: Map<string, Charges>;
  readonly stale: Map<string, JobRef>;
}

/**
 * What the namespaces of each quota hold. A quota is counted in full when it is first asked about, and from then on only
 * the jobs whose allocations have changed are.
 */
export class QuotaUsage {
  readonly #source: UsageSource;
  readonly #accounts = new Map<string, Account>();

  constructor(source: UsageSource) {
    this.#source = source;
  }

  of(quotaName: string): Charges {
    const account = this.#accounts.get(quotaName) ?? this.#open(quotaName);
    for (const [key, job] of account.stale) {
      const slots = this.chargedSlots(job);
      const charges = new Charges();
      for (const members of slots.values()) charges.add(this.ofSlot(members));
      account.total.add(charges).add(account.ofJob.get(key) ?? new Charges(), -1);
      if (slots.size > 0) account.ofJob.set(key, charges);
      else account.ofJob.delete(key);
    }
    account.stale.clear();
    return account.total;
  }

  /** A service keeps its share while it is being repaired, or work that waits would take it and the repair never come. */
  isCharged(alloc: Allocation): boolean {
    return countsAsRunning(alloc) || this.#source.awaitsRepair(alloc);
  }

  /** A job's allocations that are charged, by the names of their slots. */
  chargedSlots(job: JobRef): Map<string, Allocation[]> {
    const slots = new Map<string, Allocation[]>();
    for (const alloc of this.#source.allocationsOfJob(job)) {
      if (this.isCharged(alloc)) slots.set(slotNameOf(alloc), [...(slots.get(slotNameOf(alloc)) ?? []), alloc]);
    }
    return slots;
  }

  /** A slot is charged once, for the largest of its allocations. So a replacement, a canary and a surge cost nothing more. */
  ofSlot(members: readonly Allocation[]): Charges {
    const charges = new Charges();
    for (const alloc of members) {
      const [node, demand] = [this.#source.node(alloc.nodeId), this.#source.demandOf(alloc)];
      const { pool } = demand.requirements;
      const amounts = withDevices(chargeOn(node, demand), alloc.devices);
      charges.raiseTo(ALL_POOLS, amounts);
      charges.raiseTo(pool === ALL_POOLS && node ? node.pool : pool, amounts);
    }
    return charges;
  }

  noteAllocation(before: Allocation | undefined, after: Allocation | undefined): void {
    const alloc = after ?? before;
    if (!alloc || this.#accounts.size === 0) return;
    if (countsAsRunning(before) && countsAsRunning(after) && before?.versionId === after?.versionId) return;
    const quota = this.#source.quotaOf(alloc.namespace);
    if (quota) this.#accounts.get(quota.name)?.stale.set(jobKey(alloc), alloc);
  }

  noteNode(before: NodeFacts | undefined, after: NodeFacts | undefined): void {
    if (this.#accounts.size === 0 || (before?.pool === after?.pool && before?.capacity === after?.capacity)) return;
    for (const alloc of this.#source.allocationsOnNode((after ?? before)?.id ?? "")) {
      this.noteAllocation(undefined, alloc);
    }
  }

  /** For when a quota, or the set of namespaces that name it, has changed. */
  forget(): void {
    this.#accounts.clear();
  }

  #open(quotaName: string): Account {
    const account: Account = { total: new Charges(), ofJob: new Map(), stale: new Map() };
    for (const job of this.#source.jobsWithAllocations()) {
      if (this.#source.quotaOf(job.namespace)?.name === quotaName) account.stale.set(jobKey(job), job);
    }
    this.#accounts.set(quotaName, account);
    return account;
  }
}
