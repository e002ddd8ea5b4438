import type { Allocation } from "../model/allocation.ts";
import type { StoredVersion } from "../model/derived-version.ts";
import type { JobRecord } from "../model/job-record.ts";
import type { Change, Kind, Records } from "../model/records.ts";
import type { SealedVariable } from "../model/variable.ts";
import type { Trouble } from "./trouble.ts";

/** One fenced, atomic write. It may span several indexes, as each command has its own. */
export interface Commit {
  /** It lands only if this is the index of the last commit. */
  readonly afterIndex: number;
  readonly index: number;
  /** Tells the writer, after an ambiguous error, whether the commit that landed was its own. */
  readonly token: string;
  /** At most one for each record. */
  readonly changes: readonly Change[];
}

/**
 * `landed`: this commit is stored, by this attempt or an earlier one. D1 counts its rows only in its answer.
 * `refused`: it is not stored and never will be, as another writer has the fence or a statement failed.
 * `unknown`: no answer came. Send the very same commit again.
 */
export type CommitOutcome =
  | { readonly status: "landed"; readonly rowsWritten?: number }
  | { readonly status: "refused" | "unknown"; readonly cause: string; readonly trouble?: Trouble | null };

export type RecordSink = <K extends Kind>(kind: K, record: Records[K]) => void;

/** Asks for the first children on a shelf, in order. Fewer may come than it has, but never none. */
export interface FrontQuery {
  readonly shelf: string;
  readonly most: number;
  /** With their versions and allocations. */
  readonly whole: boolean;
}

/** Asks for shelved children: whole by their jobs' keys, and without their other records by their tokens. */
export interface NamedQuery {
  readonly keys: readonly string[];
  readonly tokens: readonly string[];
}

export interface ShelvedRecords {
  readonly jobs: readonly JobRecord[];
  /** Those that the jobs and allocations refer to, and their bases. */
  readonly versions: readonly StoredVersion[];
  /** Those that were shelved with the jobs. */
  readonly allocations: readonly Allocation[];
}

/** What the region needs of storage. */
export interface RecordStore {
  /** Lands an empty commit, which shuts every earlier writer out, and gives its index. Throws if it cannot. */
  takeFence(token: string): Promise<number>;
  /**
   * Hands over the live records, in any order: all but the history, former nodes, shelved jobs, retired or shelved allocations, closed
   * evaluations, deployments that no job refers to, and versions that neither a live job (as current or stable) nor a live
   * allocation refers to, unless as a base.
   * A derived version shares its specification's parts with its base's.
   */
  load(sink: RecordSink): Promise<void>;
  readFront(query: FrontQuery): Promise<ShelvedRecords>;
  readNamed(query: NamedQuery): Promise<ShelvedRecords>;
  /** Those of the keys that exist, with their items. */
  readVariables(keys: readonly string[]): Promise<SealedVariable[]>;
  commit(commit: Commit): Promise<CommitOutcome>;
  /**
   * Deletes the retired records last modified at or before this time, and yields between batches: retired allocations, shelved
   * ones whose job is gone, closed evaluations, deployments that no job refers to, and
   * versions that no job or allocation refers to, that are no other's
   * base and that are not among those that their job keeps. No decision rests on any of it, so this needs no fence.
   * The allocations and evaluations of a batch job that still exists go by the second time, unless there are very many.
   */
  deleteRetired(throughMs: number, batchThroughMs?: number): AsyncIterable<void>;
  /** Deletes the history's pages that sort below an id, and then the oldest until the rest fit. This needs no fence either. */
  trimHistory(belowId: string, maxBytes: number): Promise<void>;
}
