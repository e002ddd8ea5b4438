import { calculateJwkThumbprint, exportJWK, importJWK, type JWK } from "jose";
import type { Env } from "../env.ts";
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

/** The key pair with which a region signs its tasks' identities. */
export async function identityKeysOf(env: Env, regionName: string): Promise<IdentityKeys> {
  const cached = cache.get(regionName);
  if (cached && Date.now() < cached.untilMs) return cached.keys;
  const keyring = env.KEYRING.get(env.KEYRING.idFromName(regionName)) as unknown as Pick<Keyring, "secret">;
  const algorithm = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
  const signing = await crypto.subtle.importKey("pkcs8", await keyring.secret("identity"), algorithm, true, ["sign"]);
  const { kty, n, e } = await exportJWK(signing);
  const kid = await calculateJwkThumbprint({ kty, n, e });
  const published = { kty, n, e, kid, alg: IDENTITY_ALGORITHM, use: "sig" };
  const keys = { signing, published, verifying: (await importJWK(published)) as CryptoKey };
  cache.set(regionName, { keys, untilMs: Date.now() + CACHED_MS });
  return keys;
}
