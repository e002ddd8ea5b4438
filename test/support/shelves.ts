// The store's reads of shelved children, over records in memory.

import { decode, encode } from "../../src/model/codec.ts";
import type { JobRecord } from "../../src/model/job-record.ts";
import type { Kind, Records } from "../../src/model/records.ts";
import type { FrontQuery, NamedQuery, ShelvedRecords } from "../../src/store/contract.ts";

interface Source {
  records<K extends Kind>(kind: K): Records[K][];
}

const keyOf = ({ namespace, jobId }: { namespace: string; jobId: string }) => `${namespace}/${jobId}`;

function whole(source: Source, jobs: JobRecord[]): ShelvedRecords {
  const keys = new Set(jobs.map(keyOf));
  const allocations = source.records("allocation").filter((alloc) => alloc.shelved && keys.has(keyOf(alloc)));
  const ids = new Set([...jobs, ...allocations].map(({ versionId }) => versionId));
  for (const { stableVersionId } of jobs) ids.add(stableVersionId ?? 0);
  const all = source.records("version");
  for (const { derivation } of all.filter(({ id }) => ids.has(id))) ids.add(derivation?.baseId ?? 0);
  const versions = all.filter(({ id }) => ids.has(id)).map((version) => decode("version", encode("version", version)));
  return { jobs, versions, allocations };
}

export function readFront(source: Source, query: FrontQuery): ShelvedRecords {
  const shelf = source.records("job").filter(({ shelved }) => shelved?.shelf === query.shelf);
  shelf.sort((a, b) => (a.shelved?.turn ?? 0) - (b.shelved?.turn ?? 0) || (keyOf(a) < keyOf(b) ? -1 : 1));
  const jobs = shelf.slice(0, query.most);
  return query.whole ? whole(source, jobs) : { jobs, versions: [], allocations: [] };
}

export function readNamed(source: Source, { keys, tokens }: NamedQuery): ShelvedRecords {
  const shelved = source.records("job").filter((job) => job.shelved);
  const named = shelved.filter((job) => keys.includes(keyOf(job)));
  const dispatched = shelved.filter((job) => !named.includes(job) && tokens.includes(job.shelved?.token ?? ""));
  return { ...whole(source, named), jobs: [...named, ...dispatched] };
}
