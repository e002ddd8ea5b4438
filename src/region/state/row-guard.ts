import { clipped, recordBytes, roughBytes, textBytes } from "../../model/record-bytes.ts";
import type { Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { MAX_DETAILS_BYTES, MAX_RECORD_BYTES } from "../../model/region-limits.ts";

/** These are written again without their details, which then stay in the row, and whose size memory does not know. */
const KEEPS_DETAILS: ReadonlySet<Kind> = new Set<Kind>(["allocation", "version"]);
/** JSON writes a control character as `\u0001`. Nothing grows more than that. */
const MOST_GROWTH_IN_JSON = 6;
const KEY_BYTES_SHOWN = 256;

/**
 * Refuses a row that D1 would not take, as that fails the commit and all else that is in it. Gives the row's rough size.
 */
export function checkRow(kind: Kind, key: string, record: object, details = ""): number {
  const detailsBytes = textBytes(details);
  const room = MAX_RECORD_BYTES - (KEEPS_DETAILS.has(kind) ? MAX_DETAILS_BYTES : detailsBytes);
  const bytes = roughBytes(record);
  const tooLarge = (what: string, limit: number): Refusal => {
    const subject = `the ${what} of ${kind} "${clipped(key, KEY_BYTES_SHOWN)}"`;
    return new Refusal(413, `${subject} would be too large to store: over the limit of ${limit} bytes`);
  };
  if (detailsBytes > MAX_DETAILS_BYTES) throw tooLarge("details", MAX_DETAILS_BYTES);
  if (bytes * MOST_GROWTH_IN_JSON > room && recordBytes(record) > room) throw tooLarge("record", room);
  return bytes + detailsBytes;
}
