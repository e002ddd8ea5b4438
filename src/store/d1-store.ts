import { eq, lt, sql } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { lastIndex } from "./conditions.ts";
import type { Commit, CommitOutcome, RecordStore } from "./contract.ts";
import { trimHistory } from "./history-pages.ts";
import { loadLiveRecords } from "./load.ts";
import { deleteRetired } from "./retired.ts";
import { commits } from "./schema.ts";
import { readFront, readNamed } from "./shelves.ts";
import { bind, builder, type Statement } from "./statements.ts";
import { troubleOf } from "./trouble.ts";
import { readVariables } from "./variables.ts";
import { changeStatements } from "./write-changes.ts";

/** How far back a writer can still find its own token after an ambiguous error. */
const FENCE_INDEXES_KEPT = 10_000;
/** Older fences are deleted each time the index passes a multiple of this. */
const FENCE_TRIM_EVERY = 1000;

/** SQLite itself rejected a statement, so the batch was rolled back and would be again. */
const DEFINITE_FAILURE = /SQLITE_(CONSTRAINT|TOOBIG|ERROR|MISMATCH|AUTH|READONLY)/;

/** On a mismatch the token is NULL, which the column forbids, so the whole batch rolls back. */
const FENCE = builder
  .insert(commits)
  .values({
    index: sql.placeholder("index"),
    token: sql`CASE WHEN ${lastIndex} = ${sql.placeholder("afterIndex")} THEN ${sql.placeholder("token")} END`,
  })
  .toSQL();

const TRIM = builder
  .delete(commits)
  .where(lt(commits.index, sql.placeholder("oldest")))
  .toSQL();

export function openStore(database: D1Database): RecordStore {
  const db = drizzle(database);
  return {
    takeFence: (token) => takeFence(db, token),
    load: (sink) => loadLiveRecords(database, sink),
    readFront: (query) => readFront(database, query),
    readNamed: (query) => readNamed(database, query),
    readVariables: (keys) => readVariables(db, keys),
    commit: (commit) => write(database, commit).catch((error: unknown) => judgeFailure(db, commit, error)),
    deleteRetired: (throughMs, batchThroughMs) => deleteRetired(db, throughMs, batchThroughMs),
    trimHistory: (belowId, maxBytes) => trimHistory(database, belowId, maxBytes),
  };
}

async function takeFence(db: DrizzleD1Database, token: string): Promise<number> {
  const fence = await db
    .insert(commits)
    .values({ index: sql`${lastIndex} + 1`, token })
    .returning()
    .get();
  return fence.index;
}

function statementsOf({ afterIndex, index, token, changes }: Commit): Statement[] {
  const trims = Math.floor(index / FENCE_TRIM_EVERY) > Math.floor(afterIndex / FENCE_TRIM_EVERY);
  return [
    { query: FENCE, values: { index, afterIndex, token } },
    ...(trims ? [{ query: TRIM, values: { oldest: afterIndex - FENCE_INDEXES_KEPT } }] : []),
    ...changeStatements(changes),
  ];
}

async function write(database: D1Database, commit: Commit): Promise<CommitOutcome> {
  const results = await database.batch(statementsOf(commit).map((statement) => bind(database, statement)));
  return { status: "landed", rowsWritten: results.reduce((sum, { meta }) => sum + meta.rows_written, 0) };
}

async function judgeFailure(db: DrizzleD1Database, commit: Commit, error: unknown): Promise<CommitOutcome> {
  const cause = String(error);
  const trouble = troubleOf(error);
  // Asking would add to the load. If the commit has landed, its next attempt fails at the fence and asks then.
  if (trouble === "overloaded") return { status: "unknown", cause, trouble };
  try {
    const fence = await db
      .select({ token: commits.token, last: lastIndex })
      .from(sql`(SELECT 1)`)
      .leftJoin(commits, eq(commits.index, commit.index))
      .get();
    if (fence?.token === commit.token) return { status: "landed" };
    if (fence?.last !== commit.afterIndex) {
      return { status: "refused", cause: `another writer has the fence, at index ${fence?.last}` };
    }
    return { status: trouble === "full" || DEFINITE_FAILURE.test(cause) ? "refused" : "unknown", cause, trouble };
  } catch (failure) {
    return { status: "unknown", cause, trouble: troubleOf(failure) };
  }
}
