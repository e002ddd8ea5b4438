import { allowedBy } from "../../model/quota.ts";
import { Refusal } from "../../model/refusal.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import {
  isHeldBy,
  sealedBytes,
  type Variable,
  type VariableAddress,
  type VariableLock,
  variableKey,
} from "../../model/variable.ts";
import type { CommandResult } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { sealedUnder } from "../core/keys.ts";
import { extendLease } from "../core/locks.ts";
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

function writeVariable(
  { state, nowMs }: Context,
  { namespace, path, sealedItems }: VariableAddress & { sealedItems: string },
  lock: VariableLock | undefined,
): Variable {
  if (!state.get("namespace", namespace)) throw new Refusal(400, `nonexistent namespace "${namespace}"`);
  const variable = { namespace, path, modifiedAtMs: nowMs, bytes: sealedBytes(sealedItems), ...(lock && { lock }) };
  const existing = state.get("variable", variableKey(variable));
  checkQuota(state, namespace, variable.bytes - (existing?.bytes ?? 0));
  const createdAtMs = existing?.createdAtMs ?? nowMs;
  return state.put("variable", { ...variable, createdAtMs, ...sealedUnder(state, sealedItems) }, sealedItems);
}

export const putVariable: Handler<"putVariable"> = (context, input): Variable | null => {
  const existing = context.state.get("variable", variableKey(input));
  // A write under a lock that has since been lost must not land, even if nobody has it now.
  const mayWrite = input.lockIdHash === undefined ? !existing?.lock : isHeldBy(existing, input.lockIdHash);
  return mayWrite && !conflicts(existing, input.cas) ? writeVariable(context, input, existing?.lock) : null;
};

export const deleteVariable: Handler<"deleteVariable"> = ({ state }, input): CommandResult<"deleteVariable"> => {
  const key = variableKey(input);
  const existing = state.get("variable", key);
  const isLocked = existing?.lock !== undefined && !input.breaksLock;
  const conflict = existing !== undefined && (isLocked || conflicts(existing, input.cas));
  if (!conflict) state.delete("variable", key);
  return { conflict };
};

export const acquireLock: Handler<"acquireLock"> = (context, input): Variable | null => {
  const key = variableKey(input);
  const existing = context.state.get("variable", key);
  if (existing?.lock && !isHeldBy(existing, input.terms.idHash)) return null;
  // Its holder may ask again, as when a reply was lost, and the terms then stay.
  const { idHash, ttlMs, delayMs } = existing?.lock ?? input.terms;
  const lock = { idHash, ttlMs, delayMs };
  const variable =
    existing && input.keepsItems
      ? context.state.put("variable", { ...existing, lock })
      : writeVariable(context, input, lock);
  extendLease(context, key, lock);
  return variable;
};

function requireLocked(state: State, address: VariableAddress): Variable & { lock: VariableLock } {
  const variable = state.get("variable", variableKey(address));
  if (!variable) throw new Refusal(404, "variable not found");
  if (!variable.lock) throw new Refusal(409, "variable doesn't hold a lock");
  return { ...variable, lock: variable.lock };
}

export const renewLock: Handler<"renewLock"> = (context, input): Variable => {
  const variable = requireLocked(context.state, input);
  const { expiresAtMs, ...lock } = variable.lock;
  if (lock.idHash !== input.idHash) throw new Refusal(409, "the variable is locked under another id");
  if (lock.freeAtMs !== undefined) throw new Refusal(409, "the lock is lost, as it was not renewed within its TTL");
  extendLease(context, variableKey(variable), lock);
  return expiresAtMs === undefined ? variable : context.state.put("variable", { ...variable, lock });
};

/** A holder that has missed its TTL may release too: it has stopped, so the delay has done its work. */
export const releaseLock: Handler<"releaseLock"> = ({ state }, input): Variable | null => {
  const { lock, ...variable } = requireLocked(state, input);
  return lock.idHash === input.idHash ? state.put("variable", variable) : null;
};
