import type { VariableConflict, VariableReply } from "../../model/replies/variable.ts";
import { type VariableAddress, variableKey } from "../../model/variable.ts";
import { VariableCipher } from "../keyring/variable-cipher.ts";
import { insteadOfJson, type JsonResponse } from "../kit/json-response.ts";
import type { Call } from "../kit/route.ts";
import { wireVariable } from "../wire/variable.ts";

export async function readVariable(call: Call, address: VariableAddress): Promise<VariableReply | null> {
  const row = await call.store.getWithDetails("variable", variableKey(address));
  if (row === null) return null;
  const cipher = await VariableCipher.of(call.env, call.region.name);
  return wireVariable(row.record, await cipher.open(row.record, row.details));
}

/** Clients read the current variable from the body, and take index 0 to mean that there is none. */
export async function variableConflict(call: Call, address: VariableAddress): Promise<JsonResponse<never>> {
  const absent = { Namespace: address.namespace, Path: address.path, CreateIndex: 0, ModifyIndex: 0 };
  const current = await readVariable(call, address);
  const mayRead = call.access.rights.onVariable(address, "read");
  const body: VariableConflict = current ? { ...current, Items: mayRead ? current.Items : null } : absent;
  return insteadOfJson(Response.json(body, { status: 409 }));
}
