import * as z from "zod";
import { AUTH_METHOD_TYPES, BIND_TYPES, REDACTED, TOKEN_LOCALITIES } from "../acl/auth-method.ts";
import { tokenSchema } from "./acl.ts";
import { flag, indexes, list, number, text, textList, textMap, timeText } from "./fields.ts";

const durationText = text.describe('Such as "1h0m0s".');
const times = { CreateTime: timeText, ModifyTime: timeText };

export const roleSchema = z
  .object({ ID: text, Name: text, Description: text, Policies: list(z.object({ Name: text })), ...indexes })
  .meta({ id: "Role" });

export const authMethodStubSchema = z.object({
  Name: text,
  Type: z.enum(AUTH_METHOD_TYPES),
  Default: flag,
  ...indexes,
});

export const authMethodSchema = authMethodStubSchema
  .extend({
    TokenLocality: z.enum(TOKEN_LOCALITIES),
    TokenNameFormat: text,
    MaxTokenTTL: durationText,
    Config: z.object({
      JWTValidationPubKeys: textList,
      JWKSURL: text,
      OIDCDiscoveryURL: text,
      SigningAlgs: textList,
      BoundAudiences: textList,
      BoundIssuer: textList,
      ExpirationLeeway: durationText,
      NotBeforeLeeway: durationText,
      ClockSkewLeeway: durationText,
      ClaimMappings: textMap,
      ListClaimMappings: textMap,
      VerboseLogging: flag,
      OIDCClientID: text,
      OIDCClientSecret: z.enum(["", REDACTED]),
      OIDCEnablePKCE: flag,
      OIDCDisableUserInfo: flag,
      OIDCScopes: textList,
      AllowedRedirectURIs: textList,
    }),
    ...times,
  })
  .meta({ id: "AuthMethod" });

export const bindingRuleSchema = z
  .object({
    ID: text,
    Description: text,
    AuthMethod: text,
    Selector: text,
    BindType: z.enum(BIND_TYPES),
    BindName: text,
    ...times,
    ...indexes,
  })
  .meta({ id: "BindingRule" });

export const authUrlSchema = z.object({ AuthURL: text });

export const oneTimeTokenSchema = z.object({
  OneTimeToken: z.object({ OneTimeSecretID: text, AccessorID: text, ExpiresAt: timeText, ...indexes }),
  Index: number,
});

export const exchangedTokenSchema = z.object({ Token: tokenSchema, Index: number });

export type RoleReply = z.infer<typeof roleSchema>;
export type AuthMethodStub = z.infer<typeof authMethodStubSchema>;
export type AuthMethodReply = z.infer<typeof authMethodSchema>;
export type BindingRuleReply = z.infer<typeof bindingRuleSchema>;
