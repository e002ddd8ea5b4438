import * as z from "zod";
import { NAMESPACE_CAPABILITIES, VARIABLE_CAPABILITIES } from "../acl/policy-rules.ts";
import { flag, indexes, list, map, text, textList, timeText } from "./fields.ts";

export const tokenSchema = z
  .object({
    AccessorID: text,
    SecretID: text.describe("Empty but for a token that was just made, and for the request's own."),
    Name: text,
    Type: z.enum(["client", "management"]),
    Policies: textList.nullable(),
    Roles: list(z.object({ ID: text, Name: text })).nullable(),
    Global: flag,
    CreateTime: timeText,
    ExpirationTime: timeText.nullable(),
    ExpirationTTL: text,
    ...indexes,
  })
  .meta({ id: "Token" });

export const tokenStubSchema = tokenSchema.omit({ SecretID: true });

export const policyStubSchema = z
  .object({
    Name: text,
    Description: text,
    JobACL: z.object({ Namespace: text, JobID: text, Group: text, Task: text }).nullable(),
    ...indexes,
  })
  .meta({ id: "PolicyStub" });

export const policySchema = policyStubSchema.extend({ Rules: text });

export const rightsSchema = z.object({
  Unlimited: flag.describe("It is a management token, or access control is off. `Namespaces` is then empty."),
  WritesNodes: flag,
  Namespaces: map(list(z.enum(NAMESPACE_CAPABILITIES))),
  Variable: list(z.enum(VARIABLE_CAPABILITIES)).describe("On the path `variable` or, without one, on some path."),
});

export const joinTokenSchema = z.object({
  ID: text,
  Pool: text.describe("Empty for any pool."),
  CreateTime: timeText,
  ExpirationTime: timeText,
});

export const newJoinTokenSchema = joinTokenSchema.extend({ Secret: text });

/** A JSON Web Key of RSA. */
const publicKeySchema = z.object({ kty: text, n: text, e: text, kid: text, alg: text, use: text }).partial();

export const publicKeysSchema = z.object({ keys: list(publicKeySchema) });

export type TokenReply = z.infer<typeof tokenSchema>;
export type TokenStub = z.infer<typeof tokenStubSchema>;
export type PolicyStub = z.infer<typeof policyStubSchema>;
export type RightsReply = z.infer<typeof rightsSchema>;
export type JoinTokenReply = z.infer<typeof joinTokenSchema>;
