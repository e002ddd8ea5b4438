import * as z from "zod";
import { decode, encode } from "../../model/codec.ts";
import { isSealedKind, keyIdOfSealed, storedKeyId } from "../../model/keyring.ts";
import { keyOf } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Entry } from "../../model/snapshot.ts";
import { sealedBytes } from "../../model/variable.ts";
import type { KeyUser } from "../keyring/key-store.ts";
import { type Sealer, unseal } from "../keyring/sealing.ts";
import { checked } from "../kit/input.ts";

const stampedSchema = z.object({ createIndex: z.int().min(0), modifyIndex: z.int().min(0) });
const addressSchema = z.object({ namespace: z.string(), path: z.string() });
const itemsSchema = z.array(z.tuple([z.string(), z.string()]));

/** A sealing key never leaves its region, so a value travels in the clear and is sealed again where it arrives. */
export async function exported(entry: Entry, user: KeyUser): Promise<Entry> {
  const { kind, body, details } = entry;
  if (!isSealedKind(kind) || details === null) return entry;
  const { keyId: _, ...record } = decode(kind, body);
  const value = await unseal(user, kind, keyOf(kind, record), details);
  return { kind, body: encode(kind, record), details: JSON.stringify(value) };
}

export async function imported(entry: Entry, seal: Sealer): Promise<Entry> {
  const { kind } = entry;
  const stored = parsed(entry.body);
  const value = parsed(entry.details ?? "null");
  checked(stampedSchema, stored, kind);
  if (kind === "variable") {
    checked(addressSchema, stored, "variable");
    checked(itemsSchema, value, "variable's items");
  }
  if (!isSealedKind(kind) || entry.details === null) return entry;
  const record = decode(kind, entry.body);
  const details = await seal(kind, keyOf(kind, record), value);
  const size = kind === "variable" && { bytes: sealedBytes(details) };
  return { kind, body: encode(kind, { ...record, ...size, keyId: storedKeyId(keyIdOfSealed(details)) }), details };
}

/** The allocations whose disks are in R2. */
export function withUploadedDisks(entries: readonly Entry[]): string[] {
  return entries
    .filter(({ kind }) => kind === "allocation")
    .map(({ body }) => decode("allocation", body))
    .filter(({ upload, retired }) => upload === "done" && !retired)
    .map(({ id }) => id);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal(400, `an entry is not JSON: ${(error as Error).message}`);
  }
}
