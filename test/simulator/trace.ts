import type { Change } from "../../src/model/records.ts";
import { nameOf } from "./checks/scene.ts";

/** Fields that are bulky, or change with every write, or are in a record's name already. */
const UNSHOWN = new Set([
  ...["createIndex", "modifyIndex", "createdAtMs", "modifiedAtMs", "healthAtMs", "startedAtMs", "statusUpdatedAtMs"],
  ...["id", "namespace", "jobId", "jobType", "group", "index", "nodeId", "nodeName", "evalId", "reportSequence"],
  ...["spec", "events", "summary", "retiredSummary", "metrics", "scalingEvents", "lastDrain", "drivers", "score"],
]);

const UUID = /([\da-f]{6})[\da-f]{2}(-[\da-f]{4}){3}-[\da-f]{12}/g;

/** One line for a replay's trace, with only the fields that have changed. */
export function describeChange(change: Change) {
  const before: Record<string, unknown> = { ...change.previous };
  const fields = Object.entries(change.record)
    .filter(([field, value]) => !UNSHOWN.has(field) && JSON.stringify(value) !== JSON.stringify(before[field]))
    .map(([field, value]) => `${field}=${JSON.stringify(value)}`);
  const { kind, key, record, deleted } = change;
  if (fields.length === 0 && !deleted) return "";
  const owner = "jobId" in record ? record.jobId : "name" in record && record.name;
  const name = kind === "allocation" ? nameOf(record) : `${owner || ""} ${key}`;
  return `  #${record.modifyIndex} ${kind} ${name}: ${deleted ? "deleted" : fields.join(" ")}`.replace(UUID, "$1");
}
