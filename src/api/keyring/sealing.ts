import { activeKey, keyIdOfSealed } from "../../model/keyring.ts";
import { Refusal } from "../../model/refusal.ts";
import { Cipher } from "./cipher.ts";
import { type KeyUser, keyringOf, readKeys, sealingSecretOf } from "./key-store.ts";

/** Gives JSON text that opens only under the same kind and key, which are usually those of its record. */
export type Sealer = (kind: string, key: string, value: unknown) => Promise<string>;

/** By region and id. A key never changes. It holds no promise, as one request may not wait on another's I/O. */
const ciphers = new Map<string, Cipher>();

/** Only sealing makes a key that the region lacks. */
async function cipherOf(user: KeyUser, keyId: string, lookUp: "secret" | "find"): Promise<Cipher | undefined> {
  const name = `${user.region.name}/${keyId}`;
  const known = ciphers.get(name);
  if (known) return known;
  const secret = await keyringOf(user)[lookUp](sealingSecretOf(keyId));
  if (secret === undefined) return undefined;
  const key = await crypto.subtle.importKey("raw", secret, "AES-GCM", false, ["encrypt", "decrypt"]);
  const cipher = new Cipher(keyId, key);
  ciphers.set(name, cipher);
  return cipher;
}

/** Seals with the key that is active now. */
export async function sealerOf(user: KeyUser): Promise<Sealer> {
  const cipher = await cipherOf(user, activeKey(await readKeys(user), Date.now()).id, "secret");
  if (!cipher) throw new Error("the keyring has made no key");
  return (kind, key, value) => cipher.seal({ kind, key }, value);
}

/** Opens a value with whichever key sealed it. */
export async function unseal<Value>(user: KeyUser, kind: string, key: string, sealed: string | null): Promise<Value> {
  const cipher = await cipherOf(user, keyIdOfSealed(sealed ?? ""), "find");
  const value = await cipher?.open<Value>({ kind, key }, sealed ?? "");
  if (value !== undefined) return value;
  const cause = "it was altered in the database, or written under a key that this deployment does not have";
  throw new Refusal(503, `${kind} ${key} cannot be decrypted: ${cause}; write it again`);
}
