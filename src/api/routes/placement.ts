import { flag } from "../../model/job/blocks/fields.ts";
import { allow } from "../auth/allow.ts";
import { visibleExplanation } from "../auth/previews.ts";
import { writeBody } from "../kit/bodies.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { jobRefOf } from "../reads/jobs.ts";
import { scopeOf, scopeQuery } from "../reads/scope.ts";

export const placementRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/job/:id{.+}/explain",
    summary: "Give every reason why each node cannot take a job's groups",
    permission: allow.namespace("read-job"),
    handle: async (call) => visibleExplanation(call.access.rights, await call.region.ask("explainJob", jobRefOf(call))),
  }),
  route({
    method: "GET",
    path: "/drover/v1/audit",
    summary: "List misplaced and outdated allocations",
    permission: allow.someNamespace("read-job"),
    query: scopeQuery,
    handle: async (call) => call.region.ask("audit", await scopeOf(call, "read-job")),
  }),
  route({
    method: WRITE,
    path: "/drover/v1/rebalance",
    summary: "Move misplaced allocations and restore spreads, or preview that",
    permission: allow.someNamespace("read-job"),
    query: scopeQuery,
    body: writeBody({ DryRun: flag }),
    async handle(call) {
      if (call.body.DryRun) return call.region.ask("previewRebalance", await scopeOf(call, "read-job"));
      return call.region.execute("rebalance", await scopeOf(call, "read-job", "evaluate-job"));
    },
  }),
];
