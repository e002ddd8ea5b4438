import { z } from "zod";
import { flag } from "../../model/job/blocks/fields.ts";
import type { JobScope } from "../../region/commands.ts";
import { writeBody } from "../kit/bodies.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { jobRefOf } from "../reads/jobs.ts";

const scopeQuery = z.object({ namespace: z.string().default("*"), job: z.string().optional() });

function scopeOf(query: z.infer<typeof scopeQuery>): JobScope {
  return { namespaces: namespacesOf(query), jobId: query.job ?? null };
}

export const placementRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/job/:id{.+}/explain",
    summary: "Give every reason why each node cannot take a job's groups",
    handle: (call) => call.region.ask("explainJob", jobRefOf(call)),
  }),
  route({
    method: "GET",
    path: "/drover/v1/audit",
    summary: "List misplaced and outdated allocations",
    query: scopeQuery,
    handle: ({ region, query }) => region.ask("audit", scopeOf(query)),
  }),
  route({
    method: WRITE,
    path: "/drover/v1/rebalance",
    summary: "Move misplaced allocations and restore spreads, or preview that",
    query: scopeQuery,
    body: writeBody({ DryRun: flag }),
    handle: ({ region, query, body }) =>
      body.DryRun ? region.ask("previewRebalance", scopeOf(query)) : region.execute("rebalance", scopeOf(query)),
  }),
];
