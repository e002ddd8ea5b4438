import * as z from "zod";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { oneOf } from "../../model/job/blocks/fields.ts";
import type { QueuePage, QueueQuery } from "../../region/questions.ts";
import { allow } from "../auth/allow.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { type JsonResponse, jsonResponse } from "../kit/json-response.ts";
import { wholeParameter } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { MAX_PAGE_ITEMS } from "../limits.ts";
import { queueToWire, workloadToWire } from "../wire/queue.ts";

const MAX_LISTED_JOBS = 20_000;

const queueQuery = z.object({
  namespace: z.string().default("*"),
  node_pool: z.string().default(""),
  per_page: wholeParameter.default(0),
  next_token: wholeParameter.default(0),
});

type QueueCall = Call<z.infer<typeof queueQuery>>;

async function queryOf(call: QueueCall, needed: NamespaceCapability, unpaged: number): Promise<QueueQuery> {
  const { namespace, node_pool, per_page, next_token } = call.query;
  return {
    namespaces: await permittedNamespaces(call, namespace, [needed]),
    pool: node_pool || null,
    offset: next_token,
    limit: Math.min(per_page, MAX_PAGE_ITEMS) || unpaged,
  };
}

function pageResponse<Body>(call: QueueCall, { jobs, total }: QueuePage<unknown>, body: Body): JsonResponse<Body> {
  const response = jsonResponse(body, call.indent);
  const next = call.query.next_token + jobs.length;
  if (next < total) response.headers.set("X-Nomad-NextToken", String(next));
  return response;
}

export const queueRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/queue",
    summary: "List waiting jobs in order, with why each waits and when it should start",
    permission: allow.someNamespace("read-job"),
    query: queueQuery,
    async handle(call) {
      const page = await call.region.ask("explainQueue", await queryOf(call, "read-job", MAX_PAGE_ITEMS));
      return pageResponse(call, page, queueToWire(page));
    },
  }),
  route({
    method: "GET",
    path: "/v1/queue/jobs",
    summary: "List the jobs in the queue, by id or in its order",
    permission: allow.someNamespace("list-jobs"),
    query: queueQuery.extend({ sort: oneOf("", "priority").default("") }),
    async handle(call) {
      const query = await queryOf(call, "list-jobs", MAX_LISTED_JOBS);
      const page = await call.region.ask("listQueue", { ...query, byId: call.query.sort === "" });
      return pageResponse(call, page, { Type: "dynamic_priority", Workloads: page.jobs.map(workloadToWire) } as const);
    },
  }),
];
