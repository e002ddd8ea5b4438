import { type BlockSchema, duration, flag, integer, text } from "../schema.ts";

export const MIGRATE: BlockSchema = {
  fields: { max_parallel: integer(), health_check: text(), min_healthy_time: duration(), healthy_deadline: duration() },
};

export const UPDATE: BlockSchema = {
  fields: {
    ...MIGRATE.fields,
    stagger: duration(),
    progress_deadline: duration(),
    canary: integer(),
    auto_revert: flag(),
    auto_promote: flag(),
  },
};

export const RESTART: BlockSchema = {
  fields: { attempts: integer(), interval: duration(), delay: duration(), mode: text(), render_templates: flag() },
};

export const RESCHEDULE: BlockSchema = {
  fields: {
    attempts: integer(),
    interval: duration(),
    delay: duration(),
    delay_function: text(),
    max_delay: duration(),
    unlimited: flag(),
  },
};

export const DISCONNECT: BlockSchema = {
  fields: { lost_after: duration(), stop_on_client_after: duration(), replace: flag(), reconcile: text() },
};
