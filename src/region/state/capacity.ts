import type { Allocation } from "../../model/allocation.ts";
import { storedForm } from "../../model/codec.ts";
import type { JobVersion } from "../../model/job-record.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { type Kind, keyOf, type Records } from "../../model/records.ts";
import { KIND_LIMITS, type KindLimits, MAX_PORTS, SHELF_LIMITS, type ShelfLimits } from "../../model/region-limits.ts";

export function portsIn(alloc: Pick<Allocation, "ports"> | undefined): number {
  return alloc?.ports?.length ?? 0;
}

/** What an entry of a map takes if its text is another map's. */
const SHARED_ENTRY_BYTES = 8;

/** What a record counts for: its size as stored. A child with metadata of its own also lists its parent's again. */
export function heldBytes<K extends Kind>(kind: K, record: Records[K] | undefined): number {
  if (!record) return 0;
  const version = kind === "version" ? (record as JobVersion) : undefined;
  const sharedEntries = version?.derivation?.meta ? Object.keys(version.spec.Meta).length : 0;
  return jsonBytes(storedForm(kind, record)) + sharedEntries * SHARED_ENTRY_BYTES;
}

/** How much the region holds, against how much it may. */
export class Capacity {
  limits: KindLimits = KIND_LIMITS;
  shelfLimits: ShelfLimits = SHELF_LIMITS;
  readonly #counts: { [K in Kind]?: number } = {};
  readonly #bytes: { [K in Kind]?: number } = {};
  /** By key, so that a record is not measured again when it is replaced. */
  readonly #sizes: { [K in Kind]?: Map<string, number> } = {};
  #ports = 0;

  update<K extends Kind>(kind: K, before: Records[K] | undefined, after: Records[K] | undefined): void {
    if (kind === "allocation") this.#ports += portsIn(after as Allocation) - portsIn(before as Allocation);
    if (!before !== !after) this.#counts[kind] = (this.#counts[kind] ?? 0) + (after ? 1 : -1);
    const record = after ?? before;
    if (!record || this.limits[kind]?.bytes === undefined) return;
    this.#sizes[kind] ??= new Map();
    const [sizes, key, bytes] = [this.#sizes[kind], keyOf(kind, record), heldBytes(kind, after)];
    this.#bytes[kind] = (this.#bytes[kind] ?? 0) + bytes - (sizes.get(key) ?? 0);
    if (after) sizes.set(key, bytes);
    else sizes.delete(key);
  }

  /** The limit that `more` records of a kind would pass, in words, or null. `factor` scales the limits. */
  passed(kind: Kind, more = 0, factor = 1): string | null {
    const { name, count = Infinity, bytes = Infinity } = this.limits[kind] ?? {};
    if ((this.#counts[kind] ?? 0) + more > Math.round(count * factor)) return `the region's limit of ${count} ${name}`;
    if ((this.#bytes[kind] ?? 0) > bytes * factor) return `the region's limit of ${bytes} bytes of ${name}`;
    return null;
  }

  /** The same for the ports that live allocations list. */
  portsPassed(more: number, factor: number): string | null {
    if (this.#ports + more <= MAX_PORTS * factor) return null;
    return `the region's limit of ${MAX_PORTS} ports of live allocations`;
  }
}
