import * as z from "zod";
import { indexes, text } from "./fields.ts";

export const intentionSchema = z
  .object({
    Namespace: text.describe("The destination's."),
    Destination: text,
    SourceNamespace: text,
    Source: text,
    Action: z.enum(["allow", "deny"]),
    ...indexes,
  })
  .describe('A "*" stands for any name.')
  .meta({ id: "Intention" });

export type IntentionReply = z.infer<typeof intentionSchema>;
