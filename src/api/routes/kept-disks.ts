import { allow } from "../auth/allow.ts";
import { idStartsWith, listQuery, wholeListResponse } from "../kit/listing.ts";
import { type Route, route } from "../kit/route.ts";
import { scopeOf, scopeQuery } from "../reads/scope.ts";

export const keptDiskRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/disks",
    summary: "List the sticky disks that no successor has taken",
    permission: allow.someNamespace("read-job"),
    query: scopeQuery.extend(listQuery.shape),
    async handle(call) {
      const disks = await call.region.ask("keptDisks", await scopeOf(call, "read-job"));
      return wholeListResponse(call, disks, idStartsWith);
    },
  }),
  route({
    method: "DELETE",
    path: "/drover/v1/allocation/:id/disk",
    summary: "Delete the sticky disk that an allocation has left",
    permission: allow.allocation("submit-job", "purge-job"),
    handle: ({ region, param }) => region.execute("deleteDisk", { allocId: param("id") }),
  }),
];
