// Conditions for the tables whose rows are indexed by namespace and then by job, and are listed in another order.
import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { Kind } from "../model/records.ts";
import { isAmong } from "./conditions.ts";
import type { RecordTable } from "./layouts.ts";

export const INDEXED_BY_NAMESPACE: readonly Kind[] = ["allocation", "evaluation", "deployment"];

/** Up to this many rows are found by the index, and sorted for each page. More are met sooner by going through the table. */
const FEW_ROWS = sql.raw("2000");

/** True of every row. It steps from each namespace to the next, so that SQLite looks a job up in each. */
export function isInSomeNamespace(table: RecordTable): SQL {
  const firstAfter = (name: SQL): SQL => sql`(SELECT min(namespace) FROM ${table} WHERE namespace > ${name})`;
  return sql`namespace IN (WITH RECURSIVE spaces(name) AS (
      SELECT ${firstAfter(sql`''`)}
      UNION ALL SELECT ${firstAfter(sql`spaces.name`)} FROM spaces WHERE spaces.name IS NOT NULL
    ) SELECT name FROM spaces)`;
}

/** True of all that a page can have. `scan` selects a page's `seq` from the table, given a limit to use or to make 0. */
export function isOnPageOf(table: RecordTable, namespaces: SQLWrapper, most: SQL, scan: (limit: SQL) => SQL): SQL {
  const indexed = sql`SELECT seq FROM ${table} WHERE ${isAmong(sql`namespace`, namespaces)}`;
  const areMany = sql`(SELECT many FROM probe)`;
  return sql`seq IN (WITH probe AS MATERIALIZED (SELECT (${indexed} LIMIT 1 OFFSET ${FEW_ROWS}) IS NOT NULL AS many)
    SELECT seq FROM (${indexed} LIMIT iif(${areMany}, 0, ${FEW_ROWS}))
    UNION ALL SELECT seq FROM (${scan(sql`iif(${areMany}, ${most}, 0)`)}))`;
}
