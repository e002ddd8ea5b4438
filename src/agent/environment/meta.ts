import type { Job } from "../../model/job/job.ts";
import { Expansion } from "./expansion.ts";
import { type Lookup, referencesIn, safeName } from "./interpolate.ts";

type Meta = Readonly<Record<string, string>>;

interface MetaValue {
  readonly written: string;
  /** It is a dispatcher's text, which stays as it is and so can read nothing of the job or the node. */
  readonly dispatched: boolean;
  /** Those that refer to this one. */
  readonly dependents: MetaValue[];
  unresolvedReferences: number;
  resolved?: string;
}

/** By the name of each of its variables. */
function mergedMeta(job: Job, overrides: Meta): Map<string, MetaValue> {
  const given = new Set(job.DispatchedKeys);
  // An optional key that a dispatch left out is empty, and not unknown.
  const optional = (job.ParameterizedJob?.MetaOptional ?? []).map((key) => [key, ""] as const);
  const values = new Map<string, MetaValue>();
  for (const [key, written] of new Map([...optional, ...Object.entries({ ...job.Meta, ...overrides })])) {
    const dispatched = given.has(key) && !Object.hasOwn(overrides, key);
    const value: MetaValue = { written, dispatched, dependents: [], unresolvedReferences: 0 };
    values.set(`NOMAD_META_${safeName(key).toUpperCase()}`, value);
    values.set(`NOMAD_META_${safeName(key)}`, value);
  }
  return values;
}

/**
 * The `NOMAD_META_` variables, from the job's meta and what its group and task lay over it. Each value is filled in
 * once, after those that it refers to. A reference to a value that never can be, as it is in a cycle or grows too
 * large, or depends on such a value, is left as written.
 */
export function metaVariables(job: Job, overrides: Meta, others: Lookup): Map<string, string> {
  const byName = mergedMeta(job, overrides);
  const values = [...new Set(byName.values())];
  for (const value of values.filter(({ dispatched }) => !dispatched)) {
    for (const name of referencesIn(value.written)) {
      const needed = byName.get(safeName(name));
      if (!needed) continue;
      needed.dependents.push(value);
      value.unresolvedReferences++;
    }
  }

  const expansion = new Expansion();
  const everything: Lookup = (name) => byName.get(safeName(name))?.resolved ?? others(name);
  const fill = ({ written, dispatched }: MetaValue): string | undefined =>
    dispatched ? written : (expansion.fill(written, everything) ?? undefined);

  // The list grows as it is walked.
  const ready = values.filter((value) => value.unresolvedReferences === 0);
  for (const value of ready) {
    value.resolved = fill(value);
    if (value.resolved === undefined) continue;
    for (const dependent of value.dependents) {
      if (--dependent.unresolvedReferences === 0) ready.push(dependent);
    }
  }
  const stuck = values.filter((value) => value.unresolvedReferences > 0);
  const partly = new Map(stuck.map((value) => [value, fill(value)]));
  return new Map([...byName].map(([name, value]) => [name, value.resolved ?? partly.get(value) ?? value.written]));
}
