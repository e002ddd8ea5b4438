import { type SQL, type SQLWrapper, sql } from "drizzle-orm";

/** `IN` with one parameter, as D1 allows only 100 in a statement. */
export function isAmong(column: SQLWrapper, values: readonly string[]): SQL {
  return sql`${column} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`;
}

/** A range rather than `LIKE`, which has wildcards, ignores case and takes only 50 bytes on D1. */
export function startsWith(column: SQLWrapper, prefix: string): SQL {
  return sql`(${column} >= ${prefix} AND ${column} < ${`${prefix}\u{10FFFF}`})`;
}
