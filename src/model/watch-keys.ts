import { type JobRef, jobKey } from "./job-record.ts";
import type { Change, Kind } from "./records.ts";

/** What a blocking query, or a template, can wait on. */
export const watchKey = {
  /** Any record of a kind. */
  all: (kind: Kind): string => kind,
  /** One record, by the key that `keyOf` gives it. */
  one: (kind: Kind, key: string): string => `${kind}:${key}`,
  ofJob: (kind: "allocation" | "evaluation" | "deployment" | "version", job: JobRef): string =>
    `${kind}@job:${jobKey(job)}`,
  allocationsOfNode: (nodeId: string): string => `allocation@node:${nodeId}`,
  serviceNamed: (namespace: string, name: string): string => `service@name:${namespace}/${name}`,
  inNamespace: (kind: "service" | "variable", namespace: string): string => `${kind}@namespace:${namespace}`,
};

export function watchKeysOf({ kind, key, record, previous }: Change): string[] {
  const keys = [watchKey.all(kind), watchKey.one(kind, key)];
  switch (kind) {
    case "allocation":
      return [...keys, watchKey.ofJob(kind, record), watchKey.allocationsOfNode(record.nodeId)];
    case "evaluation":
    case "deployment":
    case "version":
      return [...keys, watchKey.ofJob(kind, record)];
    case "service":
      return [
        ...keys,
        watchKey.serviceNamed(record.namespace, record.name),
        watchKey.inNamespace(kind, record.namespace),
      ];
    case "variable":
      return [...keys, watchKey.inNamespace(kind, record.namespace)];
    case "policy": {
      // It changes which variables a namespace's tasks can read, and their templates may be waiting for one.
      const namespaces = [record, previous].flatMap((policy) => policy?.workload?.namespace ?? []);
      return [...keys, ...namespaces.map((namespace) => watchKey.inNamespace("variable", namespace))];
    }
    default:
      return keys;
  }
}
