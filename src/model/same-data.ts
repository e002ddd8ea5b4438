/** For plain data that the region builds itself, where equal values have their keys in the same order. */
export function sameData(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
