import type { Allocation } from "../../model/allocation.ts";
import { recordBytes } from "../../model/record-bytes.ts";
import type { Kind } from "../../model/records.ts";
import { HOLDINGS, type Holdings } from "../../model/region-limits.ts";

export function portsIn(alloc: Pick<Allocation, "ports"> | undefined): number {
  return alloc?.ports?.length ?? 0;
}

/** How much the region holds, against how much it may. */
export class Capacity {
  limits: Holdings = HOLDINGS;
  readonly #counts: { [K in Kind]?: number } = {};
  readonly #bytes: { [K in Kind]?: number } = {};
  #ports = 0;

  /** How many ports the live allocations list. */
  get ports(): number {
    return this.#ports;
  }

  update(kind: Kind, before: object | undefined, after: object | undefined): void {
    if (kind === "allocation") this.#ports += portsIn(after) - portsIn(before);
    if (!before !== !after) this.#counts[kind] = (this.#counts[kind] ?? 0) + (after ? 1 : -1);
    if (this.limits[kind]?.bytes === undefined) return;
    this.#bytes[kind] = (this.#bytes[kind] ?? 0) + recordBytes(after) - recordBytes(before);
  }

  /** The limit that `more` records of a kind would pass, in words, or null. `factor` stretches the limits. */
  passed(kind: Kind, more = 0, factor = 1): string | null {
    const { name, count = Infinity, bytes = Infinity } = this.limits[kind] ?? {};
    if ((this.#counts[kind] ?? 0) + more > count * factor) return `the region's limit of ${count} ${name}`;
    if ((this.#bytes[kind] ?? 0) > bytes * factor) return `the region's limit of ${bytes} bytes of ${name}`;
    return null;
  }
}
