// A group's `scaling.policy`, in nomad-autoscaler's syntax, as far as Drover's own autoscaler evaluates it.

import * as z from "zod";
import { mapOf } from "./blocks/fields.ts";
import { parseDuration, toMs } from "./duration.ts";
import type { Job, TaskGroup } from "./job.ts";

export const SHORTEST_INTERVAL_MS = 1000;
const MAX_CHECKS = 16;
const MAX_NAME_LENGTH = 128;

export type Operation = "avg" | "min" | "max" | "sum";
export type Metric = "cpu" | "cpu-allocated" | "memory" | "memory-allocated";

export interface LoadCheck {
  readonly name: string;
  readonly operation: Operation;
  readonly metric: Metric;
  readonly target: number;
  readonly threshold: number;
  readonly maxStepUp: number;
  readonly maxStepDown: number;
  /** How long the load must stay off its target before any step. */
  readonly windowMs: number;
}

export interface LoadPolicy {
  /** As it is written, which may be less than the shortest. */
  readonly intervalMs: number;
  readonly cooldownMs: number;
  readonly cooldownAfterRiseMs: number;
  readonly checks: readonly LoadCheck[];
}

export type PolicyReading =
  | { readonly policy: LoadPolicy; readonly whyNot?: undefined }
  | { readonly policy?: undefined; readonly whyNot: string };

const DURATION = 'must be a duration such as "30s"';
const durationMs = z
  .string(DURATION)
  .transform((written) => toMs(parseDuration(written) ?? -1e6))
  .refine((ms) => ms >= 0, DURATION);

/** nomad-autoscaler takes a strategy's numbers as text too. */
function amount(isValid: (value: number) => boolean, message: string): z.ZodType<number> {
  const fromText = (value: unknown): unknown => (typeof value === "string" && value.trim() ? Number(value) : value);
  return z.preprocess(fromText, z.number(message).refine(isValid, message));
}

/** In JSON, a block is a list of all that have its name. */
function single<Body>(body: z.ZodType<Body>, message: string): z.ZodType<Body> {
  return z.tuple([body], message).transform(([only]) => only as Body);
}

function settings<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const unknown = z.unknown().refine(() => false, "is not a setting that Drover has");
  return z.object(shape, "must be a block").catchall(unknown) as z.ZodType<z.output<z.ZodObject<Shape>>>;
}

const stepLimit = amount((value) => Number.isInteger(value) && value >= 0, "must be a whole number").optional();

const targetValueSchema = settings({
  target: amount((value) => value > 0, "must be a number above 0"),
  threshold: amount((value) => value >= 0, "must be a number that is not negative").default(0.01),
  max_scale_up: stepLimit,
  max_scale_down: stepLimit,
});

const QUERY = /^(?:taskgroup_)?(avg|min|max|sum)_((?:cpu|memory)(?:-allocated)?)(\/.*)?$/;
const ONLY_QUERIES = "must be avg_, min_, max_ or sum_, and then cpu, cpu-allocated, memory or memory-allocated";
const ONLY_STRATEGY = 'must be one "target-value" block';

const checkSchema = settings({
  source: z.literal("nomad-apm", 'must be "nomad-apm"').optional(),
  query: z.string(ONLY_QUERIES).regex(QUERY, ONLY_QUERIES),
  query_window: z.union([z.literal("instant").transform(() => 0), durationMs], DURATION).default(0),
  strategy: single(settings({ "target-value": single(targetValueSchema, "is the only strategy") }), ONLY_STRATEGY),
});

const NEEDS_CHECKS = "must be one or more blocks with a name";

const policySchema = settings({
  evaluation_interval: durationMs.default(10_000),
  cooldown: durationMs.default(300_000),
  cooldown_on_scale_up: durationMs.optional(),
  check: z
    .array(mapOf(single(checkSchema, "must be a block")), NEEDS_CHECKS)
    .transform((blocks) => blocks.flatMap((block) => Object.entries(block)))
    .refine((checks) => checks.length > 0, NEEDS_CHECKS)
    .refine((checks) => checks.length <= MAX_CHECKS, `may appear at most ${MAX_CHECKS} times`),
});

function inWords({ path, message }: z.core.$ZodIssue): string {
  const names = path.filter((segment) => typeof segment === "string");
  return `${names.map((name) => name.slice(0, MAX_NAME_LENGTH)).join(".")} ${message}`;
}

/** Null if the group has no policy. */
export function readScalingPolicy(job: Job, { Name, Scaling }: TaskGroup): PolicyReading | null {
  if (Scaling === null || Object.keys(Scaling.Policy).length === 0) return null;
  if (job.Type !== "service") return { whyNot: "Drover scales only service jobs" };
  const { data, error } = policySchema.safeParse(Scaling.Policy);
  if (!data) return { whyNot: error.issues.slice(0, 1).map(inWords).join() };

  const ownSubjects = [undefined, `/${Name}/${job.ID}`, `/${Name}/${job.ID}@${job.Namespace}`];
  const checks: LoadCheck[] = [];
  for (const [label, { query, query_window, strategy }] of data.check) {
    const name = label.slice(0, MAX_NAME_LENGTH);
    const [, operation, metric, subject] = QUERY.exec(query) ?? [];
    if (!ownSubjects.includes(subject)) return { whyNot: `check.${name}.query names another group` };
    const { target, threshold, max_scale_up = Infinity, max_scale_down = Infinity } = strategy["target-value"];
    const limits = { maxStepUp: max_scale_up, maxStepDown: max_scale_down, windowMs: query_window };
    checks.push({ name, operation: operation as Operation, metric: metric as Metric, target, threshold, ...limits });
  }
  const { evaluation_interval, cooldown, cooldown_on_scale_up = cooldown } = data;
  return {
    policy: {
      intervalMs: evaluation_interval,
      cooldownMs: cooldown,
      cooldownAfterRiseMs: cooldown_on_scale_up,
      checks,
    },
  };
}

export function queryOf({ operation, metric }: LoadCheck): string {
  return `${operation}_${metric}`;
}
