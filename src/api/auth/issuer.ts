// Outside services find the keys of a token's `iss` below that URL, which can have no query.
import { issuerUrlOf } from "../../model/issuer-url.ts";
import { Refusal } from "../../model/refusal.ts";
import type { DiscoveryDocument } from "../../model/replies/keyring.ts";
import { regionSetting } from "../../store/databases.ts";
import type { Env } from "../env.ts";
import { IDENTITY_ALGORITHM } from "../keyring/identity-keys.ts";

export const JWKS_PATH = "/.well-known/jwks.json";

const CLAIMS = ["nomad_namespace", "nomad_job_id", "nomad_allocation_id", "nomad_task"];

export interface Asking {
  readonly env: Env;
  readonly request: Request;
}

function baseOf({ env, request }: Asking): string {
  try {
    return issuerUrlOf(env.OIDC_ISSUER) ?? new URL(request.url).origin;
  } catch (error) {
    // It is the operator's to mend, and an agent goes on trying after a 503.
    throw new Refusal(503, (error as Error).message);
  }
}

function isDefault({ env }: Asking, regionName: string): boolean {
  return regionSetting(env, regionName) === regionSetting(env);
}

export function issuerOf(asking: Asking, regionName: string): string {
  const path = isDefault(asking, regionName) ? "" : `/drover/v1/regions/${encodeURIComponent(regionName)}`;
  return baseOf(asking) + path;
}

export function discoveryDocumentOf(asking: Asking, regionName: string): DiscoveryDocument {
  const query = isDefault(asking, regionName) ? "" : `?${new URLSearchParams({ region: regionName })}`;
  return {
    issuer: issuerOf(asking, regionName),
    jwks_uri: baseOf(asking) + JWKS_PATH + query,
    id_token_signing_alg_values_supported: [IDENTITY_ALGORITHM],
    response_types_supported: ["id_token"],
    subject_types_supported: ["public"],
    claims_supported: ["iss", "sub", "aud", "exp", "iat", "nbf", "jti", ...CLAIMS],
  };
}
