import { decodeProtectedHeader, errors, type JWSHeaderParameters, type JWTPayload, jwtVerify } from "jose";
import type { AuthMethodConfig } from "../../model/acl/auth-method.ts";
import { SECOND_NS } from "../../model/job/duration.ts";
import type { Refusal } from "../../model/refusal.ts";
import { demand, denial } from "../auth/access.ts";
import { discover } from "./provider.ts";
import { algorithmsOf, keysFor } from "./public-keys.ts";

/** A JWT is shown the moment that it is made, so a provider's clock that is a little ahead must not matter. */
const DEFAULT_EARLY_S = 30;

const MALFORMED = "the login token is not a signed JWT";
const FAULTS: Readonly<Record<string, string>> = {
  exp: "the JWT has expired",
  nbf: "the JWT is not valid yet",
  iss: "the JWT's issuer is not one that the auth method trusts",
  aud: "the JWT's audience is not among the auth method's BoundAudiences",
};

export function leewaysOf(config: AuthMethodConfig): { earlyS: number; lateS: number } {
  return {
    earlyS: (config.NotBeforeLeeway + config.ClockSkewLeeway) / SECOND_NS || DEFAULT_EARLY_S,
    lateS: (config.ExpirationLeeway + config.ClockSkewLeeway) / SECOND_NS,
  };
}

function headerOf(jwt: string): JWSHeaderParameters {
  try {
    return decodeProtectedHeader(jwt);
  } catch {
    throw denial(MALFORMED);
  }
}

function claimFault(claim: string): Refusal {
  return denial(FAULTS[claim] ?? `the JWT has no valid ${claim}`);
}

function refusalFor(error: unknown): unknown {
  if (error instanceof errors.JWTExpired) return claimFault("exp");
  if (!(error instanceof errors.JWTClaimValidationFailed)) {
    return error instanceof errors.JOSEError ? denial(MALFORMED) : error;
  }
  return error.reason === "check_failed" ? claimFault(error.claim) : denial(`the JWT has no valid ${error.claim}`);
}

async function trustedIssuers({ BoundIssuer, OIDCDiscoveryURL }: AuthMethodConfig): Promise<string[] | undefined> {
  if (BoundIssuer.length > 0) return [...BoundIssuer];
  return OIDCDiscoveryURL ? [(await discover(OIDCDiscoveryURL)).issuer] : undefined;
}

/** The library has one tolerance for both ends, and takes any audience if none is expected. */
function checkStrictly(
  { exp = 0, nbf = 0, iat = 0, aud }: JWTPayload,
  config: AuthMethodConfig,
  audience: string[],
): void {
  const { earlyS, lateS } = leewaysOf(config);
  const nowS = Date.now() / 1000;
  if (exp + lateS <= nowS) throw claimFault("exp");
  if (Math.max(nbf, iat) - earlyS > nowS) throw claimFault("nbf");
  if (audience.length === 0 && aud !== undefined) throw claimFault("aud");
}

/** Gives the claims of a JWT that the auth method trusts, and refuses any other. */
export async function verifyJwt(jwt: string, config: AuthMethodConfig): Promise<JWTPayload> {
  const header = headerOf(jwt);
  const algorithms = algorithmsOf(config);
  demand(algorithms.includes(header.alg ?? ""), "the JWT is not signed with an algorithm that the auth method takes");
  const audience =
    config.BoundAudiences.length > 0 ? [...config.BoundAudiences] : [config.OIDCClientID].filter(Boolean);
  const options = {
    algorithms,
    issuer: await trustedIssuers(config),
    audience: audience.length > 0 ? audience : undefined,
    requiredClaims: ["exp"],
    clockTolerance: Math.max(...Object.values(leewaysOf(config))),
  };
  for (const key of await keysFor(config, header)) {
    try {
      const { payload } = await jwtVerify(jwt, key, options);
      checkStrictly(payload, config, audience);
      return payload;
    } catch (error) {
      if (!(error instanceof errors.JWSSignatureVerificationFailed)) throw refusalFor(error);
    }
  }
  throw denial("the JWT is not signed with one of the auth method's keys");
}
