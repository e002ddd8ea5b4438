// The `Config` of an auth method. Each setting is honoured, or refused by its name.
import type * as z from "zod";
import type { AuthMethod, AuthMethodConfig } from "../../model/acl/auth-method.ts";
import { block, flag, isEmpty, listOf, mapOf, oneOf, requiredText, text } from "../../model/job/blocks/fields.ts";
import { toNs } from "../../model/job/duration.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { ttlField } from "../auth/fields.ts";
import { isSafeUrl } from "./provider.ts";
import { algorithmsOf, keyOfPem, SIGNING_ALGORITHMS } from "./public-keys.ts";

const MAX_CONFIG_BYTES = 32_768;
const MAX_LEEWAY_MS = 24 * 3_600_000;
const NO_OWN_AUTHORITY =
  "a Worker cannot choose whom it trusts; give drover server NODE_EXTRA_CA_CERTS, or use JWTValidationPubKeys";

const KEY_SOURCES = ["JWTValidationPubKeys", "JWKSURL", "OIDCDiscoveryURL"] as const;
const NEEDED_FOR_OIDC = ["OIDCDiscoveryURL", "OIDCClientID", "AllowedRedirectURIs"] as const;
const ONLY_FOR = {
  JWT: ["JWTValidationPubKeys", "JWKSURL"],
  OIDC: [
    "OIDCClientID",
    "OIDCClientSecret",
    "OIDCEnablePKCE",
    "OIDCDisableUserInfo",
    "OIDCScopes",
    "AllowedRedirectURIs",
  ],
} as const;

const providerUrl = requiredText.refine(isSafeUrl, "must be an https URL, or an http one on the loopback");
const names = listOf(requiredText.min(1, "must not be empty"));
const leeway = ttlField
  .refine((ms) => (ms ?? 0) <= MAX_LEEWAY_MS, "must be at most 24h")
  .transform((ms) => toNs(ms ?? 0));
const mappings = mapOf(requiredText.regex(/^[\w-]{1,128}$/, "must be 1 to 128 letters, digits, _ or -")).refine(
  (map) => new Set(Object.values(map)).size === Object.keys(map).length,
  "maps two claims to one name",
);
const redirectUri = requiredText.refine(
  (uri) => URL.canParse(uri) && !/[*#]/.test(uri),
  "must be a whole URL without * or #, as it is compared letter by letter",
);

export const configField = block(
  {
    JWTValidationPubKeys: names,
    JWKSURL: providerUrl.default(""),
    OIDCDiscoveryURL: providerUrl
      .refine((url) => !url.includes("/.well-known/"), "must be the issuer, without /.well-known/openid-configuration")
      .default(""),
    SigningAlgs: listOf(oneOf(...SIGNING_ALGORITHMS)),
    BoundAudiences: names,
    BoundIssuer: names,
    ExpirationLeeway: leeway,
    NotBeforeLeeway: leeway,
    ClockSkewLeeway: leeway,
    ClaimMappings: mappings,
    ListClaimMappings: mappings,
    VerboseLogging: flag,
    OIDCClientID: text,
    OIDCClientSecret: text,
    OIDCEnablePKCE: flag,
    OIDCDisableUserInfo: flag,
    OIDCScopes: names,
    AllowedRedirectURIs: listOf(redirectUri),
  },
  {
    refused: {
      JWKSCACert: NO_OWN_AUTHORITY,
      DiscoveryCaPem: NO_OWN_AUTHORITY,
      OIDCClientAssertion: "is not supported; use OIDCClientSecret, or a public client with neither",
    },
  },
).refine((config) => jsonBytes(config) <= MAX_CONFIG_BYTES, `must be at most ${MAX_CONFIG_BYTES} bytes`);

export type WrittenConfig = AuthMethodConfig & Pick<z.infer<typeof configField>, "OIDCClientSecret">;

async function keyFaults(config: WrittenConfig): Promise<string[]> {
  const faults: string[] = [];
  for (const [position, pem] of config.JWTValidationPubKeys.entries()) {
    const keys = await Promise.all(algorithmsOf(config).map((algorithm) => keyOfPem(pem, algorithm)));
    if (keys.some((key) => key !== null)) continue;
    const wanted = 'a "PUBLIC KEY" or "CERTIFICATE" in PEM that suits SigningAlgs, and for RSA has 2048 bits or more';
    faults.push(`Config.JWTValidationPubKeys[${position}]: must be ${wanted}`);
  }
  return faults;
}

/** What the fields cannot tell one by one. */
export async function configFaults(type: AuthMethod["type"], config: WrittenConfig): Promise<string[]> {
  const isSet = (key: keyof WrittenConfig): boolean => !isEmpty(config[key]);
  const otherType = type === "JWT" ? "OIDC" : "JWT";
  const misplaced = [...ONLY_FOR[otherType]].filter(isSet);
  const faults = misplaced.map((key) => `Config.${key}: is only for a method of type ${otherType}`);
  if (type === "OIDC") {
    faults.push(...NEEDED_FOR_OIDC.filter((key) => !isSet(key)).map((key) => `Config.${key}: is required`));
  } else if (KEY_SOURCES.filter(isSet).length !== 1) {
    faults.push(`Config: needs exactly one of ${KEY_SOURCES.join(", ")}`);
  }
  return [...faults, ...(await keyFaults(config))];
}
