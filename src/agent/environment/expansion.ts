import { interpolate, type Lookup } from "./interpolate.ts";

/** Linux starts no program with a variable of more than 128 KiB, name included. */
export const MAX_EXPANDED_VALUE_BYTES = 120 * 1024;
/** What references may put into one task's `meta` in all, and again into its `env`. */
export const MAX_EXPANSION_BYTES = 384 * 1024;

/** Fills in values that may refer to one another, and so could double in size at each step. */
export class Expansion {
  #leftBytes = MAX_EXPANSION_BYTES;

  /** Null if the result would pass a limit. It is measured as it is made, so no such result is ever built. */
  fill(written: string, lookup: Lookup): string | null {
    const roomBytes = Math.min(this.#leftBytes, MAX_EXPANDED_VALUE_BYTES - Buffer.byteLength(written));
    let addedBytes = 0;
    const isOver = (): boolean => addedBytes > Math.max(0, roomBytes);
    const filled = interpolate(written, (name) => {
      const value = isOver() ? undefined : lookup(name);
      addedBytes += Buffer.byteLength(value ?? "");
      return value;
    });
    if (isOver()) return null;
    this.#leftBytes -= addedBytes;
    return filled;
  }
}
