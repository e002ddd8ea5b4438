// D1 bills for each row written, so a snapshot's copy holds its records many to a row.
import { getTableName } from "drizzle-orm";
import { KINDS, type Kind } from "../model/records.ts";
import { type Entry, MAX_PAGE_RECORDS, PAGE_LENGTH } from "../model/snapshot.ts";
import { LAYOUTS } from "./layouts.ts";

/** No JSON text has this character. */
const SEPARATOR = "\u001e";
/** So that a pack has no more records than a page. */
const LEAST_RECORD_BYTES = PAGE_LENGTH / MAX_PAGE_RECORDS + 1;
/** A full one, and the record between it and the next. */
export const PACKS_PER_PAGE = 2;

/** Records of one kind. Their bodies are joined, and so are their details, which are empty where there are none. */
export interface Pack extends Entry {
  /** How many records the snapshot has up to the end of this pack. */
  readonly seq: number;
}

function tableOf(kind: Kind): string {
  return getTableName(LAYOUTS[kind].table);
}

/**
 * Selects the columns of a kind's packs. Its records are laid end to end, and cut into lengths of a page. One that a cut
 * goes through is a pack by itself, so none is too large for a row. Only the packs' bounds are sorted, and not their text.
 */
export function selectPacks(kind: Kind): string {
  const table = tableOf(kind);
  const earlier = KINDS.slice(0, KINDS.indexOf(kind)).map((other) => `(SELECT count(*) FROM ${tableOf(other)})`);
  const size = `max(octet_length(body) + coalesce(octet_length(details), 0) + 2, ${LEAST_RECORD_BYTES})`;
  const laid = `SELECT seq, size, sum(size) OVER upto AS reach, count(*) OVER upto AS number
    FROM (SELECT seq, ${size} AS size FROM ${table}) WINDOW upto AS (ORDER BY seq ROWS UNBOUNDED PRECEDING)`;
  const bounds = `SELECT min(seq) AS low, max(seq) AS high, max(number) AS number FROM (${laid})
    GROUP BY (reach - size) / ${PAGE_LENGTH}, reach / ${PAGE_LENGTH}`;
  const joined = (column: string): string => `(SELECT group_concat(text, char(${SEPARATOR.charCodeAt(0)}))
    FROM (SELECT coalesce(${column}, '') AS text FROM ${table} WHERE seq BETWEEN low AND high ORDER BY seq))`;
  return `SELECT ${[...earlier, "number"].join(" + ")}, '${kind}', ${joined("body")}, ${joined("details")} FROM (${bounds})`;
}

/** Those of its records that follow the snapshot's first `offset`. */
export function unpack({ seq, kind, body, details }: Pack, offset: number): Entry[] {
  const allDetails = details?.split(SEPARATOR) ?? [];
  const entries = body
    .split(SEPARATOR)
    .map((text, position) => ({ kind, body: text, details: allDetails[position] || null }));
  return entries.slice(offset - seq);
}
