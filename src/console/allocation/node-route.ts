import type { AllocationStub } from "../../model/replies/allocation.ts";
import type { FilledPath, RoutePath } from "../../model/replies/paths.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { type Query, withQuery } from "../data/client.ts";

type NodeRoute = Extract<RoutePath, `/v1/client/${string}/:id${string}`>;

/** A route that the allocation's own node answers. */
export function nodeRoute<Route extends NodeRoute>(
  route: Route,
  { ID, Namespace }: AllocationStub,
  query: Query = {},
): FilledPath<Route> {
  const path = pathTo<NodeRoute>(route, ID) as FilledPath<Route>;
  return withQuery(path, { namespace: Namespace, ...query });
}
