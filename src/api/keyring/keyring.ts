import { DurableObject } from "cloudflare:workers";
import type { Env } from "../env.ts";
import { readerOf } from "../kit/reader.ts";
import { RegionClient } from "../kit/region-client.ts";
import type { KeyringPort, SecretName } from "./key-store.ts";
import { beginPass, type Pass, takeStep } from "./resealing.ts";

const KEY_BYTES = 32;
const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256", modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1) };
const PASS = "pass";
/** Other writes get their turns in between. */
const BETWEEN_STEPS_MS = 50;
const RETRY_MS = 5000;

/** An AES key for variables, and for identities an RSA key in PKCS #8. */
async function newKey(name: SecretName): Promise<Uint8Array> {
  if (name.startsWith("variables")) return crypto.getRandomValues(new Uint8Array(KEY_BYTES));
  const { privateKey } = (await crypto.subtle.generateKey(RSA, true, ["sign", "verify"])) as CryptoKeyPair;
  return new Uint8Array((await crypto.subtle.exportKey("pkcs8", privateKey)) as ArrayBuffer);
}

/**
 * Makes each of a region's secret keys at its first use, and keeps it in its own storage. So they need no configuration,
 * do not depend on a secret that an operator may change, and are in no export of the D1 database.
 */
export class Keyring extends DurableObject<Env> implements KeyringPort {
  find(name: SecretName): Promise<Uint8Array | undefined> {
    return this.ctx.storage.get<Uint8Array>(name);
  }

  async secret(name: SecretName): Promise<Uint8Array> {
    const stored = await this.find(name);
    if (stored !== undefined) return stored;
    const made = await newKey(name);
    // The runtime lets no other call in between this read and the write, and no reply out before the write is durable.
    const rival = await this.find(name);
    if (rival !== undefined) return rival;
    await this.ctx.storage.put(name, made);
    return made;
  }

  adopt(name: SecretName, key: Uint8Array): Promise<void> {
    return this.ctx.storage.put(name, key);
  }

  async forget(names: SecretName[]): Promise<void> {
    for (const name of names) await this.ctx.storage.delete(name);
  }

  resealIn(delayMs: number): Promise<void> {
    return this.ctx.storage.setAlarm(Date.now() + delayMs);
  }

  /** The runtime gives an alarm only a few tries, so each failure sets another. */
  override async alarm(): Promise<void> {
    try {
      if (await this.#reseal()) await this.resealIn(BETWEEN_STEPS_MS);
    } catch (error) {
      console.error("cannot seal values again, and will try later:", error instanceof Error ? error.stack : error);
      await this.resealIn(RETRY_MS);
    }
  }

  /** False if there was nothing to do. */
  async #reseal(): Promise<boolean> {
    const { env } = this;
    // An object is not told its name when an alarm wakes it.
    const name = env.REGIONS.find((each) => env.KEYRING.idFromName(each.name).equals(this.ctx.id))?.name;
    if (name === undefined) return false;
    const user = { env, region: new RegionClient(env, name), store: readerOf(env, name) };
    const pass = (await this.ctx.storage.get<Pass | null>(PASS)) ?? (await beginPass(user));
    if (pass === null) return false;
    await this.ctx.storage.put(PASS, await takeStep(user, pass));
    return true;
  }
}
