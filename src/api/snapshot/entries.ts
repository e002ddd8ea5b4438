import { z } from "zod";
import { decode, encode } from "../../model/codec.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Entry } from "../../model/snapshot.ts";
import { sealedBytes } from "../../model/variable.ts";
import type { VariableCipher } from "../keyring/variable-cipher.ts";
import { checked } from "../kit/input.ts";

const stampedSchema = z.object({ createIndex: z.int().min(0), modifyIndex: z.int().min(0) });
const addressSchema = z.object({ namespace: z.string(), path: z.string() });
const itemsSchema = z.array(z.tuple([z.string(), z.string()]));

/** A region's key never leaves it, so a variable travels in the clear and is sealed again where it arrives. */
export async function exported(entry: Entry, cipher: VariableCipher): Promise<Entry> {
  if (entry.kind !== "variable") return entry;
  return { ...entry, details: JSON.stringify(await cipher.open(decode("variable", entry.body), entry.details)) };
}

export async function imported(entry: Entry, cipher: VariableCipher): Promise<Entry> {
  const record = parsed(entry.body);
  const details = parsed(entry.details ?? "null");
  checked(stampedSchema, record, entry.kind);
  if (entry.kind !== "variable") return entry;
  const address = checked(addressSchema, record, "variable");
  const sealedItems = await cipher.seal(address, checked(itemsSchema, details, "variable's items"));
  const body = encode("variable", { ...decode("variable", entry.body), bytes: sealedBytes(sealedItems) });
  return { ...entry, body, details: sealedItems };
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
