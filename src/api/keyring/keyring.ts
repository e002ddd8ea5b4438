import { DurableObject } from "cloudflare:workers";

export type KeyPurpose = "variables";

const KEY_BYTES = 32;

/**
 * Makes a region's secret keys, once, and keeps them in its own storage. So they need no configuration, do not depend
 * on a secret that an operator may change, and are in no export of the D1 database.
 */
export class Keyring extends DurableObject {
  async secret(purpose: KeyPurpose): Promise<Uint8Array> {
    // The runtime lets no other call in between this read and the write, and no reply out before the write is durable.
    const stored = await this.ctx.storage.get<Uint8Array>(purpose);
    if (stored !== undefined) return stored;
    const made = crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    await this.ctx.storage.put(purpose, made);
    return made;
  }
}
