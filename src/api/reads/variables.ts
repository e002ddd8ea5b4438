import type { VariableConflict, VariableReply } from "../../model/replies/variable.ts";
import { type VariableAddress, type VariableItems, variableKey } from "../../model/variable.ts";
import { sealerOf, unseal } from "../keyring/sealing.ts";
import { insteadOfJson, type JsonResponse } from "../kit/json-response.ts";
import type { Call } from "../kit/route.ts";
import { wireVariable } from "../wire/variable.ts";

export async function sealItems(call: Call, address: VariableAddress, items: VariableItems): Promise<string> {
  return (await sealerOf(call))("variable", variableKey(address), items);
}

export function openItems(call: Call, address: VariableAddress, sealedItems: string | null): Promise<VariableItems> {
  return unseal(call, "variable", variableKey(address), sealedItems);
}

export async function readVariable(call: Call, address: VariableAddress): Promise<VariableReply | null> {
  const row = await call.store.getWithDetails("variable", variableKey(address));
  if (row === null) return null;
  return wireVariable(row.record, await openItems(call, row.record, row.details));
}

/** Clients read the current variable from the body, and take index 0 to mean that there is none. */
export async function variableConflict(call: Call, address: VariableAddress): Promise<JsonResponse<never>> {
  const absent = { Namespace: address.namespace, Path: address.path, CreateIndex: 0, ModifyIndex: 0 };
  const current = await readVariable(call, address);
  const mayRead = call.access.rights.onVariable(address, "read");
  const body: VariableConflict = current ? { ...current, Items: mayRead ? current.Items : null } : absent;
  return insteadOfJson(Response.json(body, { status: 409 }));
}
