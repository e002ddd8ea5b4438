import { calculateJwkThumbprint, exportJWK, importJWK, type JWK } from "jose";
import { FIRST_KID, type KeyList, type SigningKey, signingKeysOf } from "../../model/keyring.ts";
import { type KeyUser, keyringOf, signingSecretOf } from "./key-store.ts";

/** The one algorithm that every relying party, cloud providers included, can verify. */
export const IDENTITY_ALGORITHM = "RS256";

/** A key pair with which a region signs its tasks' identities and its sidecars' certificates. */
export interface Signer {
  /** As it is published. */
  readonly kid: string;
  readonly signing: CryptoKey;
  readonly verifying: CryptoKey;
  readonly published: JWK;
}

const RSA = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
/** A restored snapshot may bring back a key that was lost. */
const CACHED_MS = 10_000;

/** By region and kid. It holds no promise, as one request may not wait on another's I/O. */
const cache = new Map<string, { signer: Signer; untilMs: number }>();

export async function signerFrom(pkcs8: Uint8Array, listedKid: string): Promise<Signer> {
  const signing = await crypto.subtle.importKey("pkcs8", pkcs8, RSA, true, ["sign"]);
  const { kty, n, e } = await exportJWK(signing);
  const kid = listedKid === FIRST_KID ? await calculateJwkThumbprint({ kty, n, e }) : listedKid;
  const published = { kty, n, e, kid, alg: IDENTITY_ALGORITHM, use: "sig" };
  const verifying = (await importJWK(published, IDENTITY_ALGORITHM, { extractable: true })) as CryptoKey;
  return { kid, signing, verifying, published };
}

export async function signerOf(user: KeyUser, { kid }: SigningKey): Promise<Signer> {
  const name = `${user.region.name}/${kid}`;
  const cached = cache.get(name);
  if (cached && Date.now() < cached.untilMs) return cached.signer;
  const signer = await signerFrom(await keyringOf(user).secret(signingSecretOf(kid)), kid);
  cache.set(name, { signer, untilMs: Date.now() + CACHED_MS });
  return signer;
}

/** All that are published: the active one, those before it, and those to come. */
export function signersOf(user: KeyUser, list: KeyList): Promise<Signer[]> {
  return Promise.all(signingKeysOf(list).map((key) => signerOf(user, key)));
}

export function forgetSigners(): void {
  cache.clear();
}
