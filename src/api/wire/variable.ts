import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { VariableReply, VariableStub } from "../../model/replies/variable.ts";
import type { Variable, VariableItems } from "../../model/variable.ts";

/** `lockId` is the one that the caller has shown, or has just been given. */
export function wireVariableMetadata(variable: Variable, lockId = ""): VariableStub {
  const { lock } = variable;
  return {
    Namespace: variable.namespace,
    Path: variable.path,
    Lock: lock && { ID: lockId, TTL: formatDuration(toNs(lock.ttlMs)), LockDelay: formatDuration(toNs(lock.delayMs)) },
    CreateIndex: variable.createIndex,
    ModifyIndex: variable.modifyIndex,
    CreateTime: toNs(variable.createdAtMs),
    ModifyTime: toNs(variable.modifiedAtMs),
  };
}

export function wireVariable(variable: Variable, items: VariableItems, lockId = ""): VariableReply {
  return { ...wireVariableMetadata(variable, lockId), Items: Object.fromEntries(items) };
}
