import { z } from "zod";
import { indexes, text, textMap, timeNs, times } from "./fields.ts";

export const variableStubSchema = z.object({ Namespace: text, Path: text, ...indexes, ...times });

export const variableSchema = variableStubSchema.extend({ Items: textMap }).meta({ id: "Variable" });

export const variableConflictSchema = variableStubSchema
  .extend({
    CreateTime: timeNs.optional(),
    ModifyTime: timeNs.optional(),
    Items: textMap.nullable().optional().describe("Null if the token may not read them."),
  })
  .meta({ id: "VariableConflict", description: "The variable as it is now. Its indexes are 0 if there is none." });

export type VariableStub = z.infer<typeof variableStubSchema>;
export type VariableReply = z.infer<typeof variableSchema>;
export type VariableConflict = z.infer<typeof variableConflictSchema>;
