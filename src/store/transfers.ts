import { getTableColumns, getTableName } from "drizzle-orm";
import { newCluster } from "../model/cluster.ts";
import { decode, encode } from "../model/codec.ts";
import { type Author, type HistoryEntry, pageId, termsOf } from "../model/history.ts";
import { FIRST_KEY_ID, type KeyList, type RemovedKey, SEALED_KINDS } from "../model/keyring.ts";
import { KINDS, type Kind, keyOf, type Records, SINGLETON } from "../model/records.ts";
import { Refusal } from "../model/refusal.ts";
import { type Entry, MAX_PAGE_RECORDS } from "../model/snapshot.ts";
import { LAYOUTS } from "./layouts.ts";
import { PACKS_PER_PAGE, type Pack, selectPacks, unpack } from "./snapshot-packs.ts";

// A region is too large for one request, but one D1 batch is atomic. So a snapshot is first copied into a table of its
// own, and a restore is gathered in one, and only the copy or the swap has to be a single batch. Dropping such a table
// costs no rows written, as deleting from a shared one would.

/** The time in base 36, so that ids sort by age, and then a random part. It is also safe in a table's name. */
const TRANSFER_ID = /^[0-9a-z]{9}[0-9a-f]{16}$/;
/** A further one takes the place of the oldest, so that transfers which were cut off never stand in the way. */
const MAX_OPEN_TRANSFERS = 4;
const TRANSFER_LIFE_MS = 24 * 3_600_000;

const LAST_INDEX = "(SELECT coalesce(max(idx), 0) FROM commits)";
/** `seq`, `body` and `details`. The others are a row's head: its key, and what queries select by. */
const COLUMNS_BESIDE_HEAD = 3;

/** They say who has been let in or shut out since, and what has happened, so a restore adds the snapshot's to the region's own. */
const MERGED_KINDS: readonly Kind[] = ["formerNode", "revocation", "revokedToken", "historyPage"];
/** What was purged, revoked or used up after the snapshot stays so. */
const SHUT_OUT = [
  "DELETE FROM nodes WHERE key IN (SELECT key FROM former_nodes WHERE body ->> 'purged')",
  "DELETE FROM auth_methods WHERE key || '/' || (body ->> 'createdAtMs') IN (SELECT key FROM revoked_tokens)",
  `DELETE FROM binding_rules WHERE key IN (SELECT key FROM revoked_tokens) OR ${lacksMethod("$.method")}`,
  `DELETE FROM tokens WHERE key IN (SELECT key FROM revoked_tokens) OR ${lacksMethod("$.login.method")}`,
  "DELETE FROM one_time_tokens",
  "DELETE FROM join_tokens WHERE body ->> 'id' IN (SELECT key FROM revoked_tokens)",
];

/** An earlier restore may have taken a rule or a token away, so that it was not there to be revoked with its method. */
function lacksMethod(path: string): string {
  return `(body ->> '${path}' IS NOT NULL AND body ->> '${path}' NOT IN (SELECT key FROM auth_methods))`;
}

export type Direction = "snapshot" | "restore";

/** The records of a whole region on their way out of its database, or into it. */
export class Transfer {
  readonly id: string;
  readonly #db: D1Database;
  readonly #direction: Direction;
  readonly #table: string;

  constructor(db: D1Database, direction: Direction, id: string) {
    if (!TRANSFER_ID.test(id)) throw new Refusal(404, `${direction} not found`);
    this.id = id;
    this.#db = db;
    this.#direction = direction;
    this.#table = `transfer_${id}_${direction}`;
  }

  static async open(db: D1Database, direction: Direction): Promise<Transfer> {
    const timePart = (ms: number): string => ms.toString(36).padStart(9, "0");
    const transfer = new Transfer(
      db,
      direction,
      timePart(Date.now()) + crypto.randomUUID().replaceAll("-", "").slice(16),
    );
    const listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'transfer_*' ORDER BY name DESC";
    const names = (await db.prepare(listing).raw<[string]>()).flat();
    const expiry = `transfer_${timePart(Date.now() - TRANSFER_LIFE_MS)}`;
    const abandoned = names.filter((name, position) => position >= MAX_OPEN_TRANSFERS - 1 || name < expiry);
    const columns = "seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, head TEXT, body TEXT NOT NULL, details TEXT";
    await db.batch([
      ...abandoned.map((name) => db.prepare(`DROP TABLE IF EXISTS ${name}`)),
      db.prepare(`CREATE TABLE ${transfer.#table} (${columns})`),
    ]);
    return transfer;
  }

  async discard(): Promise<void> {
    await this.#db.prepare(`DROP TABLE IF EXISTS ${this.#table}`).run();
  }

