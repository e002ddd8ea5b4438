import { oneOf, requiredText } from "../../model/job/blocks/fields.ts";
import type { Kind } from "../../model/records.ts";
import type { FuzzyMatch } from "../../model/replies/search.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { textUpTo, writeBody } from "../kit/bodies.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { CONTEXT_KINDS, type Context, fuzzySearch, prefixSearch } from "../reads/search.ts";
import { nullIfEmpty } from "../wire/values.ts";

/** Drover stores none of these, so a search of them finds nothing. */
const EMPTY_CONTEXTS = ["plugins", "volumes", "scaling_policy"] as const;
const CONTEXTS = Object.keys(CONTEXT_KINDS) as Context[];

const contextField = oneOf("all", ...CONTEXTS, ...EMPTY_CONTEXTS)
  .default("all")
  .transform((chosen) => CONTEXTS.filter((context) => chosen === "all" || chosen === context));

function watchContexts({ body }: { body: { Context: Context[] } }): string[] {
  return body.Context.map((context): Kind => CONTEXT_KINDS[context]).map(watchKey.all);
}

export const searchRoutes: Route[] = [
  route({
    method: WRITE,
    path: "/v1/search",
    summary: "Find the ids that start with a prefix",
    permission: allow.anyToken,
    body: writeBody({ Prefix: textUpTo(512), Context: contextField }),
    watch: watchContexts,
    async handle(call) {
      const Matches: Record<string, string[] | null> = {};
      const Truncations: Record<string, boolean> = {};
      for (const context of call.body.Context) {
        const { ids, truncated } = await prefixSearch(call, context, call.body.Prefix, namespacesOf(call));
        Matches[context] = nullIfEmpty(ids);
        Truncations[context] = truncated;
      }
      return { Matches, Truncations, Index: call.store.index ?? 0 };
    },
  }),
  route({
    method: WRITE,
    path: "/v1/search/fuzzy",
    summary: "Find the names that contain a text",
    permission: allow.anyToken,
    body: writeBody({ Text: requiredText.min(2, "must be at least 2 characters").max(512), Context: contextField }),
    watch: watchContexts,
    async handle(call) {
      const Matches: Record<string, FuzzyMatch[]> = {};
      const Truncations: Record<string, boolean> = {};
      for (const context of call.body.Context) {
        const { hits, truncated } = await fuzzySearch(call, context, call.body.Text, namespacesOf(call));
        for (const { heading, name, scope } of hits) {
          Matches[heading] ??= [];
          Matches[heading].push({ ID: name, Scope: scope });
        }
        Truncations[context] = truncated;
      }
      return { Matches, Truncations, Index: call.store.index ?? 0 };
    },
  }),
];
