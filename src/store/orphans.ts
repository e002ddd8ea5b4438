import { type SQL, sql } from "drizzle-orm";

/** Of each purged parent's shelved children, of which there can be millions. */
const MOST_SHELVED = 100;

function parentOf(child: string): string {
  return `coalesce(${child}.body ->> 'parentId', '')`;
}

/** A later job of the same name is not its parent. */
function isOrphan(child: string): string {
  return `${parentOf(child)} != '' AND NOT EXISTS (SELECT 1 FROM jobs AS parent
    WHERE parent.key = ${child}.namespace || '/' || ${parentOf(child)}
    AND parent.body ->> 'createIndex' <= ${child}.body ->> 'createIndex')`;
}

/** Comes after the key of each of its siblings: the parent's, and then "/dispatch-" or "/periodic-", which are as long. */
function pastSiblings(child: string): string {
  const shared = `length(${child}.namespace || '/' || ${parentOf(child)} || '/dispatch-')`;
  return `substr(${child}.key, 1, ${shared}) || char(0x10FFFF)`;
}

/** Steps through the jobs by key, and from the first child of each parent over all the others. */
const FIRST_CHILDREN = `WITH RECURSIVE visited(key) AS (
    SELECT min(key) FROM jobs
    UNION ALL
    SELECT (SELECT min(key) FROM jobs WHERE key > max(last.key, iif(${parentOf("last")} = '', '', ${pastSiblings("last")})))
    FROM visited CROSS JOIN jobs AS last ON last.key = visited.key
  ) SELECT key FROM visited`;

/** True of the children whose parent has been purged: all that the region holds in memory, and the first of the rest. */
export const IS_ORPHAN: SQL = sql.raw(`seq IN (
    SELECT held.seq FROM jobs AS held WHERE held.shelf = '' AND held.turn = 0 AND ${parentOf("held")} != ''
    UNION ALL
    SELECT sibling.seq FROM (${FIRST_CHILDREN}) AS found
    CROSS JOIN jobs AS eldest ON eldest.key = found.key AND ${isOrphan("eldest")}
    CROSS JOIN jobs AS sibling ON sibling.seq IN (
      SELECT seq FROM jobs WHERE key >= eldest.key AND key < ${pastSiblings("eldest")} ORDER BY key LIMIT ${MOST_SHELVED})
  ) AND ${isOrphan("jobs")}`);
