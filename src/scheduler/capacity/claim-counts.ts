import { addCount } from "../../model/counts.ts";

const MAX_LISTED = 32;

/**
 * How often each claim is held. Every placement makes a changed copy, so the latest claims are only listed, and the map
 * of the others is shared with the original until it has to change.
 */
export class ClaimCounts {
  #listed: readonly string[] = [];
  #counted: Map<string, number> | undefined;
  #ownsCounted = false;

  copy(): ClaimCounts {
    const copy = new ClaimCounts();
    copy.#listed = this.#listed;
    copy.#counted = this.#counted;
    return copy;
  }

  has(claim: string): boolean {
    return this.#listed.includes(claim) || (this.#counted?.has(claim) ?? false);
  }

  count(claim: string): number {
    return this.#listed.filter((each) => each === claim).length + (this.#counted?.get(claim) ?? 0);
  }

  add(claims: readonly string[], times: 1 | -1): void {
    if (times > 0 && !this.#ownsCounted && this.#listed.length + claims.length <= MAX_LISTED) {
      this.#listed = this.#listed.concat(claims);
      return;
    }
    if (!this.#counted || !this.#ownsCounted) this.#counted = new Map(this.#counted);
    for (const claim of this.#listed) addCount(this.#counted, claim, 1);
    for (const claim of claims) addCount(this.#counted, claim, times);
    this.#listed = [];
    this.#ownsCounted = true;
  }
}
