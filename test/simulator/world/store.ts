import { decode, encode } from "../../../src/model/codec.ts";
import { withSpec } from "../../../src/model/derived-version.ts";
import type { JobVersion } from "../../../src/model/job-record.ts";
import { KINDS, type Kind, type Records } from "../../../src/model/records.ts";
import type { Commit, CommitOutcome } from "../../../src/store/contract.ts";
import type { World } from "./world.ts";

export interface Row<K extends Kind = Kind> {
  readonly body: string;
  /** The body, decoded. */
  readonly record: Records[K];
}

type Tables = { [K in Kind]: Map<string, Row<K>> };

export interface Snapshot {
  readonly index: number;
  readonly tables: Tables;
  readonly disks: ReadonlyMap<string, string>;
}

const VERSIONS_KEPT = 6;

function rowOf<K extends Kind>(kind: K, record: Records[K]): Row<K> {
  const body = encode(kind, record);
  return { body, record: decode(kind, body) };
}

/** D1 and R2 as their contracts describe them: a fence, JSON rows that are live or retired, and collection. */
export class Storage {
  index = 0;
  readonly tables = Object.fromEntries(KINDS.map((kind) => [kind, new Map()])) as Tables;
  /** The data of uploaded disks, by allocation id. */
  readonly disks = new Map<string, string>();
  readonly #world: World;
  readonly #keysEverHeld = new Set<string>();
  readonly #tokens = new Map<number, string>();

  constructor(world: World) {
    this.#world = world;
  }

  takeFence(token: string) {
    this.#tokens.set(++this.index, token);
    return this.index;
  }

  hasLanded({ index, token }: Commit) {
    return this.#tokens.get(index) === token;
  }

  hasHeld(key: string) {
    return this.#keysEverHeld.has(key);
  }

  commit(commit: Commit): CommitOutcome {
    if (this.hasLanded(commit)) return { status: "landed" };
    if (commit.afterIndex !== this.index) return { status: "refused", cause: "injected: another writer has the fence" };
    this.#world.demand(commit.index > this.index, "index", () => `commit ${commit.index} follows ${this.index}`);

    for (const { kind, key, record, deleted } of commit.changes) {
      const table: Map<string, Row> = this.tables[kind];
      const isNewer = record.modifyIndex > this.index && record.modifyIndex <= commit.index;
      this.#world.demand(isNewer, "index", () => `${kind} ${key} has index ${record.modifyIndex} in ${commit.index}`);
      this.#keysEverHeld.add(key);
      if (deleted) table.delete(key);
      else table.set(key, rowOf(kind, record));
    }
    for (const { kind, key } of commit.changes) if (kind === "version") this.#giveSpec(key);
    this.index = commit.index;
    this.#tokens.set(commit.index, commit.token);
    return { status: "landed" };
  }

