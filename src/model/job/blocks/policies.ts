import type * as z from "zod";
import { block, boolean, duration, integer, oneOf, orNull } from "./fields.ts";

// These four are inherited field by field, so their defaults are filled in only after the levels are merged.

export const updateSchema = block({
  Stagger: duration.exactOptional(),
  MaxParallel: integer(0).exactOptional(),
  HealthCheck: oneOf("checks", "task_states", "manual").exactOptional(),
  MinHealthyTime: duration.exactOptional(),
  HealthyDeadline: duration.exactOptional(),
  ProgressDeadline: duration.exactOptional(),
  Canary: integer(0).exactOptional(),
  AutoRevert: boolean.exactOptional(),
  AutoPromote: boolean.exactOptional(),
});

export const migrateSchema = block({
  MaxParallel: integer(0).exactOptional(),
  HealthCheck: oneOf("checks", "task_states").exactOptional(),
  MinHealthyTime: duration.exactOptional(),
  HealthyDeadline: duration.exactOptional(),
});

export const rescheduleSchema = block({
  Attempts: integer(0).exactOptional(),
  Interval: duration.exactOptional(),
  Delay: duration.exactOptional(),
  DelayFunction: oneOf("constant", "exponential", "fibonacci").exactOptional(),
  MaxDelay: duration.exactOptional(),
  Unlimited: boolean.exactOptional(),
});

export const restartSchema = block({
  Attempts: integer(0).exactOptional(),
  Interval: duration.exactOptional(),
  Delay: duration.exactOptional(),
  Mode: oneOf("fail", "delay").exactOptional(),
  RenderTemplates: boolean.exactOptional(),
});

export const disconnectSchema = block({
  LostAfter: duration.default(0),
  Replace: boolean.default(true),
  Reconcile: oneOf("best_score", "keep_original", "keep_replacement", "longest_running").default("best_score"),
  StopOnClientAfter: orNull(duration),
});

export type UpdateStrategy = Required<z.output<typeof updateSchema>>;
export type MigrateStrategy = Required<z.output<typeof migrateSchema>>;
export type ReschedulePolicy = Required<z.output<typeof rescheduleSchema>>;
export type RestartPolicy = Required<z.output<typeof restartSchema>>;
export type DisconnectStrategy = z.output<typeof disconnectSchema>;
