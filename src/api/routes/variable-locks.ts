// Nomad has no routes for locks: a parameter turns a variable's write into one of these.
import type * as z from "zod";
import { hashOf } from "../../model/acl/secrets.ts";
import { block, requiredText } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import type { VariableWritten } from "../../model/replies/variable.ts";
import {
  DEFAULT_LOCK_TIME_MS,
  isHeldBy,
  MAX_LOCK_TIME_MS,
  MIN_LOCK_TTL_MS,
  type VariableAddress,
  type VariableItems,
  variableKey,
} from "../../model/variable.ts";
import { ttlField } from "../auth/fields.ts";
import type { JsonResponse } from "../kit/json-response.ts";
import type { Call } from "../kit/route.ts";
import { readVariable, sealItems, variableConflict } from "../reads/variables.ts";
import { wireVariableMetadata } from "../wire/variable.ts";

export const lockSchema = block({
  ID: requiredText.max(128, "must be at most 128 characters").default(""),
  TTL: ttlField.refine(
    (ms) => ms === null || (ms >= MIN_LOCK_TTL_MS && ms <= MAX_LOCK_TIME_MS),
    "must be between 10 seconds and 24 hours",
  ),
  LockDelay: ttlField.refine((ms) => ms === null || ms <= MAX_LOCK_TIME_MS, "must be at most 24 hours"),
}).prefault({});

export interface VariableWrite {
  readonly address: VariableAddress;
  readonly items: VariableItems;
  readonly lock: z.output<typeof lockSchema>;
}

export type Written = Promise<VariableWritten | JsonResponse<never>>;

function idHashOf({ ID }: VariableWrite["lock"]): string {
  if (ID === "") throw new Refusal(400, "missing lock ID");
  return hashOf(ID);
}

async function acquire(call: Call, { address, items, lock }: VariableWrite): Written {
  const id = lock.ID || crypto.randomUUID();
  const idHash = hashOf(id);
  const terms = { idHash, ttlMs: lock.TTL ?? DEFAULT_LOCK_TIME_MS, delayMs: lock.LockDelay ?? DEFAULT_LOCK_TIME_MS };
  const keepsItems = items.length === 0;
  const sealedItems = await sealItems(call, address, items);
  // Those who wait ask again and again, and the region would commit each refusal.
  const stored = await call.store.get("variable", variableKey(address));
  if (stored?.lock && !isHeldBy(stored, idHash)) return variableConflict(call, address);
  const variable = await call.region.execute("acquireLock", { ...address, terms, sealedItems, keepsItems });
  if (variable === null) return variableConflict(call, address);

  const metadata = wireVariableMetadata(variable, id);
  if (!keepsItems) return { ...metadata, Items: Object.fromEntries(items) };
  const mayRead = call.access.rights.onVariable(address, "read");
  // The lock is taken by now, so its id must go out even if the items cannot be read.
  const current = mayRead ? await readVariable(call, address).catch(() => null) : null;
  return { ...metadata, Items: current?.Items };
}

/** Nomad's clients send the whole variable again, which is not written. */
async function renew(call: Call, { address, lock }: VariableWrite): Written {
  return wireVariableMetadata(await call.region.execute("renewLock", { ...address, idHash: idHashOf(lock) }), lock.ID);
}

async function release(call: Call, { address, items, lock }: VariableWrite): Written {
  if (items.length > 0) throw new Refusal(400, "lock release operation doesn't take variable items");
  const variable = await call.region.execute("releaseLock", { ...address, idHash: idHashOf(lock) });
  return variable === null ? variableConflict(call, address) : wireVariableMetadata(variable);
}

export const LOCK_OPERATIONS = { "lock-acquire": acquire, "lock-renew": renew, "lock-release": release };

/** For a plain write: the hash of the id that it is made under, if any. It may repeat a lock's terms, but not set them. */
export async function lockOfWrite(call: Call, { address, lock }: VariableWrite): Promise<string | undefined> {
  const idHash = lock.ID === "" ? undefined : hashOf(lock.ID);
  if (lock.TTL === null && lock.LockDelay === null) return idHash;
  const held = (await call.store.get("variable", variableKey(address)))?.lock;
  if (held === undefined && idHash === undefined) throw new Refusal(400, "a lock is made only by lock-acquire");
  if (held === undefined || held.idHash !== idHash) return idHash;
  const isSame = (lock.TTL ?? held.ttlMs) === held.ttlMs && (lock.LockDelay ?? held.delayMs) === held.delayMs;
  if (!isSame) throw new Refusal(400, "a lock's TTL and LockDelay cannot change while it is held");
  return idHash;
}
