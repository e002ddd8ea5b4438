import TinyQueue from "tinyqueue";
import { bestFirst, type ScoredNode } from "./node-scores.ts";
import type { SpreadValues } from "./score.ts";

/** Nodes whose order among themselves no placement elsewhere can change. */
export class Bucket {
  readonly values: SpreadValues;
  readonly #sorted: readonly ScoredNode[];
  #next = 0;
  readonly #added = new TinyQueue<ScoredNode>([], bestFirst);

  /** `sorted` is shared with other jobs, and is only read. */
  constructor(values: SpreadValues, sorted: readonly ScoredNode[]) {
    this.values = values;
    this.#sorted = sorted;
  }

  peek(): ScoredNode | undefined {
    const listed = this.#sorted[this.#next];
    const added = this.#added.peek();
    return listed && (!added || bestFirst(listed, added) <= 0) ? listed : added;
  }

  /** Takes what `peek` has just given. */
  drop(top: ScoredNode): void {
    if (top === this.#sorted[this.#next]) this.#next++;
    else this.#added.pop();
  }

  push(entry: ScoredNode): void {
    this.#added.push(entry);
  }
}
