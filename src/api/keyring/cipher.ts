import { fromBase64, toBase64 } from "../../model/base64.ts";

/** What D1 holds of a value. `keyIdOfSealed` reads the key's id, which the first release left out. */
interface Sealed {
  readonly key: string;
  readonly iv: string;
  readonly data: string;
}

/** Where a value is kept. It is authenticated too, so a value that is copied into another row does not open. */
export interface Place {
  readonly kind: string;
  readonly key: string;
}

const IV_BYTES = 12;

function algorithmFor({ kind, key }: Place, iv: Uint8Array): SubtleCryptoEncryptAlgorithm {
  const slash = key.indexOf("/");
  const place = kind === "variable" ? [key.slice(0, slash), key.slice(slash + 1)] : { kind, key };
  return { name: "AES-GCM", iv, additionalData: new TextEncoder().encode(JSON.stringify(place)) };
}

/** Encrypts and decrypts JSON values with one key. */
export class Cipher {
  readonly #id: string;
  readonly #key: CryptoKey;

  constructor(id: string, key: CryptoKey) {
    this.#id = id;
    this.#key = key;
  }

  /** Gives JSON text. */
  async seal(place: Place, value: unknown): Promise<string> {
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const plain = new TextEncoder().encode(JSON.stringify(value));
    const data = await crypto.subtle.encrypt(algorithmFor(place, iv), this.#key, plain);
    return JSON.stringify({ key: this.#id, iv: toBase64(iv), data: toBase64(new Uint8Array(data)) } satisfies Sealed);
  }

  /** Undefined unless this key sealed it for this place. */
  async open<Value>(place: Place, sealed: string): Promise<Value | undefined> {
    try {
      const { iv, data }: Sealed = JSON.parse(sealed);
      const plain = await crypto.subtle.decrypt(algorithmFor(place, fromBase64(iv)), this.#key, fromBase64(data));
      return JSON.parse(new TextDecoder().decode(plain));
    } catch {
      return undefined;
    }
  }
}
