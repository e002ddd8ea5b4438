import { type JobRef, jobKey } from "./job-record.ts";
import type { Change, Kind } from "./records.ts";

/** What a blocking query, or a template, can wait on: a topic and, after a colon, one subject of it. */
export const watchKey = {
  /** Any record of a kind. */
  all: (kind: Kind): string => kind,
  /** One record, by the key that `keyOf` gives it. */
  one: (kind: Kind, key: string): string => `${kind}:${key}`,
  ofJob: (kind: "allocation" | "evaluation" | "deployment" | "version", job: JobRef): string =>
    `${kind}@job:${jobKey(job)}`,
  removedKeys: "cluster@removedKeys",
  allocationsOfNode: (nodeId: string): string => `allocation@node:${nodeId}`,
  serviceNamed: (namespace: string, name: string): string => `service@name:${namespace}/${name}`,
  inNamespace: (kind: "service" | "variable" | "intention", namespace: string): string =>
    `${kind}@namespace:${namespace}`,
};

/** A watch key in its two parts. A change touches several, and joining each would take longer than all else about it. */
export type WatchedPart = readonly [topic: string, subject: string];

export function partsOf(key: string): WatchedPart {
  const colon = key.indexOf(":");
  return colon < 0 ? [key, ""] : [key.slice(0, colon), key.slice(colon + 1)];
}

/** The parts of each key that a change touches. */
export function touchedBy(change: Change): WatchedPart[] {
  const parts = groupsOf(change);
  parts.push([change.kind, ""], [change.kind, change.key]);
  return parts;
}

function groupsOf({ kind, record, previous }: Change): WatchedPart[] {
  switch (kind) {
    case "allocation":
      return [
        ["allocation@job", jobKey(record)],
        ["allocation@node", record.nodeId],
      ];
    case "evaluation":
    case "deployment":
    case "version":
      return [[`${kind}@job`, jobKey(record)]];
    case "service":
      return [
        ["service@name", `${record.namespace}/${record.name}`],
        ["service@namespace", record.namespace],
      ];
    case "variable":
    case "intention":
      return [[`${kind}@namespace`, record.namespace]];
    case "cluster":
      return record.keyring.removed.at(-1)?.id === previous?.keyring.removed.at(-1)?.id
        ? []
        : [[watchKey.removedKeys, ""]];
    case "policy": {
      // It changes which variables a namespace's tasks can read, and their templates may be waiting for one.
      const namespaces = [record, previous].flatMap((policy) => policy?.workload?.namespace ?? []);
      return namespaces.map((namespace) => ["variable@namespace", namespace]);
    }
    default:
      return [];
  }
}
