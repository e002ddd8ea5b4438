import { storedForm } from "../../model/codec.ts";
import { isOpen } from "../../model/evaluation.ts";
import { jobKey } from "../../model/job-record.ts";
import { type Change, type ChangeOf, KINDS, type Kind, keyOf, type Records } from "../../model/records.ts";
import type { Stamped, Unstamped } from "../../model/stamped.ts";
import { Children } from "./children.ts";
import { Compactor } from "./compactor.ts";
import { Indexes } from "./indexes.ts";
import { MemoryBudget } from "./memory-budget.ts";
import { PairMap } from "./pair-map.ts";
import { checkRow } from "./row-guard.ts";
import { VersionUses } from "./version-uses.ts";

/** A point in the open transaction to which it can be rolled back. */
export interface Savepoint {
  readonly length: number;
  readonly index: number;
  readonly bytes: number;
}

/** Records of these kinds can be retired or shelved, and are then stored and not held. */
const IS_LIVE: { [K in Kind]?: (record: Records[K]) => boolean } = {
  job: (job) => !job.shelved,
  allocation: (alloc) => !alloc.retired && !alloc.shelved,
  evaluation: isOpen,
  formerNode: () => false,
  revokedToken: () => false,
  historyPage: () => false,
};

function ifLive<K extends Kind>(kind: K, record: Records[K] | undefined): Records[K] | undefined {
  return record && (IS_LIVE[kind]?.(record) ?? true) ? record : undefined;
}

/**
 * The region's live records. Writes go into a journal, from which they are either rolled back, as for a refusal or a
 * preview, or accepted, to go out with the next commit.
 */