  /** Copies every record as of one index. */
  async copyRegion(): Promise<{ index: number; records: number }> {
    const copies = KINDS.map((kind) =>
      this.#db.prepare(`INSERT INTO ${this.#table} (seq, kind, body, details) ${selectPacks(kind)}`),
    );
    const records = "coalesce(max(seq), 0)";
    const tally = this.#db.prepare(`SELECT ${LAST_INDEX} AS "index", ${records} AS records FROM ${this.#table}`);
    const [copied] = await this.#run<{ index: number; records: number }>([...copies, tally]);
    if (!copied) throw new Error("the copy was not counted");
    return copied;
  }

  /** The entries that follow the first `offset`: at least one, unless there are no more. */
  async page(offset: number): Promise<Entry[]> {
    const query = `SELECT seq, kind, body, details FROM ${this.#table} WHERE seq > ? ORDER BY seq LIMIT ${PACKS_PER_PAGE}`;
    const packs = await this.#run<Pack>([this.#db.prepare(query).bind(offset)]);
    return packs.flatMap((pack) => unpack(pack, offset)).slice(0, MAX_PAGE_RECORDS);
  }

  /** Gathers the entries that follow the first `offset`. Sending them again does no harm. */
  async gather(offset: number, entries: readonly Entry[]): Promise<void> {
    const insert = this.#db.prepare(`INSERT OR REPLACE INTO ${this.#table} VALUES (?, ?, ?, ?, ?)`);
    await this.#run(
      entries.map((entry, position) =>
        insert.bind(offset + position + 1, entry.kind, headOf(entry), entry.body, entry.details),
      ),
    );
  }

  async requireOpen(): Promise<void> {
    await this.#run([this.#db.prepare(`SELECT 1 FROM ${this.#table} LIMIT 0`)]);
  }

  /** Refuses unless exactly this many entries were gathered, with no gap. */
  async requireWhole(records: number): Promise<void> {
    const tallies = "count(*) AS count, max(seq) AS last, sum(kind = 'schedulerConfig') AS configs";
    const query = this.#db.prepare(`SELECT ${tallies} FROM ${this.#table}`);
    const [found] = await this.#run<{ count: number; last: number; configs: number }>([query]);
    if (found?.count !== records || found.last !== records) {
      throw new Refusal(409, `the restore has ${found?.count} of ${records} records, so nothing was changed`);
    }
    if (found.configs !== 1) throw new Refusal(400, "these records are not a region's, so nothing was changed");
  }

  /** The ids of the keys with which the gathered values are sealed. */
  async sealingKeyIds(): Promise<Set<string>> {
    const sealed = `${this.#table} WHERE kind IN (SELECT value FROM json_each(?2)) AND details IS NOT NULL`;
    const query = this.#db.prepare(`SELECT DISTINCT coalesce(body ->> 'keyId', ?1) AS id FROM ${sealed}`);
    const rows = await this.#run<{ id: string }>([query.bind(FIRST_KEY_ID, JSON.stringify(SEALED_KINDS))]);
    return new Set(rows.map(({ id }) => id));
  }

  /** The keys that the gathered cluster had removed. */
  removedKeys(): Promise<RemovedKey[]> {
    const removed = `${this.#table}, json_each(body, '$.keyring.removed') WHERE kind = 'cluster'`;
    return this.#run([this.#db.prepare(`SELECT value ->> 'id' AS id, value ->> 'kid' AS kid FROM ${removed}`)]);
  }

  /**
   * Replaces every record with those gathered, or nothing. It takes the fence, at an index above both the region's and
   * the snapshot's. The cluster's record notes the restore, and each node gets a new revision, so that its agent hears.
   */
  async replaceRegion(snapshotIndex: number, keyring: KeyList, author: Author): Promise<void> {
    const db = this.#db;
    // The cluster comes last, as until then its id tells whether the snapshot is of the same one.
    const kinds: Kind[] = [...KINDS.filter((kind) => kind !== "cluster"), "cluster"];
    const replacements = kinds.flatMap((kind) => {
      const { table } = LAYOUTS[kind];
      // A column that a migration added comes last in the table, whatever its place in the schema.
      const columns = Object.values(getTableColumns(table)).map(({ name }) => `"${name}"`);
      const length = columns.length - COLUMNS_BESIDE_HEAD;
      const head = Array.from({ length }, (_, position) => `head ->> ${position}`).join(", ");
      const rows = `SELECT NULL, ${head}, body, details FROM ${this.#table} WHERE kind = ? ORDER BY seq`;
      const verb = MERGED_KINDS.includes(kind) ? "INSERT OR IGNORE" : "INSERT";
      return [
        db.prepare(`DELETE FROM ${getTableName(table)} WHERE ${this.#isReplaced(kind)}`),
        db.prepare(`${verb} INTO ${getTableName(table)} (${columns.join(", ")}) ${rows}`).bind(kind),
      ];
    });
    const cluster = encode("cluster", {
      ...newCluster(crypto.randomUUID(), Date.now()),
      createIndex: snapshotIndex,
      modifyIndex: snapshotIndex,
    });
    // A snapshot that was saved before the nodes had declared their work after a restore lacks that work too.
    const lacksSince = `iif(body ->> '$.restore.awaitsNodes', min(body ->> '$.restore.snapshotIndex', ?2), ?2)`;
    const restore = `json_object('id', ?1, 'snapshotIndex', ${lacksSince}, 'index', ${LAST_INDEX}, 'awaitsNodes', json('true'))`;
    const restored = `json_set(body, '$.restore', ${restore}, '$.holds', json('[]'), '$.keyring', json(?3), '$.modifyIndex', ${LAST_INDEX})`;
    await this.#run([
      db.prepare(`INSERT INTO commits VALUES (max(${LAST_INDEX}, ?) + 1, ?)`).bind(snapshotIndex, this.id),
      db.prepare(`DELETE FROM ${this.#table} WHERE kind = 'formerNode' AND head ->> 0 IN (SELECT key FROM nodes)`),
      db.prepare(`DELETE FROM former_nodes WHERE NOT body ->> 'purged' AND NOT ${this.#isSameCluster()}`),
      ...replacements,
      ...SHUT_OUT.map((statement) => db.prepare(statement)),
      db.prepare("DELETE FROM former_nodes WHERE key IN (SELECT key FROM nodes)"),
      db.prepare("INSERT OR IGNORE INTO clusters (key, body) VALUES (?, ?)").bind(SINGLETON, cluster),
      db.prepare(`UPDATE clusters SET body = ${restored}`).bind(this.id, snapshotIndex, JSON.stringify(keyring)),
      db.prepare(`UPDATE nodes SET body = json_set(body, '$.modifyIndex', ${LAST_INDEX})`),
      this.#recordRestore(snapshotIndex, author),
      db.prepare(`DROP TABLE ${this.#table}`),
    ]);
  }

  #recordRestore(snapshotIndex: number, author: Author): D1PreparedStatement {
    const [atMs, message] = [Date.now(), `Restored the snapshot of index ${snapshotIndex}`];
    const entry: HistoryEntry = { atMs, index: 0, type: "cluster", author, message };
    const id = pageId(atMs, snapshotIndex, 0);
    const page = encode("historyPage", { id, terms: termsOf(entry), createIndex: 0, modifyIndex: 0 });
    const body = `json_set(?2, '$.createIndex', ${LAST_INDEX}, '$.modifyIndex', ${LAST_INDEX})`;
    const details = `json_set(?3, '$[0].index', ${LAST_INDEX})`;
    const insert = this.#db.prepare(`INSERT INTO history_pages (key, body, details) VALUES (?1, ${body}, ${details})`);
    return insert.bind(id, page, JSON.stringify([entry]));
  }

  /** A condition on the rows that the region has now. */
  #isReplaced(kind: Kind): string {
    const saved = `SELECT head ->> 0 FROM ${this.#table} WHERE kind = '${kind}'`;
    // A snapshot from before clusters had ids leaves the region its own.
    if (kind === "cluster") return `key IN (${saved})`;
    // Only a purge takes a node's credential, and one that joined since may have the newest disks.
    if (kind === "node") return `key IN (${saved}) OR NOT ${this.#isSameCluster()}`;
    // A page only grows, so of two copies the longer has all.
    if (kind === "historyPage") return `key IN (${this.#longerPages()})`;
    return MERGED_KINDS.includes(kind) ? "false" : "true";
  }

  #longerPages(): string {
    return `SELECT own.key FROM ${this.#table} AS saved CROSS JOIN history_pages AS own ON own.key = saved.head ->> 0
      WHERE kind = 'historyPage' AND octet_length(saved.details) > octet_length(own.details)`;
  }

  #isSameCluster(): string {
    const differs = `kind = 'cluster' AND body ->> 'id' NOT IN (SELECT body ->> 'id' FROM clusters)`;
    return `(NOT EXISTS (SELECT 1 FROM ${this.#table} WHERE ${differs}))`;
  }

  /** Runs one batch, and gives the rows of its last statement. */
  async #run<Row>(statements: D1PreparedStatement[]): Promise<Row[]> {
    try {
      return (await this.#db.batch<Row>(statements)).at(-1)?.results ?? [];
    } catch (error) {
      const cause = String(error);
      if (cause.includes("no such table")) throw new Refusal(404, `${this.#direction} not found; start it again`);
      if (!/SQLITE_(CONSTRAINT|TOOBIG)/.test(cause)) throw error;
      throw new Refusal(400, `the records cannot be stored, so nothing was changed: ${cause}`);
    }
  }
}

function headOf({ kind, body }: Entry): string {
  const head = <K extends Kind>(of: K, record: Records[K]): unknown[] => [
    keyOf(of, record),
    ...LAYOUTS[of].columns(record),
  ];
  return JSON.stringify(head(kind, decode(kind, body)));
}
