import { z } from "zod";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { flag } from "../../model/job/blocks/fields.ts";
import type { JobScope } from "../../region/commands.ts";
import { allow } from "../auth/allow.ts";
import { visibleExplanation } from "../auth/previews.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { jobRefOf } from "../reads/jobs.ts";

const scopeQuery = z.object({ namespace: z.string().default("*"), job: z.string().optional() });

async function scopeOf(call: Call<z.infer<typeof scopeQuery>>, ...needed: NamespaceCapability[]): Promise<JobScope> {
  return { namespaces: await permittedNamespaces(call, call.query.namespace, needed), jobId: call.query.job ?? null };
}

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