export abstract class Tables {
  readonly indexes = new Indexes();
  readonly memory = new MemoryBudget();
  /** The writes of the open transaction, in order. `previous` is the record just before each. */
  readonly journal: Change[] = [];
  #index: number;
  readonly #tables = Object.fromEntries(KINDS.map((kind) => [kind, new Map()])) as {
    [K in Kind]: Map<string, Records[K]>;
  };
  readonly children = new Children(this.#tables.job);
  readonly #versionUses = new VersionUses(this.#tables.version, this.memory);
  readonly #compactor = new Compactor(
    (id) => this.get("node", id),
    (job) => this.indexes.allocationsOfJob.get(jobKey(job)).values().next().value,
  );
  #pending: Change[] = [];
  /** Where each is in `#pending`, by kind and key. */
  #pendingPositions = new PairMap<number>();
  /** The idempotency tokens of the pending jobs that are shelved, or were. */
  readonly #pendingTokens = new Set<string>();
  #pendingBytes = 0;
  #journalBytes = 0;

  constructor(index: number) {
    this.#index = index;
  }

  /** The index of the last accepted transaction. */
  get index(): number {
    return this.#index;
  }

  /** What the open transaction stamps on the records that it writes. */
  get nextIndex(): number {
    return this.#index + 1;
  }

  get pendingCount(): number {
    return this.#pending.length;
  }

  /** About how much the transactions that no commit has carried yet wrote. */
  get pendingBytes(): number {
    return this.#pendingBytes;
  }

  /** About how much the open transaction has written. */
  get journalBytes(): number {
    return this.#journalBytes;
  }

  /** Whether an accepted change to this record has yet to go out in a commit. */
  isPending(kind: Kind, key: string): boolean {
    return this.#pendingPositions.get(kind, key) !== undefined;
  }

  isTokenPending(token: string): boolean {
    return this.#pendingTokens.has(token);
  }

  get<K extends Kind>(kind: K, key: string): Records[K] | undefined {
    return this.#tables[kind].get(key);
  }

  /** For lookups that are frequent enough to be worth keeping the table at hand. */
  protected table<K extends Kind>(kind: K): ReadonlyMap<string, Records[K]> {
    return this.#tables[kind];
  }

  all<K extends Kind>(kind: K): IterableIterator<Records[K]> {
    return this.#tables[kind].values();
  }

  count(kind: Kind): number {
    return this.#tables[kind].size;
  }

  /** Takes in a stored record. */
  load<K extends Kind>(kind: K, record: Records[K]): void {
    this.#hold(kind, keyOf(kind, record), this.#compactor.compact(kind, record));
  }

  /** Refuses a record that is too large to store. */
  put<K extends Kind>(kind: K, fields: Unstamped<Records[K]> & Partial<Stamped>, details?: string): Records[K] {
    const key = keyOf(kind, fields);
    return this.#write(kind, key, this.get(kind, key), fields, details);
  }

  /** As `put`, over a record that only storage has. */
  recall<K extends Kind>(kind: K, stored: Records[K], fields: Records[K]): Records[K] {
    return this.#write(kind, keyOf(kind, stored), stored, fields, undefined);
  }

  /** Stores a record again with the stamps that it has, for a change that none of its readers can see. */
  rewrite<K extends Kind>(kind: K, record: Records[K], details: string): void {
    const key = keyOf(kind, record);
    const previous = this.get(kind, key);
    this.#journalBytes += checkRow(kind, key, storedForm(kind, record), details);
    this.#hold(kind, key, record);
    this.#note({ kind, key, record, previous, deleted: false, details });
  }

  /** `stored` is the record, if only storage has it. */
  delete<K extends Kind>(kind: K, key: string, stored?: Records[K]): void {
    const previous = this.get(kind, key) ?? stored;
    if (!previous) return;
    this.#hold(kind, key, undefined);
    const record = { ...previous, modifyIndex: this.nextIndex };
    this.#note({ kind, key, record, previous, deleted: true, details: undefined });
  }

  savepoint(): Savepoint {
    return { length: this.journal.length, index: this.#index, bytes: this.#journalBytes };
  }

  /** Uses up an index, so that the writes which follow have a later one, even within the same transaction. */
  advance(): void {
    this.#index++;
  }

  rollBack({ length, index, bytes }: Savepoint): void {
    for (const { kind, key, previous } of this.journal.splice(length).reverse()) {
      this.#hold(kind, key, ifLive<Kind>(kind, previous));
    }
    // A recall loads versions without writing them.
    if (length === 0) this.#forgetUnused();
    this.#index = index;
    this.#journalBytes = bytes;
  }

  /** Ends the open transaction, and keeps its writes. Its entries in the history go out with them, and need an index too. */
  accept(historyBytes = 0): void {
    if (this.journal.length === 0 && historyBytes === 0) return;
    this.#journalBytes += historyBytes;
    this.#index++;
    for (const change of this.journal) this.#queue(change);
    this.#forgetUnused();
    this.journal.length = 0;
    this.#pendingBytes += this.#journalBytes;
    this.memory.charge("writes in flight", this.#journalBytes);
    this.#journalBytes = 0;
  }

  /** The accepted changes that no commit has carried yet, one for each record. */
  takePending(): Change[] {
    const changes = this.#pending;
    this.#pending = [];
    this.#pendingPositions = new PairMap();
    this.#pendingTokens.clear();
    this.memory.charge("writes in flight", -this.#pendingBytes);
    this.#pendingBytes = 0;
    return changes;
  }

  /** Is told of every record that comes into memory, changes or leaves, also by a rollback. */
  protected abstract held<K extends Kind>(kind: K, before: Records[K] | undefined, after: Records[K] | undefined): void;

  #write<K extends Kind>(
    kind: K,
    key: string,
    previous: Records[K] | undefined,
    fields: Partial<Stamped>,
    details: string | undefined,
  ): Records[K] {
    const createIndex = previous?.createIndex ?? (fields.createIndex || this.nextIndex);
    const record = this.#compactor.stamp(
      kind,
      fields as Records[K],
      { createIndex, modifyIndex: this.nextIndex },
      previous,
    );
    this.#journalBytes += checkRow(kind, key, storedForm(kind, record), details);
    this.#hold(kind, key, ifLive(kind, record));
    this.#note({ kind, key, record, previous, deleted: false, details });
    return record;
  }

  #note<K extends Kind>(change: ChangeOf<K>): void {
    this.journal.push(change as Change);
  }

  #hold<K extends Kind>(kind: K, key: string, record: Records[K] | undefined): void {
    const table: Map<string, Records[K]> = this.#tables[kind];
    const before = table.get(key);
    if (record) table.set(key, record);
    else table.delete(key);
    this.indexes.update(kind, key, before, record);
    this.children.update(kind, key, before, record);
    this.held(kind, before, record);
    this.#versionUses.update(kind, before, record);
    // A version counts only while it is in use.
    if (kind !== "version") this.memory.update(kind, before, record);
  }

  #queue(change: Change): void {
    const position = this.#pendingPositions.get(change.kind, change.key) ?? this.#pending.length;
    const earlier = this.#pending.at(position);
    const merged = earlier && { ...change, previous: earlier.previous, details: change.details ?? earlier.details };
    this.#pending[position] = (merged as Change | undefined) ?? change;
    if (!earlier) this.#pendingPositions.set(change.kind, change.key, position);
    const token = change.kind === "job" && (change.record.shelved ?? change.previous?.shelved)?.token;
    if (token) this.#pendingTokens.add(token);
  }

  /** Versions and deployments become retired when nothing refers to them any more. */
  #forgetUnused(): void {
    for (const id of this.#versionUses.takeUnused()) this.#hold("version", String(id), undefined);
    for (const { kind, key, previous } of this.journal) {
      const deploymentId = kind === "job" ? previous?.deploymentId : null;
      const isSuperseded = deploymentId && this.get("job", key)?.deploymentId !== deploymentId;
      if (isSuperseded) this.#hold("deployment", deploymentId, undefined);
    }
  }
}
