import type * as z from "zod";
import { block, integer, listOf, requiredText, text } from "./fields.ts";

export const constraintSchema = block({ LTarget: text, RTarget: text, Operand: requiredText });

export const affinitySchema = block({
  LTarget: text,
  RTarget: text,
  Operand: requiredText,
  Weight: integer(-100, 100)
    .refine((weight) => weight !== 0, "must not be zero")
    .default(50),
});

const spreadTargetSchema = block({ Value: text, Percent: integer(0, 100).default(0) });

export const spreadSchema = block({
  Attribute: requiredText,
  Weight: integer(1, 100).default(50),
  SpreadTarget: listOf(spreadTargetSchema),
});

export type Constraint = z.output<typeof constraintSchema>;
export type Affinity = z.output<typeof affinitySchema>;
export type SpreadTarget = z.output<typeof spreadTargetSchema>;
export type Spread = z.output<typeof spreadSchema>;
