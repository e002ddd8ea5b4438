import { type JobRecord, type JobRef, type JobVersion, jobKey } from "../../model/job-record.ts";
import { MultiIndex } from "./multi-index.ts";

/**
 * Finds the jobs whose `after` blocks name a job. A parent's children all have its blocks, so those are indexed once, for
 * the version that the others are derived from.
 */
export class Followers {
  readonly #jobs: ReadonlyMap<string, JobRecord>;
  /** By the key of the job that they name. */
  readonly #bases = new MultiIndex<true>();
  readonly #versionsOfBase = new MultiIndex<JobVersion>();

  constructor(jobs: ReadonlyMap<string, JobRecord>) {
    this.#jobs = jobs;
  }

  noteVersion(before: JobVersion | undefined, after: JobVersion | undefined): void {
    if (before?.spec.After) this.#remove(before);
    if (after?.spec.After) this.#add(after);
  }

  /** Those whose current version names it, whether or not they still wait. */
  *of(earlier: JobRef): Generator<JobRecord> {
    for (const base of this.#bases.get(jobKey(earlier)).keys()) {
      for (const version of this.#versionsOfBase.get(base).values()) {
        const job = this.#jobs.get(jobKey(version));
        if (job?.versionId === version.id) yield job;
      }
    }
  }

  has(earlier: JobRef): boolean {
    return !this.of(earlier).next().done;
  }

  #add(version: JobVersion): void {
    const base = baseKey(version);
    if (this.#versionsOfBase.get(base).size === 0) {
      for (const key of namedBy(version)) this.#bases.set(key, base, true);
    }
    this.#versionsOfBase.set(base, String(version.id), version);
  }

  #remove(version: JobVersion): void {
    const base = baseKey(version);
    this.#versionsOfBase.delete(base, String(version.id));
    if (this.#versionsOfBase.get(base).size > 0) return;
    for (const key of namedBy(version)) this.#bases.delete(key, base);
  }
}

function baseKey({ id, derivation }: JobVersion): string {
  return String(derivation?.baseId ?? id);
}

function namedBy({ namespace, spec }: JobVersion): string[] {
  return spec.After?.map(({ Job }) => jobKey({ namespace, jobId: Job })) ?? [];
}
