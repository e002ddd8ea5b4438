import type * as z from "zod";
import type { Method, REPLIES } from "./table.ts";

// From a path to the type of its reply, so that no caller says for itself what a route gives.

type Table = typeof REPLIES;

/** Such as `/v1/job/:id`. */
export type RoutePath = keyof Table;

/** The JSON that a route gives, or `Other` if its reply is not one JSON value. */
export type ReplyOf<Verb extends Method, Route, Other = unknown> = Route extends RoutePath
  ? Verb extends keyof Table[Route]
    ? Table[Route][Verb] extends z.ZodType<infer Reply>
      ? Reply
      : Other
    : never
  : never;

/** The routes that take this verb. */
export type RoutesFor<Verb extends Method> = {
  [Route in RoutePath]: Verb extends keyof Table[Route] ? Route : never;
}[RoutePath];

/** The routes whose `GET` gives a list of such items. */
export type ListsOf<Each> = {
  [Route in RoutesFor<"GET">]: ReplyOf<"GET", Route> extends readonly Each[] ? Route : never;
}[RoutesFor<"GET">];

type Item<List> = List extends readonly (infer Each)[] ? Each : never;

export type ItemOf<Route> = Route extends RoutePath ? Item<ReplyOf<"GET", Route>> : never;

declare const ROUTE: unique symbol;

/** A path with its values in place. It is only text, but its type remembers the route. */
export type FilledPath<Route> = string & { readonly [ROUTE]: Route };

/** What a client may ask for: a filled path or, if the route takes no values, the route itself. */
export type Path<Route extends string> = FilledPath<Route> | (Route extends `${string}:${string}` ? never : Route);

/** One value for each `:name`. A list stands for several segments. */
type Values<Route> = Route extends `${string}:${infer Rest}` ? [string | number | string[], ...Values<Rest>] : [];

/** Fills in a route's values, each as one segment: `pathTo("/v1/job/:id", id)`. */
export function pathTo<Route extends RoutePath>(route: Route, ...values: Values<Route>): FilledPath<Route> {
  const segments = values.map((value) => [value].flat().map(encodeURIComponent).join("/"));
  return route.replace(/:\w+/g, () => segments.shift() ?? "") as FilledPath<Route>;
}
