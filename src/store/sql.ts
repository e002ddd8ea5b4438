// Commits and reads are plain SQL, as building a query with Drizzle costs about as much as running it.

export type Parameter = string | number | null;

/** A piece of SQL, and the values of its `?` marks. */
export interface Sql {
  readonly text: string;
  readonly parameters: readonly Parameter[];
}

export const LAST_INDEX = "(SELECT coalesce(max(idx), 0) FROM commits)";

export function prepare(database: D1Database, { text, parameters }: Sql): D1PreparedStatement {
  return database.prepare(text).bind(...parameters);
}

export function compares(column: string, operator: "=" | "<" | "<=" | ">" | ">=", value: Parameter): Sql {
  return { text: `${column} ${operator} ?`, parameters: [value] };
}

/** `IN` with one parameter, as D1 allows only 100 in a statement. */
export function isAmong(column: string, values: readonly string[]): Sql {
  return { text: `${column} IN (SELECT value FROM json_each(?))`, parameters: [JSON.stringify(values)] };
}

/** A range rather than `LIKE`, which has wildcards, ignores case and takes only 50 bytes on D1. */
export function startsWith(column: string, prefix: string): Sql {
  return { text: `${column} >= ? AND ${column} < ?`, parameters: [prefix, `${prefix}\u{10FFFF}`] };
}

export function allOf(conditions: readonly Sql[]): Sql {
  return {
    text: conditions.map(({ text }) => text).join(" AND ") || "true",
    parameters: conditions.flatMap(({ parameters }) => parameters),
  };
}
