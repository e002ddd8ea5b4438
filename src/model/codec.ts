// How records are written down, in D1 and in snapshots. Nothing else parses or makes a record's body, so a type can
// change in memory while what earlier releases stored stays readable. SQL in src/store also reads a few fields by name.
import type { Cluster } from "./cluster.ts";
import { type StoredVersion, storedVersion } from "./derived-version.ts";
import type { JobRecord } from "./job-record.ts";
import { firstKeyList } from "./keyring.ts";
import type { Kind, Records } from "./records.ts";
import { allocationFromStored, evaluationFromStored, nodeFromStored } from "./stored-in-words.ts";
import type { Variable } from "./variable.ts";

/** Where a kind's stored form differs from its form in memory. Either half may be left out. */
export interface Codec<InMemory, Stored = never> {
  /** Gives what is written as JSON. */
  readonly toStored?: (record: InMemory) => object;
  /** Takes what any release wrote, freshly parsed. */
  readonly fromStored?: (stored: Stored) => InMemory;
}

type StoredJob = Omit<JobRecord, "currentSinceId"> & Partial<JobRecord>;

const jobCodec: Codec<JobRecord, StoredJob> = {
  fromStored: (job) => ({ ...job, currentSinceId: job.currentSinceId ?? job.versionId }),
};

/** A migration and a restore give old variables their sizes, but the old server may write one just after the migration. */
const variableCodec: Codec<Variable, Omit<Variable, "bytes"> & Partial<Variable>> = {
  fromStored: (variable) => ({ ...variable, bytes: variable.bytes ?? 0 }),
};

const clusterCodec: Codec<Cluster, Omit<Cluster, "keyring"> & Partial<Cluster>> = {
  fromStored: (cluster) => ({ ...cluster, keyring: cluster.keyring ?? firstKeyList(0) }),
};

/** A kind that is not listed is stored as it is. */
const CODECS: { readonly [K in Kind]?: Codec<Records[K]> } = {
  allocation: { fromStored: allocationFromStored },
  evaluation: { fromStored: evaluationFromStored },
  node: { fromStored: nodeFromStored },
  cluster: clusterCodec,
  job: jobCodec,
  variable: variableCodec,
  version: { toStored: storedVersion },
};

/** What `encode` writes as JSON. */
export function storedForm<K extends Kind>(kind: K, record: Records[K]): object {
  return CODECS[kind]?.toStored?.(record) ?? record;
}

export function encode<K extends Kind>(kind: K, record: Records[K]): string {
  return JSON.stringify(storedForm(kind, record));
}

/** Beware that a derived version comes without its specification, which `withSpecs` gives it. */
export function decode(kind: "version", body: string): StoredVersion;
export function decode<K extends Kind>(kind: K, body: string): Records[K];
export function decode<K extends Kind>(kind: K, body: string): Records[K] {
  const stored = JSON.parse(body);
  return CODECS[kind]?.fromStored?.(stored as never) ?? stored;
}
