import * as z from "zod";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { allocationListing, withWholeFacts } from "../reads/allocations.ts";
import { found } from "../reads/found.ts";
import { allocationToWire } from "../wire/allocation.ts";

export const allocationRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/allocations",
    summary: "List allocations",
    permission: allow.listing("read-job"),
    query: z.object({
      ...listQuery.shape,
      resources: flagParameter,
      task_states: flagParameter.unwrap().default(true),
    }),
    watch: () => [watchKey.all("allocation")],
    handle(call) {
      const { prefix, resources, task_states: withDetails } = call.query;
      const selection = { ...byIdPrefix(prefix), namespaces: namespacesOf(call), withDetails };
      return listResponse(call, allocationListing(call.store, selection, resources));
    },
  }),
  route({
    method: "GET",
    path: "/v1/allocation/:id",
    summary: "Read an allocation, with its job",
    permission: allow.allocation("read-job"),
    watch: ({ param }) => [watchKey.one("allocation", param("id"))],
    async handle({ store, param }) {
      const row = found(await store.getWithDetails("allocation", param("id")), "alloc");
      const [whole] = await withWholeFacts(store, [row], allocationToWire);
      return found(whole, "alloc");
    },
  }),
  route({
    method: WRITE,
    path: "/v1/allocation/:id/stop",
    summary: "Stop an allocation and replace it",
    permission: allow.allocation("alloc-lifecycle"),
    query: z.object({ no_shutdown_delay: flagParameter }),
    async handle({ store, region, query, param }) {
      const { namespace, jobId, id } = found(await store.get("allocation", param("id")), "alloc");
      const order = { namespace, jobId, allocId: id, skipShutdownDelay: query.no_shutdown_delay };
      const { evalId } = await region.execute("stopAllocation", order);
      return { EvalID: evalId, Index: region.index };
    },
  }),
];
