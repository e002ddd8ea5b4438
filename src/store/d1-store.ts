import type { Commit, CommitOutcome, RecordStore } from "./contract.ts";
import { collectionStatements } from "./history.ts";
import { loadLiveRecords } from "./load.ts";
import { LAST_INDEX, prepare, type Sql } from "./sql.ts";
import { changeStatements } from "./write-changes.ts";

/** How far back a writer can still find its own token after an ambiguous error. */
const FENCE_INDEXES_KEPT = 10_000;
/** Older fences are deleted each time the index passes a multiple of this. */
const FENCE_TRIM_EVERY = 1000;

/** SQLite itself rejected a statement, so the batch was rolled back and would be again. */
const DEFINITE_FAILURE = /SQLITE_(CONSTRAINT|TOOBIG|FULL|ERROR|MISMATCH|AUTH|READONLY)/;

export function openStore(database: D1Database): RecordStore {
  return {
    takeFence: (token) => takeFence(database, token),
    load: (sink) => loadLiveRecords(database, sink),
    commit: (commit) => write(database, commit),
  };
}

async function takeFence(database: D1Database, token: string): Promise<number> {
  const insert = database.prepare(`INSERT INTO commits VALUES (${LAST_INDEX} + 1, ?) RETURNING idx`).bind(token);
  const index = await insert.first<number>("idx");
  if (index === null) throw new Error("the fence was not stored");
  return index;
}

function statementsOf({ afterIndex, index, token, changes, collectThroughMs }: Commit): Sql[] {
  const trims = Math.floor(index / FENCE_TRIM_EVERY) > Math.floor(afterIndex / FENCE_TRIM_EVERY);
  return [
    // On a mismatch the token is NULL, which the column forbids, so the whole batch rolls back.
    {
      text: `INSERT INTO commits VALUES (?, CASE WHEN ${LAST_INDEX} = ? THEN ? END)`,
      parameters: [index, afterIndex, token],
    },
    ...(trims ? [{ text: "DELETE FROM commits WHERE idx < ?", parameters: [afterIndex - FENCE_INDEXES_KEPT] }] : []),
    ...changeStatements(changes),
    ...(collectThroughMs === null ? [] : collectionStatements(collectThroughMs)),
  ];
}

async function write(database: D1Database, commit: Commit): Promise<CommitOutcome> {
  try {
    const results = await database.batch(statementsOf(commit).map((statement) => prepare(database, statement)));
    return { status: "landed", rowsWritten: results.reduce((sum, { meta }) => sum + meta.rows_written, 0) };
  } catch (error) {
    return judgeFailure(database, commit, String(error));
  }
}

async function judgeFailure(database: D1Database, commit: Commit, cause: string): Promise<CommitOutcome> {
  try {
    const fence = await database
      .prepare(`SELECT (SELECT token FROM commits WHERE idx = ?) AS token, ${LAST_INDEX} AS last`)
      .bind(commit.index)
      .first<{ token: string | null; last: number }>();
    if (fence?.token === commit.token) return { status: "landed" };
    if (fence?.last !== commit.afterIndex) {
      return { status: "refused", cause: `another writer has the fence, at index ${fence?.last}` };
    }
    return { status: DEFINITE_FAILURE.test(cause) ? "refused" : "unknown", cause };
  } catch {
    return { status: "unknown", cause };
  }
}
