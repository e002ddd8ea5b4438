import type { Change } from "../../model/records.ts";
import type { ChangeSet } from "../port.ts";

const MAX_COMMITS = 1000;
const MAX_CHANGES = 4096;

/** The latest commits, for the event stream. A reader who falls further behind than this misses some. */
export class ChangeFeed {
  readonly #sets: ChangeSet[] = [];
  #changeCount = 0;

  record(changes: readonly Change[], index: number): void {
    // Events show an allocation's tasks. Other details are large or secret.
    const visible = changes.map((change) =>
      change.kind === "allocation" ? change : { ...change, details: undefined },
    );
    this.#sets.push({ index, changes: visible });
    this.#changeCount += visible.length;
    while (this.#sets.length > MAX_COMMITS || (this.#sets.length > 1 && this.#changeCount > MAX_CHANGES)) {
      this.#changeCount -= this.#sets.shift()?.changes.length ?? 0;
    }
  }

  since(index: number): ChangeSet[] {
    return this.#sets.filter((set) => set.index > index);
  }
}
