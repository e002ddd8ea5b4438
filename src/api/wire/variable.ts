import { toNs } from "../../model/job/duration.ts";
import type { VariableReply, VariableStub } from "../../model/replies/variable.ts";
import type { Variable, VariableItems } from "../../model/variable.ts";

export function wireVariableMetadata(variable: Variable): VariableStub {
  return {
    Namespace: variable.namespace,
    Path: variable.path,
    CreateIndex: variable.createIndex,
    ModifyIndex: variable.modifyIndex,
    CreateTime: toNs(variable.createdAtMs),
    ModifyTime: toNs(variable.modifiedAtMs),
  };
}

export function wireVariable(variable: Variable, items: VariableItems): VariableReply {
  return { ...wireVariableMetadata(variable), Items: Object.fromEntries(items) };
}
