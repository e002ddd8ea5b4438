import * as z from "zod";
import type { Evaluation } from "../../model/evaluation.ts";
import type { EvaluationOrFollowup, EvaluationReply } from "../../model/replies/evaluation.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Selection } from "../../store/selection.ts";
import { allow } from "../auth/allow.ts";
import { maySee } from "../auth/visibility.ts";
import { belongingTo, byIdPrefix, countOf, type Listing, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { allocationListing } from "../reads/allocations.ts";
import { presentEvaluations } from "../reads/evaluations.ts";
import { found } from "../reads/found.ts";
import { evaluationStub, followupToWire } from "../wire/evaluation.ts";

const MAX_RELATED = 20;

const evaluationsQuery = z.object({ ...listQuery.shape, job: z.string().optional(), status: z.string().optional() });

/** Most are complete, so only the others have indexes. */
function withStatus(status: string | undefined): Selection {
  if (status === undefined) return {};
  const live = status === "pending" || status === "blocked";
  return live || status === "complete" ? { live, fields: { status } } : { unusualStatus: status };
}

function evaluationListing(call: Call<z.infer<typeof evaluationsQuery>>): Listing<"evaluation", EvaluationReply> {
  const { prefix, job, status } = call.query;
  return {
    kind: "evaluation",
    selection: { ...byIdPrefix(prefix), namespaces: namespacesOf(call), jobId: job, ...withStatus(status) },
    present: (rows) =>
      presentEvaluations(
        call.store,
        rows.map((row) => row.record),
      ),
  };
}

/** The evaluations that led to this one or that it left blocked, nearest first. */
async function relatedTo(store: RecordReader, start: Evaluation): Promise<Evaluation[]> {
  const seen = new Map([[start.id, start]]);
  for (let edge = [start]; edge.length > 0 && seen.size <= MAX_RELATED; ) {
    const linked = edge.flatMap(({ previousId, blockedId }) => [previousId ?? [], blockedId ?? []].flat());
    const unseen = linked.filter((id) => !seen.has(id));
    edge = [...(await store.getMany("evaluation", unseen)).values()];
    for (const evaluation of edge) seen.set(evaluation.id, evaluation);
  }
  return [...seen.values()].slice(1);
}

export const evaluationRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/evaluations",
    summary: "List evaluations",
    permission: allow.listing("read-job"),
    query: evaluationsQuery,
    watch: () => [watchKey.all("evaluation")],
    handle: (call) => listResponse(call, evaluationListing(call)),
  }),
  route({
    method: "GET",
    path: "/v1/evaluations/count",
    summary: "Count evaluations",
    permission: allow.listing("read-job"),
    query: evaluationsQuery,
    watch: () => [watchKey.all("evaluation")],
    handle: async (call) => ({ Count: await countOf(call, evaluationListing(call)), Index: call.store.index ?? 0 }),
  }),
  route({
    method: "GET",
    path: "/v1/evaluation/:id",
    summary: "Read an evaluation",
    permission: allow.evaluation("read-job"),
    query: z.object({ related: flagParameter }),
    watch: ({ param }) => [watchKey.one("evaluation", param("id"))],
    async handle({ store, access, query, param }): Promise<EvaluationOrFollowup> {
      const evaluation = await store.get("evaluation", param("id"));
      if (evaluation === null) {
        const alloc = await store.get("allocation", param("id"));
        const isShown = alloc?.reported === "failed" && maySee(access.rights, "allocation", alloc);
        return followupToWire(found(isShown ? alloc : null, "eval"));
      }
      const related = query.related ? await relatedTo(store, evaluation) : null;
      const [whole] = await presentEvaluations(store, [evaluation]);
      return { ...found(whole, "eval"), RelatedEvals: related?.map(evaluationStub) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/evaluation/:id/allocations",
    summary: "List the allocations that an evaluation placed or updated",
    permission: allow.evaluation("read-job"),
    query: listQuery,
    watch: () => [watchKey.all("allocation")],
    async handle(call) {
      const job = await call.store.get("evaluation", call.param("id"));
      if (job === null) return [];
      return listResponse(call, allocationListing(call.store, belongingTo(call, { job, fields: { evalId: job.id } })));
    },
  }),
];
