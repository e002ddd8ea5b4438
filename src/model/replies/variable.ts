import * as z from "zod";
import { indexes, text, textMap, timeNs, times } from "./fields.ts";

const lockSchema = z.object({
  ID: text.describe("Empty, but in the reply to its holder's own write."),
  TTL: text,
  LockDelay: text,
});

export const variableStubSchema = z.object({
  Namespace: text,
  Path: text,
  Lock: lockSchema.optional(),
  ...indexes,
  ...times,
});

export const variableSchema = variableStubSchema.extend({ Items: textMap }).meta({ id: "Variable" });

export const variableWrittenSchema = variableStubSchema.extend({
  Items: textMap.optional().describe("Those that were sent. To acquire a lock also gives any that the token may read."),
});

export const variableConflictSchema = variableStubSchema
  .extend({
    CreateTime: timeNs.optional(),
    ModifyTime: timeNs.optional(),
    Items: textMap.nullable().optional().describe("Null if the token may not read them."),
  })
  .meta({ id: "VariableConflict", description: "The variable as it is now. Its indexes are 0 if there is none." });

export type VariableStub = z.infer<typeof variableStubSchema>;
export type VariableReply = z.infer<typeof variableSchema>;
export type VariableWritten = z.infer<typeof variableWrittenSchema>;
export type VariableConflict = z.infer<typeof variableConflictSchema>;
