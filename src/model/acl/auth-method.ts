import type { Stamped } from "../stamped.ts";

export const AUTH_METHOD_TYPES = ["JWT", "OIDC"] as const;
export const TOKEN_LOCALITIES = ["local", "global"] as const;
export const BIND_TYPES = ["role", "policy", "management"] as const;

/** What stands for a client secret in every reply. A write that sends it back keeps the secret. */
export const REDACTED = "redacted";

/** Tokens that have not expired. With these, those who log in cannot fill the region, however often they do. */
export const MAX_LOGINS_PER_SUBJECT = 500;
export const MAX_LOGINS_PER_METHOD = 5000;

/** It keeps Nomad's names, as it is the user's document. Durations are in nanoseconds. */
export interface AuthMethodConfig {
  readonly JWTValidationPubKeys: readonly string[];
  readonly JWKSURL: string;
  readonly OIDCDiscoveryURL: string;
  readonly SigningAlgs: readonly string[];
  readonly BoundAudiences: readonly string[];
  readonly BoundIssuer: readonly string[];
  readonly ExpirationLeeway: number;
  readonly NotBeforeLeeway: number;
  readonly ClockSkewLeeway: number;
  /** From a claim's name, or a JSON pointer to it, to the name that binding rules know it by. */
  readonly ClaimMappings: Readonly<Record<string, string>>;
  readonly ListClaimMappings: Readonly<Record<string, string>>;
  readonly VerboseLogging: boolean;
  readonly OIDCClientID: string;
  readonly OIDCEnablePKCE: boolean;
  readonly OIDCDisableUserInfo: boolean;
  readonly OIDCScopes: readonly string[];
  readonly AllowedRedirectURIs: readonly string[];
}

/** Its client secret is stored beside it, as its details, and sealed. */
export interface AuthMethod extends Stamped {
  readonly name: string;
  readonly type: (typeof AUTH_METHOD_TYPES)[number];
  readonly locality: (typeof TOKEN_LOCALITIES)[number];
  readonly tokenNameFormat: string;
  readonly tokenTtlMs: number;
  readonly isDefault: boolean;
  readonly config: AuthMethodConfig;
  readonly hasClientSecret: boolean;
  readonly keyId?: string;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
}

/** Tells a method from an earlier one of its name. `store/transfers.ts` has the same in SQL. */
export function authMethodId({ name, createdAtMs }: AuthMethod): string {
  return `${name}/${createdAtMs}`;
}

export interface BindingRule extends Stamped {
  readonly id: string;
  readonly description: string;
  readonly method: string;
  /** Empty matches everyone. */
  readonly selector: string;
  readonly bindType: (typeof BIND_TYPES)[number];
  readonly bindName: string;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
}
