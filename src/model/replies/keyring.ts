import * as z from "zod";
import { indexes, number, text, textList, timeNs } from "./fields.ts";

export const rootKeySchema = z
  .object({
    KeyID: text,
    Algorithm: text,
    State: z.enum(["active", "prepublished", "rekeying", "inactive"]),
    CreateTime: timeNs.describe("Nanoseconds since 1970, or 0 if the key is older than the list of keys."),
    PublishTime: timeNs.describe("When a prepublished key becomes active, or 0."),
    ...indexes,
  })
  .meta({ id: "RootKey" });

export const keyRotatedSchema = z.object({ Key: rootKeySchema, Index: number });

export const discoveryDocumentSchema = z.object({
  issuer: text,
  jwks_uri: text,
  id_token_signing_alg_values_supported: textList,
  response_types_supported: textList,
  subject_types_supported: textList,
  claims_supported: textList,
});

/** A signing key in a snapshot. */
export const savedKeySchema = z.object({
  ID: z.string().regex(/^[\w-]{1,64}$/),
  Kid: z.string().regex(/^[\w-]{1,64}$/),
  CreatedAtMs: z.int().min(0),
  ActiveFromMs: z.int().min(0),
  PrivateKey: z.string().max(8192),
});

export type RootKeyReply = z.infer<typeof rootKeySchema>;
export type DiscoveryDocument = z.infer<typeof discoveryDocumentSchema>;
export type SavedKey = z.infer<typeof savedKeySchema>;
