import * as z from "zod";
import { flag, list, map, number, text, textList } from "./fields.ts";

const outcome = { Truncations: map(flag), Index: number };

export const prefixSearchSchema = z.object({ Matches: map(textList.nullable()), ...outcome });

const fuzzyMatchSchema = z.object({ ID: text, Scope: textList.optional().describe("The ids that lead to it.") });

export const fuzzySearchSchema = z.object({ Matches: map(list(fuzzyMatchSchema)), ...outcome });

export type FuzzyMatch = z.infer<typeof fuzzyMatchSchema>;
