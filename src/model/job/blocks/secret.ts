import type * as z from "zod";
import { block, requiredText, textMap } from "./fields.ts";

export const secretSchema = block({
  Name: requiredText,
  Provider: requiredText,
  Path: requiredText,
  Config: textMap,
  Env: textMap,
});

export type Secret = z.output<typeof secretSchema>;
