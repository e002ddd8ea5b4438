import { z } from "zod";
import { orNull } from "../../model/job/blocks/fields.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToStartMore } from "../auth/submission.ts";
import { metaField, priorityField, textUpTo, writeBody } from "../kit/bodies.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { JOB_PATH, jobRefOf } from "../reads/jobs.ts";
import { jobWrittenToWire } from "../wire/written.ts";

export const jobLaunchRoutes: Route[] = [
  route({
    method: WRITE,
    path: `${JOB_PATH}/dispatch`,
    summary: "Launch an instance of a parameterized job",
    permission: allow.namespace("dispatch-job"),
    query: z.object({ idempotency_token: textUpTo(256) }),
    body: writeBody({
      Payload: orNull(z.base64("must be base64")),
      Meta: metaField,
      IdPrefixTemplate: textUpTo(64),
      IdempotencyToken: textUpTo(256),
      Priority: priorityField,
    }),
    async handle(call) {
      const { body, query, region } = call;
      await demandRightToStartMore(call);
      const written = await region.execute("dispatchJob", {
        ...jobRefOf(call),
        payload: body.Payload,
        meta: body.Meta,
        idempotencyToken: query.idempotency_token || body.IdempotencyToken,
        idPrefix: body.IdPrefixTemplate,
        priority: body.Priority,
      });
      return {
        ...jobWrittenToWire(written, region.index),
        DispatchedJobID: written.childId,
        JobCreateIndex: written.jobModifyIndex,
      };
    },
  }),
  route({
    method: WRITE,
    path: `${JOB_PATH}/periodic/force`,
    summary: "Launch a periodic job now",
    permission: allow.namespace("force-periodic-job"),
    async handle(call) {
      await demandRightToStartMore(call);
      return jobWrittenToWire(await call.region.execute("forcePeriodic", jobRefOf(call)), call.region.index);
    },
  }),
];
