import type { VNode } from "preact";
import { launchesChildren } from "../../model/job/job-types.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { jobRoute, withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { type JobName, pages } from "../navigation/pages.ts";
import { Retry } from "./retry.tsx";

/** For a batch job's page: the way to its pipeline if it is in one, and Retry if something has failed. */
export function BatchActions({ name, job }: { name: JobName; job: JobReply }): VNode {
  const launches = launchesChildren(job);
  const ownPipelines = withQuery("/drover/v1/pipelines", { namespace: name.Namespace, job: name.JobID });
  const isInPipeline = Boolean(useLive(ownPipelines, { everyMs: 15_000 }).data?.length);
  const summary = useLive(launches ? jobRoute("/v1/job/:id/summary", name) : null, { follows: job.ModifyIndex }).data;
  const { Failed = 0, TimedOut = 0, Skipped = 0 } = summary?.ChildOutcomes ?? {};
  const hasFailed = job.Outcome?.Kind === "failed" || job.Outcome?.Kind === "timed-out";
  const mayRetry = launches ? Failed + TimedOut + Skipped > 0 && !job.Stop : hasFailed;
  return (
    <>
      {isInPipeline && (
        <Link class="button" href={pages.pipeline(name)}>
          Pipeline
        </Link>
      )}
      {mayRetry && <Retry name={name} index={job.ModifyIndex} launches={launches} isChild={job.ParentID !== ""} />}
    </>
  );
}
