import { storedForm } from "../../model/codec.ts";
import { roughBytes } from "../../model/record-bytes.ts";
import type { Change } from "../../model/records.ts";
import { FEED_LIMITS, MAX_ANSWER_BYTES } from "../../model/region-limits.ts";
import type { ChangeSet } from "../port.ts";
import type { MemoryBudget } from "../state/memory-budget.ts";

/** Beside its bulk: the change itself, and an allocation as it was before. */
const CHANGE_BYTES = 250;

interface Entry {
  readonly set: ChangeSet;
  readonly bytes: number;
  /** What it takes to send. It is worked out only if a stream asks. */
  sentBytes?: number;
}

/** The latest commits, for the event stream. A reader who needs older ones is told what it has missed. */
export class ChangeFeed {
  readonly #entries: Entry[] = [];
  readonly #memory: MemoryBudget;
  /** Every change after this index is here. */
  #floor: number;
  #lastIndex: number;
  #changeCount = 0;
  #bytes = 0;

  /** The commit that took the fence changed nothing. */
  constructor(fenceIndex: number, memory: MemoryBudget) {
    this.#memory = memory;
    this.#floor = fenceIndex - 1;
    this.#lastIndex = fenceIndex;
  }

  record(changes: readonly Change[], index: number): void {
    // Events show an allocation's tasks. Other details are large or secret.
    const visible = changes
      .filter(({ kind }) => kind !== "historyPage")
      .map((change) =>
        change.kind === "allocation" || change.details === undefined ? change : { ...change, details: undefined },
      );
    const bytes = visible.reduce((sum, change) => sum + CHANGE_BYTES + bulkOf(change), 0);
    this.#entries.push({ set: { index, changes: visible }, bytes });
    this.#lastIndex = index;
    this.#changeCount += visible.length;
    this.#bytes += bytes;
    this.#memory.charge("recent commits", bytes);
    while (this.#entries.length > 1 && this.#isOverfull()) this.#dropOldest();
  }

  /** As many as fit in one answer; the reader asks again for the rest. A commit that fits in none is missed. */
  since(index: number): ChangeSet[] {
    // An index that this region never gave out is another's, or from before its database went back in time.
    if (index > this.#lastIndex) return [{ index: this.#lastIndex, changes: [], missed: true }];
    const sets: ChangeSet[] = [];
    let bytes = 0;
    for (const entry of this.#entries.filter(({ set }) => set.index > index)) {
      entry.sentBytes ??= roughBytes(entry.set, MAX_ANSWER_BYTES);
      bytes += entry.sentBytes;
      if (bytes > MAX_ANSWER_BYTES && sets.length > 0) break;
      sets.push(bytes > MAX_ANSWER_BYTES ? { index: entry.set.index, changes: [], missed: true } : entry.set);
    }
    return index < this.#floor ? [{ index: this.#floor, changes: [], missed: true }, ...sets] : sets;
  }

  #isOverfull(): boolean {
    const { commits, changes, shareOfMemory } = FEED_LIMITS;
    const bytes = this.#memory.budgetBytes * shareOfMemory;
    return this.#entries.length > commits || this.#changeCount > changes || this.#bytes > bytes;
  }

  #dropOldest(): void {
    const oldest = this.#entries.shift();
    if (!oldest) return;
    this.#floor = oldest.set.index;
    this.#changeCount -= oldest.set.changes.length;
    this.#bytes -= oldest.bytes;
    this.#memory.charge("recent commits", -oldest.bytes);
  }
}

/** But for its ports, an allocation's own record is small, and the limit on changes bounds those. */
function bulkOf({ kind, record, previous, details }: Change): number {
  if (kind !== "allocation")
    return roughBytes(storedForm(kind, record)) + roughBytes(previous && storedForm(kind, previous));
  return (details?.length ?? 0) + (record.ports ? roughBytes(record.ports) : 0);
}
