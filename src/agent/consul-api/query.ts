import * as z from "zod";
import { filterParameter } from "../../model/filter/filter.ts";
import { parseDuration, toMs } from "../../model/job/duration.ts";
import { Refusal } from "../../model/refusal.ts";

const USUAL_WAIT_MS = 300_000;
const LONGEST_WAIT_MS = 600_000;

/** `?passing` alone is true. */
const flag = z
  .string()
  .transform((text) => text || "true")
  .pipe(z.stringbool("must be true or false"))
  .default(false);

const wait = z.string().transform((text, context): number => {
  const ns = parseDuration(text);
  if (ns !== null && ns >= 0) return Math.min(toMs(ns) || USUAL_WAIT_MS, LONGEST_WAIT_MS);
  context.addIssue({ code: "custom", message: 'must be a duration, such as "30s"' });
  return z.NEVER;
});

const querySchema = z.object({
  dc: z.string().optional(),
  ns: z.string().optional(),
  partition: z.literal("default", "there is only the default one").optional(),
  index: z
    .string()
    .regex(/^\d{1,20}$/, "must be a whole number")
    .transform(Number)
    .default(0),
  wait: wait.default(USUAL_WAIT_MS),
  stale: flag,
  consistent: flag,
  cached: flag,
  pretty: flag,
  filter: filterParameter.optional(),
  passing: flag,
  tag: z.array(z.string()),
});

export type Query = z.infer<typeof querySchema>;

/** Those that only some routes take. */
export type RouteParameter = "filter" | "passing" | "tag" | "recurse" | "keys" | "raw" | "separator";

/** A token is taken and not needed, as by a Consul without ACLs. */
const FOR_ALL_ROUTES = ["dc", "ns", "partition", "index", "wait", "stale", "consistent", "cached", "pretty", "token"];

const WHY_NOT: ReadonlyMap<string, string> = new Map([
  ["node-meta", "a node may not read other nodes' metadata. Put it in the service's tags or meta"],
  ["near", "Drover does not measure distances between nodes"],
]);

/** A parameter that would not be honoured is refused. */
export function readQuery(parameters: URLSearchParams, takes: readonly RouteParameter[], namespace = ""): Query {
  const known = [...FOR_ALL_ROUTES, ...takes];
  const given: Record<string, string> = namespace === "" ? {} : { ns: namespace };
  for (const [name, value] of parameters) {
    if (!known.includes(name)) {
      const why = WHY_NOT.get(name) ?? `this call takes only ${known.join(", ")}`;
      throw new Refusal(400, `the parameter ${JSON.stringify(name)} is not served: ${why}`);
    }
    // Clients send an empty value for what they leave unset.
    if (value !== "" || Reflect.get(querySchema.shape, name) === flag) given[name] = value;
  }
  const tag = parameters.getAll("tag").filter((each) => each !== "");
  const { data: query, error } = querySchema.safeParse({ ...given, tag });
  if (error)
    throw new Refusal(400, `invalid query: ${error.issues[0]?.path[0]?.toString()}: ${error.issues[0]?.message}`);
  if (query.stale && query.consistent) throw new Refusal(400, "invalid query: give stale or consistent, and not both");
  return query;
}
