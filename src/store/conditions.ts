import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { commits } from "./schema.ts";

export const lastIndex = sql<number>`(SELECT coalesce(max(idx), 0) FROM ${commits})`;

/** `IN` with one parameter, a JSON array, as D1 allows only 100 in a statement. */
export function isAmong(column: SQLWrapper, jsonArray: string | SQLWrapper): SQL {
  return sql`${column} IN (SELECT value FROM json_each(${jsonArray}))`;
}

/** A range rather than `LIKE`, which has wildcards, ignores case and takes only 50 bytes on D1. */
export function startsWith(column: SQLWrapper, prefix: SQLWrapper, forUpperBound = column): SQL {
  return sql`(${column} >= ${prefix} AND ${forUpperBound} < ${prefix} || char(0x10FFFF))`;
}
