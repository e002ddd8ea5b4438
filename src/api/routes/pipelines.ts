import { outcomeDetails } from "../../model/outcome-in-words.ts";
import { inWords } from "../../model/reasons.ts";
import type { PipelineStep } from "../../model/replies/pipeline.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Step } from "../../region/questions.ts";
import { allow } from "../auth/allow.ts";
import { listQuery, wholeListResponse } from "../kit/listing.ts";
import { type Route, route } from "../kit/route.ts";
import { scopeOf, scopeQuery } from "../reads/scope.ts";
import { outcomeToWire } from "../wire/outcome.ts";

function stepToWire({ jobId, after, state, job }: Step): PipelineStep {
  const outcome = outcomeToWire(job?.outcome);
  const waitsFor = job?.awaits ? inWords(job.awaits) : "";
  return {
    JobID: jobId,
    After: after,
    State: state,
    Details: outcome ? outcomeDetails(outcome) : waitsFor,
    Exists: job !== undefined,
    Launches: job?.launches ?? false,
    ModifyIndex: job?.modifyIndex ?? 0,
  };
}

export const pipelineRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/pipelines",
    summary: "List each set of jobs that after blocks join, with how its jobs stand",
    permission: allow.someNamespace("read-job"),
    query: scopeQuery.extend(listQuery.shape),
    watch: () => [watchKey.all("job")],
    async handle(call) {
      const pipelines = await call.region.ask("pipelines", await scopeOf(call, "read-job"));
      const items = pipelines.map((steps) => ({ Namespace: steps[0]?.namespace ?? "", Steps: steps.map(stepToWire) }));
      return wholeListResponse(call, items, ({ Steps }, prefix) => Steps.some(({ JobID }) => JobID.startsWith(prefix)));
    },
  }),
];
