import { z } from "zod";
import { type Allocation, isActive } from "../../model/allocation.ts";
import { block, flag, integer, orNull, requiredText } from "../../model/job/blocks/fields.ts";
import type { GroupScale, JobScale } from "../../model/replies/scaling.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToStartMore } from "../auth/submission.ts";
import { indexField, metaOf, textUpTo, writeBody } from "../kit/bodies.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { JOB_PATH, jobRefOf, readCurrentVersion, readJob, watchJob } from "../reads/jobs.ts";
import { scalingEventToWire } from "../wire/job.ts";
import { nullIfEmpty } from "../wire/values.ts";
import { jobWrittenToWire } from "../wire/written.ts";

function count(tally: GroupScale, alloc: Allocation): void {
  tally.Placed++;
  if (alloc.reported === "running" && alloc.absence === undefined) tally.Running++;
  if (alloc.health !== undefined) tally[alloc.health === "unhealthy" ? "Unhealthy" : "Healthy"]++;
}

async function scaleStatus(call: Call): Promise<JobScale> {
  const job = await readJob(call);
  const { spec } = await readCurrentVersion(call.store, job);
  const groups = new Map<string, GroupScale>(
    spec.TaskGroups.map(({ Name, Count }) => {
      const events = job.scalingEvents.filter((event) => event.group === Name).toSorted((a, b) => b.atMs - a.atMs);
      const Events = nullIfEmpty(events.map(scalingEventToWire));
      return [Name, { Desired: Count, Placed: 0, Running: 0, Healthy: 0, Unhealthy: 0, Events }];
    }),
  );
  for await (const page of call.store.pages("allocation", { job, order: "creation" })) {
    for (const { record } of page) {
      const tally = groups.get(record.group);
      if (tally !== undefined && isActive(record)) count(tally, record);
    }
  }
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
    summary: "Read each group's counts and scaling events",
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
