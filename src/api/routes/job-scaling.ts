import * as z from "zod";
import { block, flag, integer, orNull, requiredText } from "../../model/job/blocks/fields.ts";
import type { GroupScale, JobScale } from "../../model/replies/scaling.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { NO_ALLOCATIONS } from "../../region/previews/census.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToStartMore } from "../auth/submission.ts";
import { indexField, metaOf, textUpTo, writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { JOB_PATH, jobRefOf, readCurrentVersion, readJob, watchJob } from "../reads/jobs.ts";
import { scalingEventToWire } from "../wire/job.ts";
import { nullIfEmpty } from "../wire/values.ts";
import { jobWrittenToWire } from "../wire/written.ts";

async function scaleStatus(call: Call): Promise<JobScale> {
  // The reply has the region's index, so that is asked first, and nothing in it is older.
  const counts = new Map(await call.region.ask("groupScales", { job: jobRefOf(call) }));
  const job = await readJob(call);
  const { spec } = await readCurrentVersion(call.store, job);
  const groups = new Map<string, GroupScale>(
    spec.TaskGroups.map(({ Name, Count }) => {
      const events = job.scalingEvents.filter((event) => event.group === Name).toSorted((a, b) => b.atMs - a.atMs);
      const Events = nullIfEmpty(events.map(scalingEventToWire));
      return [Name, { Desired: Count, ...(counts.get(Name) ?? NO_ALLOCATIONS), Events }];
    }),
  );
  return {
    JobID: job.jobId,
    Namespace: job.namespace,
    JobCreateIndex: job.createIndex,
    JobModifyIndex: job.versionId,
    JobStopped: job.stop,
    TaskGroups: Object.fromEntries(groups),
  };
}

export const jobScalingRoutes: Route[] = [
  route({
    method: "GET",
    path: `${JOB_PATH}/scale`,
    summary: "Read each group's counts, scaling events and autoscaler",
    permission: allow.namespace("read-job-scaling"),
    watch: (call) => [...watchJob(call), watchKey.ofJob("allocation", jobRefOf(call))],
    handle: scaleStatus,
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/scale`,
    summary: "Set a group's count, or record a scaling event",
    permission: allow.namespace("scale-job"),
    body: writeBody({
      Target: block({ Group: requiredText }, { dropped: ["Job", "Namespace"] }),
      Count: orNull(integer(0)),
      Message: textUpTo(4096),
      Error: flag,
      Meta: metaOf(z.unknown()),
      JobModifyIndex: indexField.default(0),
    }).refine((body) => !body.Error || body.Count === null, "an event that reports an Error cannot set a Count"),
    async handle(call) {
      const { body, region } = call;
      await demandRightToStartMore(call, ({ Name, Count }) => Name === body.Target.Group && Count < (body.Count ?? 0));
      const written = await region.execute("scaleJob", {
        ...jobRefOf(call),
        group: body.Target.Group,
        count: body.Count,
        message: body.Message,
        error: body.Error,
        meta: nullIfEmpty(body.Meta),
        enforceIndex: body.JobModifyIndex || undefined,
      });
      return jobWrittenToWire(written, region.index);
    },
  }),
];
