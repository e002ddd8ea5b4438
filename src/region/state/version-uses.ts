import { addCount } from "../../model/counts.ts";
import type { JobVersion } from "../../model/job-record.ts";
import type { Kind, Records } from "../../model/records.ts";
import type { MemoryBudget } from "./memory-budget.ts";

type Upkeep<T> = (before: T | undefined, after: T | undefined) => void;

/**
 * Which versions are in use: by a job, by a live allocation, or as the base of one that is. Only those count against the
 * memory budget. The others stay in memory until their transaction ends, as its consequences may still read them.
 */
export class VersionUses {
  readonly #versions: ReadonlyMap<string, JobVersion>;
  readonly #memory: MemoryBudget;
  readonly #uses = new Map<number, number>();
  /** The versions that were written, or lost their last use, since `takeUnused`. */
  readonly #doubtful = new Set<number>();

  readonly #upkeep: { [K in Kind]?: Upkeep<Records[K]> } = {
    allocation: (before, after) => this.#move(before?.versionId, after?.versionId),
    job: (before, after) => {
      this.#move(before?.versionId, after?.versionId);
      this.#move(before?.stableVersionId, after?.stableVersionId);
    },
    version: (before, after) => {
      const id = (after ?? before)?.id;
      if (id !== undefined && this.#uses.has(id)) this.#count(before, after);
      else if (after) this.#doubtful.add(after.id);
    },
  };

  constructor(versions: ReadonlyMap<string, JobVersion>, memory: MemoryBudget) {
    this.#versions = versions;
    this.#memory = memory;
  }

  update<K extends Kind>(kind: K, before: Records[K] | undefined, after: Records[K] | undefined): void {
    this.#upkeep[kind]?.(before, after);
  }

  /** The ids of the versions that have become retired since the last call. */
  takeUnused(): number[] {
    const unused = [...this.#doubtful].filter((id) => !this.#uses.has(id));
    this.#doubtful.clear();
    return unused;
  }

  /** One record refers to another version than it did. */
  #move(from: number | null | undefined, to: number | null | undefined): void {
    if (from === to) return;
    if (typeof to === "number") {
      addCount(this.#uses, to, 1);
      if (this.#uses.get(to) === 1) this.#count(undefined, this.#versions.get(String(to)));
    }
    if (typeof from === "number") {
      addCount(this.#uses, from, -1);
      if (this.#uses.has(from)) return;
      this.#count(this.#versions.get(String(from)), undefined);
      this.#doubtful.add(from);
    }
  }

  /** `after` is in use in place of `before`. */
  #count(before: JobVersion | undefined, after: JobVersion | undefined): void {
    this.#memory.update("version", before, after);
    this.#move(before?.derivation?.baseId, after?.derivation?.baseId);
  }
}
