import { recordBytes } from "../../model/record-bytes.ts";
import type { Change } from "../../model/records.ts";
import { FEED_LIMITS } from "../../model/region-limits.ts";
import type { ChangeSet } from "../port.ts";

/** The latest commits, for the event stream. A reader who needs older ones is told what it has missed. */
export class ChangeFeed {
  readonly #entries: { readonly set: ChangeSet; readonly bytes: number }[] = [];
  /** Every change after this index is here. */
  #floor: number;
  #changeCount = 0;
  #bytes = 0;

  /** The commit that took the fence changed nothing. */
  constructor(fenceIndex: number) {
    this.#floor = fenceIndex - 1;
  }

  record(changes: readonly Change[], index: number): void {
    // Events show an allocation's tasks. Other details are large or secret.
    const visible = changes.map((change) =>
      change.kind === "allocation" ? change : { ...change, details: undefined },
    );
    const bytes = visible.reduce((sum, change) => sum + bulkOf(change), 0);
    this.#entries.push({ set: { index, changes: visible }, bytes });
    this.#changeCount += visible.length;
    this.#bytes += bytes;
    while (this.#entries.length > 1 && this.#isOverfull()) this.#dropOldest();
  }

  since(index: number): ChangeSet[] {
    const sets = this.#entries.filter(({ set }) => set.index > index).map(({ set }) => set);
    return index < this.#floor ? [{ index: this.#floor, changes: [], missed: true }, ...sets] : sets;
  }

  #isOverfull(): boolean {
    const { commits, changes, bytes } = FEED_LIMITS;
    return this.#entries.length > commits || this.#changeCount > changes || this.#bytes > bytes;
  }

  #dropOldest(): void {
    const oldest = this.#entries.shift();
    if (!oldest) return;
    this.#floor = oldest.set.index;
    this.#changeCount -= oldest.set.changes.length;
    this.#bytes -= oldest.bytes;
  }
}

/** An allocation's own record is small, and the limit on changes bounds those. */
function bulkOf({ kind, record, details }: Change): number {
  return kind === "allocation" ? (details?.length ?? 0) : recordBytes(record);
}
