import { DurableObject } from "cloudflare:workers";

export type KeyPurpose = "variables" | "identity";

const KEY_BYTES = 32;
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1) };

/** An AES key for variables, and for identities an RSA key in PKCS #8. */
async function newKey(purpose: KeyPurpose): Promise<Uint8Array> {
  if (purpose === "variables") return crypto.getRandomValues(new Uint8Array(KEY_BYTES));
  const { privateKey } = (await crypto.subtle.generateKey(RSA, true, ["sign", "verify"])) as CryptoKeyPair;
  return new Uint8Array((await crypto.subtle.exportKey("pkcs8", privateKey)) as ArrayBuffer);
}

/**
 * Makes a region's secret keys, once, and keeps them in its own storage. So they need no configuration, do not depend
 * on a secret that an operator may change, and are in no export of the D1 database.
 */
export class Keyring extends DurableObject {
  async secret(purpose: KeyPurpose): Promise<Uint8Array> {
    const stored = await this.ctx.storage.get<Uint8Array>(purpose);
    if (stored !== undefined) return stored;
    const made = await newKey(purpose);
    // The runtime lets no other call in between this read and the write, and no reply out before the write is durable.
    const rival = await this.ctx.storage.get<Uint8Array>(purpose);
    if (rival !== undefined) return rival;
    await this.ctx.storage.put(purpose, made);
    return made;
  }

  /** A restored region's running tasks hold identities that this key signed. */
  adoptIdentityKey(key: Uint8Array): Promise<void> {
    return this.ctx.storage.put("identity", key);
  }
}
