import { toNs } from "../../model/job/duration.ts";
import type { Variable, VariableItems } from "../../model/variable.ts";

export interface WireVariableMetadata {
  Namespace: string;
  Path: string;
  CreateIndex: number;
  ModifyIndex: number;
  CreateTime: number;
  ModifyTime: number;
}

export interface WireVariable extends WireVariableMetadata {
  Items: Record<string, string>;
}

export function wireVariableMetadata(variable: Variable): WireVariableMetadata {
  return {
    Namespace: variable.namespace,
    Path: variable.path,
    CreateIndex: variable.createIndex,
    ModifyIndex: variable.modifyIndex,
    CreateTime: toNs(variable.createdAtMs),
    ModifyTime: toNs(variable.modifiedAtMs),
  };
}

export function wireVariable(variable: Variable, items: VariableItems): WireVariable {
  return { ...wireVariableMetadata(variable), Items: Object.fromEntries(items) };
}
