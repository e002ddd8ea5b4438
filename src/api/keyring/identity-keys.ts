import { base64url, calculateJwkThumbprint, exportJWK, importJWK, type JWK } from "jose";
import { Refusal } from "../../model/refusal.ts";
import type { Env } from "../env.ts";
import { objectIn } from "../kit/objects.ts";
import type { Keyring } from "./keyring.ts";

/** The one algorithm that every relying party, cloud providers included, can verify. */
export const IDENTITY_ALGORITHM = "RS256";

export interface IdentityKeys {
  readonly signing: CryptoKey;
  readonly verifying: CryptoKey;
  readonly published: JWK;
}

/** A restored snapshot may bring another key. */
const CACHED_MS = 10_000;

/** By region. It holds no promise, as one request may not wait on another's I/O. */
const cache = new Map<string, { keys: IdentityKeys; untilMs: number }>();

function keyringOf(env: Env, regionName: string): Pick<Keyring, "secret" | "adoptIdentityKey"> {
  return objectIn(env, regionName, env.KEYRING, env.KEYRING.idFromName(regionName)) as unknown as Keyring;
}

function signingKeyOf(pkcs8: Uint8Array): Promise<CryptoKey> {
  return crypto.subtle.importKey("pkcs8", pkcs8, { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }, true, ["sign"]);
}

/** The private key as text, for a snapshot. */
export async function exportIdentityKey(env: Env, regionName: string): Promise<string> {
  return base64url.encode(await keyringOf(env, regionName).secret("identity"));
}

/** Refuses text that is not such a key. */
export async function parseIdentityKey(text: string): Promise<Uint8Array> {
  try {
    const key = base64url.decode(text);
    await signingKeyOf(key);
    return key;
  } catch {
    throw new Refusal(400, "invalid request: IdentityKey: is not an RSA private key");
  }
}

export async function adoptIdentityKey(env: Env, regionName: string, key: Uint8Array): Promise<void> {
  await keyringOf(env, regionName).adoptIdentityKey(key);
  cache.delete(regionName);
}

/** The key pair with which a region signs its tasks' identities and its sidecars' certificates. */
export async function identityKeysOf(env: Env, regionName: string): Promise<IdentityKeys> {
  const cached = cache.get(regionName);
  if (cached && Date.now() < cached.untilMs) return cached.keys;
  const signing = await signingKeyOf(await keyringOf(env, regionName).secret("identity"));
  const { kty, n, e } = await exportJWK(signing);
  const kid = await calculateJwkThumbprint({ kty, n, e });
  const published = { kty, n, e, kid, alg: IDENTITY_ALGORITHM, use: "sig" };
  const keys = {
    signing,
    published,
    verifying: (await importJWK(published, IDENTITY_ALGORITHM, { extractable: true })) as CryptoKey,
  };
  cache.set(regionName, { keys, untilMs: Date.now() + CACHED_MS });
  return keys;
}
