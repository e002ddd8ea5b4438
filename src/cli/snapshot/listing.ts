export const MAX_LISTED = 1000;

/** Counts all that is added, and lists the first of them. */
export class Listing<T> {
  Count = 0;
  readonly Listed: T[] = [];

  add(item: T): void {
    if (this.Count++ < MAX_LISTED) this.Listed.push(item);
  }
}
