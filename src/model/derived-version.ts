// A child, a scaling or a stop changes little of a specification. So its version names a base, and only what differs is
// stored. In memory its `spec` is whole, and shares all the rest with the base's by identity.
import { sameSpec, sameValue } from "./job/field-classes.ts";
import type { Job, TaskGroup } from "./job/job.ts";
import type { Derivation, JobVersion } from "./job-record.ts";

/** A version as it is stored. */
export type StoredVersion =
  (JobVersion & { readonly derivation?: undefined }) | (Omit<JobVersion, "spec"> & { readonly derivation: Derivation });

/** The fields of a version that follow from `spec`, which must have the base's groups, but for their counts. */
export function derive(base: JobVersion, spec: Job): Pick<JobVersion, "derivation" | "spec"> {
  const { Meta, TaskGroups, ...others } = spec;
  const counts = TaskGroups.map((group) => group.Count);
  const hasOtherCounts = base.spec.TaskGroups.some((group, position) => group.Count !== counts[position]);
  const meta = changedIn(Meta, base.spec.Meta);
  const derivation: Derivation = {
    baseId: base.id,
    fields: changedIn(others, base.spec),
    meta: Object.keys(meta).length > 0 ? meta : undefined,
    counts: hasOtherCounts ? counts : undefined,
  };
  return { derivation, spec: derivedSpec(base.spec, derivation) };
}

function changedIn<T extends object>(after: T, before: object): T {
  const changed = Object.entries(after).filter(([key, value]) => !sameValue(value, Reflect.get(before, key)));
  return Object.fromEntries(changed) as T;
}

function derivedSpec(base: Job, { fields, meta, counts }: Derivation): Job {
  const withCount = (group: TaskGroup, position: number): TaskGroup => {
    const Count = counts?.[position] ?? group.Count;
    return Count === group.Count ? group : { ...group, Count };
  };
  return {
    ...base,
    ...fields,
    Meta: meta ? { ...base.Meta, ...meta } : base.Meta,
    TaskGroups: counts ? base.TaskGroups.map(withCount) : base.TaskGroups,
  };
}

export function storedVersion(version: JobVersion): object {
  return version.derivation ? { ...version, spec: undefined } : version;
}

/** Undefined if the version is derived and its base is not to be had. */
export function withSpec(
  version: StoredVersion,
  baseOf: (id: number) => JobVersion | undefined,
): JobVersion | undefined {
  if (!version.derivation) return version;
  const base = baseOf(version.derivation.baseId);
  return base && { ...version, spec: derivedSpec(base.spec, version.derivation) };
}

/** Gives each version its specification, from the bases among them. One whose base is missing is left out. */
export function withSpecs(versions: readonly StoredVersion[]): Map<number, JobVersion> {
  const whole = new Map<number, JobVersion>();
  for (const version of versions) {
    if (!version.derivation) whole.set(version.id, version);
  }
  for (const stored of versions) {
    const version = withSpec(stored, (id) => whole.get(id));
    if (version) whole.set(version.id, version);
  }
  return whole;
}

export function sameButForCounts(a: Job, b: Job): boolean {
  const uncounted = (spec: Job): Job => ({
    ...spec,
    TaskGroups: spec.TaskGroups.map((group) => ({ ...group, Count: 0 })),
  });
  return sameSpec(uncounted(a), uncounted(b));
}

/** Whether they differ only in how much of the job is to run: its counts, and whether it is stopped. */
export function sameButForScale(a: Job, b: Job): boolean {
  return sameButForCounts({ ...a, Stop: b.Stop }, b);
}
