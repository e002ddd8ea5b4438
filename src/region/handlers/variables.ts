import { allowedBy, BYTES_PER_MB } from "../../model/quota.ts";
import { Refusal } from "../../model/refusal.ts";
import { sealedBytes, type Variable, variableKey } from "../../model/variable.ts";
import type { CommandResult } from "../commands.ts";
import type { State } from "../state/state.ts";
import type { Handler } from "./handler.ts";

/** A `cas` of 0 asks that the variable not exist. */
function conflicts(existing: Variable | undefined, cas: number | undefined): boolean {
  return cas !== undefined && cas !== (existing?.modifyIndex ?? 0);
}

/** A write that takes no more than it replaces always passes, so a namespace over its quota can still rotate a secret. */
function checkQuota(state: State, namespace: string, moreBytes: number): void {
  const quota = state.quotaOf(namespace);
  const limitMb = allowedBy(quota?.variablesMb ?? 0);
  if (!quota || moreBytes <= 0 || state.variableBytesUnder(quota.name) + moreBytes <= limitMb * BYTES_PER_MB) return;
  throw new Refusal(400, `quota exceeded: quota "${quota.name}" allows ${limitMb} MB of variables`);
}

export const putVariable: Handler<"putVariable"> = (
  { state, nowMs },
  { namespace, path, sealedItems, cas },
): Variable | null => {
  if (!state.get("namespace", namespace)) throw new Refusal(400, `nonexistent namespace "${namespace}"`);
  const variable = { namespace, path, createdAtMs: nowMs, modifiedAtMs: nowMs, bytes: sealedBytes(sealedItems) };
  const existing = state.get("variable", variableKey(variable));
  if (conflicts(existing, cas)) return null;
  checkQuota(state, namespace, variable.bytes - (existing?.bytes ?? 0));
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
