import { fillPlaceholders, type Query } from "drizzle-orm";
import { drizzle } from "drizzle-orm/sqlite-proxy";

// Building a query costs about as much as running it. So the frequent ones are built once, with placeholders, and
// belong to no database until they are bound.

export const builder = drizzle(() => Promise.reject(new Error("a statement must be bound to a database to run")));

/** A built query, and the values of its placeholders. */
export interface Statement {
  readonly query: Query;
  readonly values: Readonly<Record<string, string | number | null>>;
}

/** A statement as plain data. */
export interface BoundQuery {
  readonly sql: string;
  readonly params: readonly unknown[];
}

export function filledIn({ query, values }: Statement): BoundQuery {
  return { sql: query.sql, params: fillPlaceholders(query.params, values) };
}

export function bind(database: D1Database, { query, values }: Statement): D1PreparedStatement {
  return database.prepare(query.sql).bind(...fillPlaceholders(query.params, values));
}

/** In UTF-16 units, of up to three bytes each. */
const STATEMENT_LENGTH = 300_000;

/** Groups the parts of a JSON parameter so that each group fits in one statement. */
export function inStatements(items: readonly string[]): string[][] {
  const statements: string[][] = [];
  let room = 0;
  for (const item of items) {
    if (item.length > room) {
      statements.push([]);
      room = STATEMENT_LENGTH;
    }
    statements.at(-1)?.push(item);
    room -= item.length + 1;
  }
  return statements;
}

/** The rows of each query, as of one moment and in one round trip. */
export async function readRows(database: D1Database, queries: readonly BoundQuery[]): Promise<object[][]> {
  const replies = await database.batch<object>(queries.map(({ sql, params }) => database.prepare(sql).bind(...params)));
  return replies.map(({ results }) => results);
}
