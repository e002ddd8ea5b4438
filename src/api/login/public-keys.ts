import { errors, importSPKI, importX509, type JWSHeaderParameters } from "jose";
import type { AuthMethodConfig } from "../../model/acl/auth-method.ts";
import { discover, type KeySet, keySetAt, providerFault, safeUrl } from "./provider.ts";

/** None takes a shared secret, so a public key can never be used as one. */
export const SIGNING_ALGORITHMS = [
  ...(["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"] as const),
  ...(["ES256", "ES384", "ES512", "EdDSA"] as const),
] as const;

const LEAST_RSA_BITS = 2048;

export function algorithmsOf({ SigningAlgs }: Pick<AuthMethodConfig, "SigningAlgs">): string[] {
  return [...(SigningAlgs.length > 0 ? SigningAlgs : SIGNING_ALGORITHMS)];
}

function isStrong({ algorithm }: CryptoKey): boolean {
  return !("modulusLength" in algorithm) || algorithm.modulusLength >= LEAST_RSA_BITS;
}

/** Null unless the text is a public key, or a certificate with one, that suits the algorithm. */
export async function keyOfPem(text: string, algorithm: string): Promise<CryptoKey | null> {
  const pem = text.trim();
  const key = await (pem.startsWith("-----BEGIN CERTIFICATE") ? importX509 : importSPKI)(pem, algorithm).catch(
    () => null,
  );
  return key && isStrong(key) ? key : null;
}

async function matchingKeys(keySet: KeySet, header: JWSHeaderParameters): Promise<CryptoKey[]> {
  try {
    return [await keySet(header)];
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey) return [];
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw providerFault("did not give its keys", error);
    const keys: CryptoKey[] = [];
    for await (const key of error) keys.push(key);
    return keys;
  }
}

/** Those of an auth method's keys that could have made a signature. Nothing that the header points to is fetched. */
export async function keysFor(config: AuthMethodConfig, { alg = "", kid }: JWSHeaderParameters): Promise<CryptoKey[]> {
  if (config.JWTValidationPubKeys.length > 0) {
    const keys = await Promise.all(config.JWTValidationPubKeys.map((pem) => keyOfPem(pem, alg)));
    return keys.filter((key) => key !== null);
  }
  const url = safeUrl(config.JWKSURL || (await discover(config.OIDCDiscoveryURL)).jwks_uri, "jwks_uri");
  return (await matchingKeys(keySetAt(url), { alg, kid })).filter(isStrong);
}
