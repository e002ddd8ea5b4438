import type { ServiceSummary } from "../model/protocol/lookup.ts";
import type { ServiceRegistration } from "../model/service-registration.ts";
import type { RecordReader } from "./reader.ts";
import type { Selection } from "./selection.ts";

/** Each service's name with the tags of its listed instances, by namespace. Everything is sorted. */
export async function summarizeServices(
  store: RecordReader,
  selection: Selection,
  isListed: (instance: ServiceRegistration) => boolean,
): Promise<Map<string, ServiceSummary[]>> {
  const namespaces = new Map<string, Map<string, Set<string>>>();
  for await (const page of store.pages("service", selection)) {
    for (const { record } of page) {
      if (!isListed(record)) continue;
      const names = namespaces.get(record.namespace) ?? new Map<string, Set<string>>();
      const tags = names.get(record.name) ?? new Set<string>();
      for (const tag of record.tags) tags.add(tag);
      namespaces.set(record.namespace, names.set(record.name, tags));
    }
  }
  return new Map(
    sortedByKey(namespaces).map(([namespace, names]) => [
      namespace,
      sortedByKey(names).map(([name, tags]) => ({ name, tags: [...tags].sort() })),
    ]),
  );
}

function sortedByKey<Value>(map: Map<string, Value>): [string, Value][] {
  return [...map].sort(([left], [right]) => (left < right ? -1 : 1));
}
