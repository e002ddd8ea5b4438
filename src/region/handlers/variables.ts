import { Refusal } from "../../model/refusal.ts";
import { type Variable, variableKey } from "../../model/variable.ts";
import type { CommandResult } from "../commands.ts";
import type { Handler } from "./handler.ts";

/** A `cas` of 0 asks that the variable not exist. */
function conflicts(existing: Variable | undefined, cas: number | undefined): boolean {
  return cas !== undefined && cas !== (existing?.modifyIndex ?? 0);
}

export const putVariable: Handler<"putVariable"> = (
  { state, nowMs },
  { namespace, path, sealedItems, cas },
): Variable | null => {
  if (!state.get("namespace", namespace)) throw new Refusal(400, `nonexistent namespace "${namespace}"`);
  const variable = { namespace, path, createdAtMs: nowMs, modifiedAtMs: nowMs };
  const existing = state.get("variable", variableKey(variable));
  if (conflicts(existing, cas)) return null;
  return state.put("variable", { ...variable, createdAtMs: existing?.createdAtMs ?? nowMs }, sealedItems);
};

export const deleteVariable: Handler<"deleteVariable"> = (
  { state },
  { namespace, path, cas },
): CommandResult<"deleteVariable"> => {
  const key = variableKey({ namespace, path });
  const existing = state.get("variable", key);
  const conflict = existing !== undefined && conflicts(existing, cas);
  if (!conflict) state.delete("variable", key);
  return { conflict };
};
