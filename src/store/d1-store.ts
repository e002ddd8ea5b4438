import { eq, lt, sql } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import type { Commit, CommitOutcome, RecordStore } from "./contract.ts";
import { collectionStatements } from "./history.ts";
import { loadLiveRecords } from "./load.ts";
import { commits } from "./schema.ts";
import { changeStatements } from "./write-changes.ts";

/** How far back a writer can still find its own token after an ambiguous error. */
const FENCE_INDEXES_KEPT = 10_000;

/** SQLite itself rejected a statement, so the batch was rolled back and would be again. */
const DEFINITE_FAILURE = /SQLITE_(CONSTRAINT|TOOBIG|FULL|ERROR|MISMATCH|AUTH|READONLY)/;

const lastIndex = sql<number>`(SELECT coalesce(max(idx), 0) FROM ${commits})`;

export function openStore(database: D1Database): RecordStore {
  const db = drizzle(database);
  return {
    takeFence: (token) => takeFence(db, token),
    load: (sink) => loadLiveRecords(db, sink),
    commit: (commit) => write(db, commit),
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

async function write(db: DrizzleD1Database, commit: Commit): Promise<CommitOutcome> {
  const { afterIndex, index, token, changes, collectThroughMs } = commit;
  try {
    await db.batch([
      // On a mismatch the token is NULL, which the column forbids, so the whole batch rolls back.
      db.insert(commits).values({ index, token: sql`CASE WHEN ${lastIndex} = ${afterIndex} THEN ${token} END` }),
      db.delete(commits).where(lt(commits.index, afterIndex - FENCE_INDEXES_KEPT)),
      ...changeStatements(db, changes),
      ...(collectThroughMs === null ? [] : collectionStatements(db, collectThroughMs)),
    ]);
    return { status: "landed" };
  } catch (error) {
    return judgeFailure(db, commit, String(error));
  }
}

async function judgeFailure(db: DrizzleD1Database, commit: Commit, cause: string): Promise<CommitOutcome> {
  try {
    const [own, [last]] = await db.batch([
      db.select().from(commits).where(eq(commits.index, commit.index)),
      db.select({ index: sql<number>`coalesce(max(idx), 0)` }).from(commits),
    ]);
    if (own[0]?.token === commit.token) return { status: "landed" };
    if (last?.index !== commit.afterIndex) {
      return { status: "refused", cause: `another writer has the fence, at index ${last?.index}` };
    }
    return { status: DEFINITE_FAILURE.test(cause) ? "refused" : "unknown", cause };
  } catch {
    return { status: "unknown", cause };
  }
}
