import { Refusal } from "../../model/refusal.ts";
import type { VariableAddress as Address, VariableItems } from "../../model/variable.ts";
import type { Env } from "../env.ts";
import { objectIn } from "../kit/objects.ts";
import type { Keyring } from "./keyring.ts";

/** What D1 holds of a variable's items, in base64. */
interface Sealed {
  readonly iv: string;
  readonly data: string;
}

const IV_BYTES = 12;

/** By region. Keys never change. It holds no promise, as one request may not wait on another's I/O. */
const ciphers = new Map<string, VariableCipher>();

function toBase64(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

function fromBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/** The address is authenticated too, so items copied into another variable's row do not open. */
function algorithmFor({ namespace, path }: Address, iv: Uint8Array): SubtleCryptoEncryptAlgorithm {
  return { name: "AES-GCM", iv, additionalData: new TextEncoder().encode(JSON.stringify([namespace, path])) };
}

/** Encrypts and decrypts the items of one region's variables. */
export class VariableCipher {
  readonly #key: CryptoKey;

  constructor(key: CryptoKey) {
    this.#key = key;
  }

  static async of(env: Env, regionName: string): Promise<VariableCipher> {
    const known = ciphers.get(regionName);
    if (known) return known;
    const keyring = objectIn(env, regionName, env.KEYRING, env.KEYRING.idFromName(regionName)) as unknown as Pick<
      Keyring,
      "secret"
    >;
    const secret = await keyring.secret("variables");
    const key = await crypto.subtle.importKey("raw", secret, "AES-GCM", false, ["encrypt", "decrypt"]);
    const cipher = new VariableCipher(key);
    ciphers.set(regionName, cipher);
    return cipher;
  }

  /** Gives JSON text. */
  async seal(address: Address, items: VariableItems): Promise<string> {
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const plain = new TextEncoder().encode(JSON.stringify(items));
    const data = await crypto.subtle.encrypt(algorithmFor(address, iv), this.#key, plain);
    return JSON.stringify({ iv: toBase64(iv), data: toBase64(new Uint8Array(data)) } satisfies Sealed);
  }

  async open(address: Address, sealedItems: string | null): Promise<VariableItems> {
    try {
      const { iv, data }: Sealed = JSON.parse(sealedItems ?? "");
      const plain = await crypto.subtle.decrypt(algorithmFor(address, fromBase64(iv)), this.#key, fromBase64(data));
      return JSON.parse(new TextDecoder().decode(plain));
    } catch {
      const cause = "it was altered in the database, or written under another deployment's key";
      throw new Refusal(503, `variable ${address.path} cannot be decrypted: ${cause}; write it again`);
    }
  }
}
