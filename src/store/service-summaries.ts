import type { ServiceSummary } from "../model/protocol/lookup.ts";
import type { ServiceRegistration } from "../model/service-registration.ts";
import { ServiceTags } from "../model/service-tags.ts";
import type { RecordReader } from "./reader.ts";
import type { Selection } from "./selection.ts";

/** Each service's name with the tags of its listed instances, by namespace. Everything is sorted. */
export async function summarizeServices(
  store: RecordReader,
  selection: Selection,
  isListed: (instance: ServiceRegistration) => boolean,
): Promise<Map<string, ServiceSummary[]>> {
  const namespaces = new Map<string, ServiceTags>();
  for await (const page of store.pages("service", selection)) {
    for (const { record } of page) {
      if (!isListed(record)) continue;
      namespaces.set(record.namespace, (namespaces.get(record.namespace) ?? new ServiceTags()).add(record));
    }
  }
  const sorted = [...namespaces].sort(([left], [right]) => (left < right ? -1 : 1));
  return new Map(sorted.map(([namespace, tags]) => [namespace, tags.summaries()]));
}