  /** As a reader would. */
  #giveSpec(key: string) {
    const { version: versions } = this.tables;
    const { body } = versions.get(key) as Row;
    const record = withSpec(decode("version", body), (id) => versions.get(String(id))?.record);
    this.#world.demand(record, "reload", () => `version ${key} is stored without its base`);
    if (record) versions.set(key, { body, record });
  }

  save(): Snapshot {
    const tables = Object.fromEntries(KINDS.map((kind) => [kind, new Map(this.tables[kind])])) as Tables;
    return { index: this.index, tables, disks: new Map(this.disks) };
  }

  empty() {
    this.takeFence("emptied");
    for (const kind of KINDS) this.tables[kind].clear();
    this.disks.clear();
  }

  restore(snapshot: Snapshot, id: string) {
    const [formerNodes, nodes] = [new Map(this.tables.formerNode), new Map(this.tables.node)];
    this.empty();
    for (const kind of KINDS) {
      for (const [key, row] of snapshot.tables[kind]) (this.tables[kind] as Map<string, Row>).set(key, row);
    }
    for (const [key, data] of snapshot.disks) this.disks.set(key, data);

    const { index } = this;
    for (const [key, row] of formerNodes) this.tables.formerNode.set(key, row);
    for (const [key, row] of nodes) {
      this.tables.formerNode.delete(key);
      if (!this.tables.node.has(key)) this.tables.node.set(key, row);
    }
    for (const { id, purged } of this.records("formerNode")) {
      if (purged) this.tables.node.delete(id);
      else if (this.tables.node.has(id)) this.tables.formerNode.delete(id);
    }
    for (const node of this.records("node"))
      this.tables.node.set(node.id, rowOf("node", { ...node, modifyIndex: index }));
    for (const cluster of this.records("cluster")) {
      const snapshotIndex = cluster.restore?.awaitsNodes ? cluster.restore.snapshotIndex : snapshot.index;
      const restore = { id, snapshotIndex, index, awaitsNodes: true };
      this.tables.cluster.set("region", rowOf("cluster", { ...cluster, holds: [], restore, modifyIndex: index }));
    }
  }

  records<K extends Kind>(kind: K): Records[K][] {
    const table: Map<string, Row<K>> = this.tables[kind];
    return Array.from(table.values(), (row) => row.record);
  }

  /** What a region holds in memory. */
  live(): [Kind, string, Row][] {
    const deployments = new Set(this.records("job").map((job) => job.deploymentId));
    const versions = this.#withBases(this.#usedVersions(false));
    const isLive: { [K in Kind]?: (record: Records[K]) => boolean } = {
      formerNode: () => false,
      revokedToken: () => false,
      historyPage: () => false,
      job: (job) => !job.shelved,
      allocation: (alloc) => !alloc.retired && !alloc.shelved,
      evaluation: ({ status }) => status === "pending" || status === "blocked",
      deployment: ({ id }) => deployments.has(id),
      version: ({ id }) => versions.has(id),
    };
    const live: [Kind, string, Row][] = [];
    for (const kind of KINDS) {
      const test = isLive[kind] as ((record: Records[Kind]) => boolean) | undefined;
      for (const [key, row] of this.tables[kind]) {
        if (test?.(row.record) ?? true) live.push([kind, key, row]);
      }
    }
    return live;
  }

  #usedVersions(byRetiredToo: boolean) {
    const jobs = this.records("job").filter((job) => byRetiredToo || !job.shelved);
    const used = new Set(jobs.flatMap((job) => [job.versionId, job.stableVersionId]));
    for (const { record } of this.tables.allocation.values()) {
      if (byRetiredToo || !(record.retired || record.shelved)) used.add(record.versionId);
    }
    return used;
  }

  #withBases(ids: Set<number | null>) {
    const bases = [...ids].map((id) => this.tables.version.get(String(id))?.record.derivation?.baseId ?? null);
    return new Set([...ids, ...bases]);
  }

  #isRecent(version: JobVersion) {
    const job = this.tables.job.get(`${version.namespace}/${version.jobId}`)?.record;
    if (!job || version.id < job.createIndex) return false;
    const later = this.records("version").filter(
      ({ namespace, jobId, id }) => namespace === job.namespace && jobId === job.jobId && id > version.id,
    );
    const laterSubmitted = later.filter(({ scaled }) => !scaled).length;
    return version.version > job.version - VERSIONS_KEPT || (!version.scaled && laterSubmitted < VERSIONS_KEPT);
  }

  deleteRetired(throughMs: number) {
    const live = new Set(this.live().map(([, , row]) => row));
    for (const row of this.tables.allocation.values()) {
      const { shelved, namespace, jobId } = row.record;
      if (shelved && this.tables.job.get(`${namespace}/${jobId}`)?.record.shelved) live.add(row);
    }
    for (const kind of ["allocation", "evaluation", "deployment"] as const) {
      for (const [key, row] of this.tables[kind]) {
        if (!live.has(row) && row.record.modifiedAtMs <= throughMs) this.tables[kind].delete(key);
      }
    }
    const used = this.#usedVersions(true);
    const kept = this.records("version").filter(
      (version) => version.submittedAtMs > throughMs || used.has(version.id) || this.#isRecent(version),
    );
    const ids = this.#withBases(new Set(kept.map(({ id }) => id)));
    for (const [key, { record }] of this.tables.version) if (!ids.has(record.id)) this.tables.version.delete(key);
  }
}
