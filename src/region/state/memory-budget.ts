import { addCount, sum } from "../../model/counts.ts";
import type { Kind, Records } from "../../model/records.ts";
import {
  DEFAULT_MEMORY_BUDGET_MB,
  MEMORY_SHARES,
  type MemoryPurpose,
  PLACEMENT_LEAD,
} from "../../model/region-limits.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { heapCostOf } from "./heap-costs.ts";

/** What takes memory beside records, and stays for as long as the region runs. */
type Standing = "polls" | "recent commits" | "lookups";
/** What takes only the room that nothing else wants, and so keeps no work out. */
type Yielding = "usage";
/** What is given back within minutes, so that a request which it is in the way of need only be tried again. */
type Passing = "blocking queries" | "writes in flight";

/** What people are told that a kind of record is. Those that are left out are too small to be worth telling apart. */
export const KIND_NAMES: { readonly [K in Kind]?: string } = {
  node: "nodes",
  allocation: "allocations",
  job: "jobs",
  version: "job specifications",
  evaluation: "evaluations",
  deployment: "deployments",
  service: "services",
  intention: "intentions",
  variable: "variables",
  volume: "host volumes",
  volumeClaim: "volume claims",
  token: "tokens",
  policy: "policies",
  role: "roles",
  authMethod: "auth methods",
  bindingRule: "binding rules",
  oneTimeToken: "one-time tokens",
  joinToken: "join tokens",
  namespace: "namespaces",
  quota: "quotas",
  pool: "node pools",
  shelf: "tails of waiting children",
};

export function inMegabytes(bytes: number): string {
  const megabytes = bytes / BYTES_PER_MB;
  return `${Number(megabytes < 1 ? megabytes.toPrecision(1) : megabytes.toFixed(1))} MB`;
}

/** The estimated heap that the region takes, against how much it may. */
export class MemoryBudget {
  budgetBytes = DEFAULT_MEMORY_BUDGET_MB * BYTES_PER_MB;
  readonly #ofKind: { [K in Kind]?: number } = {};
  readonly #beside: Record<Standing | Passing | Yielding, number> = {
    polls: 0,
    "recent commits": 0,
    lookups: 0,
    usage: 0,
    "blocking queries": 0,
    "writes in flight": 0,
  };
  #recordBytes = 0;
  /**
   * The records that were loaded, or came while there was room. Updates and repairs have their room on top of these, also
   * if the budget has since been lowered, or polls have taken more of it.
   */
  #admittedBytes = 0;
  /** What records took when a placement was last held back, or "now" if that was in the open transaction. */
  #heldBackAt: number | "now" | null = null;

  get recordBytes(): number {
    return this.#recordBytes;
  }

  get passingBytes(): number {
    return this.#beside["blocking queries"] + this.#beside["writes in flight"];
  }

  /** Negative if the region is over its budget. */
  get freeBytes(): number {
    return this.budgetBytes - this.#recordBytes - sum(Object.values(this.#beside));
  }

  bytesOf(kind: Kind): number {
    return this.#ofKind[kind] ?? 0;
  }

  /** In bytes, by what people call each. */
  uses(): Map<string, number> {
    const uses = new Map<string, number>(Object.entries(this.#beside));
    for (const [kind, bytes] of Object.entries(this.#ofKind))
      addCount(uses, KIND_NAMES[kind as Kind] ?? "other", bytes);
    return uses;
  }

  update<K extends Kind>(kind: K, before: Records[K] | undefined, after: Records[K] | undefined): void {
    const growth = heapCostOf(kind, after) - heapCostOf(kind, before);
    if (growth === 0) return;
    this.#ofKind[kind] = this.bytesOf(kind) + growth;
    this.#recordBytes += growth;
  }

  /** Negative gives memory back. */
  charge(use: Standing | Passing | Yielding, bytes: number): void {
    this.#beside[use] += bytes;
  }

  /** Call once the region has loaded. */
  admitAll(): void {
    this.#admittedBytes = this.#recordBytes;
  }

  /** Whether so much more fits, once what is passing has passed. */
  hasRoom(purpose: MemoryPurpose, moreBytes: number): boolean {
    return this.#recordBytes + moreBytes <= this.#roomForRecords(purpose);
  }

  hasRoomNow(purpose: MemoryPurpose, moreBytes: number): boolean {
    return this.hasRoom(purpose, moreBytes + this.passingBytes);
  }

  /** The limit that placements of this size would pass, in words, or null. `settle` says when to ask again. */
  holdsBack(purpose: MemoryPurpose, moreBytes: number): string | null {
    const leadBytes = purpose === "repairs" ? 0 : this.budgetBytes * PLACEMENT_LEAD;
    if (this.hasRoom(purpose, moreBytes - leadBytes)) return null;
    this.#heldBackAt = "now";
    return this.limitInWords(purpose);
  }

  /** Call after each transaction. True if memory has come free since a placement was held back. */
  settle(): boolean {
    this.#admittedBytes = Math.min(this.#recordBytes, Math.max(this.#admittedBytes, this.#roomForRecords("new work")));
    const heldBackAt = this.#heldBackAt === "now" ? this.#recordBytes : this.#heldBackAt;
    const hasEased = heldBackAt !== null && this.#recordBytes < heldBackAt;
    this.#heldBackAt = hasEased ? null : heldBackAt;
    return hasEased;
  }

  limitInWords(purpose: MemoryPurpose): string {
    const budget = `the region's memory budget of ${inMegabytes(this.budgetBytes)}`;
    const share = MEMORY_SHARES[purpose];
    return share === 1 ? budget : `the ${share * 100}% of ${budget} that ${purpose} may use`;
  }

  #roomForRecords(purpose: MemoryPurpose): number {
    const standingBytes = this.#beside.polls + this.#beside["recent commits"] + this.#beside.lookups;
    const forNewWork = this.budgetBytes * MEMORY_SHARES["new work"] - standingBytes;
    const beyond = this.budgetBytes * (MEMORY_SHARES[purpose] - MEMORY_SHARES["new work"]);
    return beyond > 0 ? Math.max(forNewWork, this.#admittedBytes) + beyond : forNewWork + beyond;
  }
}
