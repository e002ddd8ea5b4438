import type { BoundQuery } from "./statements.ts";

/** How many pages one query looks at the terms of, and how many it gives or deletes. */
const PAGES_PER_STRETCH = 2000;
export const PAGES_PER_READ = 16;
const PAGES_PER_DELETION = 200;

/** SQLite knows these lengths without reading the text. A small page counts for more, which bounds their number too. */
const PAGE_BYTES = "max(octet_length(body) + octet_length(details), 1024)";

/** Asks for pages, newest first. */
export interface PageSearch {
  /** Bounds on their ids. */
  readonly from: string;
  readonly below: string;
  /** For each of these lists, a page must have one of its terms. */
  readonly terms: readonly (readonly string[])[];
  /** And one that starts so. */
  readonly termStart?: string;
}

export interface StoredPage {
  readonly id: string;
  /** A JSON array. */
  readonly entries: string;
}

export interface HistorySize {
  readonly bytes: number;
  readonly oldestId: string | null;
}

/** The first gives the id that the stretch ends with, unless it takes all that is left. The second gives its pages. */
export function stretchQueries({ from, below, terms, termStart }: PageSearch): [BoundQuery, BoundQuery] {
  const newestFirst = "FROM history_pages WHERE key >= ? AND key < ? ORDER BY key DESC";
  const asInBody = terms.map((some) => some.map((term) => JSON.stringify(term)));
  if (termStart) asInBody.push([JSON.stringify(termStart).slice(0, -1)]);
  const hasTerms = asInBody.map((some) => `(${some.map(() => "instr(body, ?)").join(" OR ")})`).join(" AND ") || "true";
  return [
    { sql: `SELECT key AS id ${newestFirst} LIMIT 1 OFFSET ${PAGES_PER_STRETCH - 1}`, params: [from, below] },
    {
      sql: `SELECT key AS id, details AS entries FROM history_pages
        WHERE key IN (SELECT key ${newestFirst} LIMIT ${PAGES_PER_STRETCH}) AND ${hasTerms}
        ORDER BY key DESC LIMIT ${PAGES_PER_READ}`,
      params: [from, below, ...asInBody.flat()],
    },
  ];
}

export const HISTORY_SIZE: BoundQuery = {
  sql: `SELECT coalesce(sum(${PAGE_BYTES}), 0) AS bytes, min(key) AS oldestId FROM history_pages`,
  params: [],
};

/** The newest page is never over the bound by itself, so the one that is being written to stays. */
export async function trimHistory(database: D1Database, belowId: string, maxBytes: number): Promise<void> {
  const sizes = `SELECT key, sum(${PAGE_BYTES}) OVER (ORDER BY key DESC ROWS UNBOUNDED PRECEDING) AS bytes FROM history_pages`;
  const newestToGo = `SELECT key FROM (${sizes}) WHERE bytes > ? OR key < ? ORDER BY key DESC LIMIT 1`;
  const through = await database.prepare(newestToGo).bind(maxBytes, belowId).first<string>("key");
  const oldest = `SELECT seq FROM history_pages WHERE key <= ? ORDER BY key LIMIT ${PAGES_PER_DELETION}`;
  for (let isLeft = through !== null; isLeft; ) {
    const { meta } = await database.prepare(`DELETE FROM history_pages WHERE seq IN (${oldest})`).bind(through).run();
    isLeft = meta.changes === PAGES_PER_DELETION;
  }
}
