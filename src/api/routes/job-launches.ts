import * as z from "zod";
import { block, flag, integer, listOf, orNull } from "../../model/job/blocks/fields.ts";
import { MAX_DISPATCH_BODY_BYTES, MAX_DISPATCH_ROWS } from "../../model/job/limits.ts";
import { allow } from "../auth/allow.ts";
import { demandRightToStartMore } from "../auth/submission.ts";
import { metaField, priorityField, textUpTo, writeBody } from "../kit/bodies.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { JOB_PATH, jobRefOf } from "../reads/jobs.ts";
import { jobWrittenToWire } from "../wire/written.ts";

const tokenField = textUpTo(256);
const rowFields = { Payload: orNull(z.base64("must be base64")), Meta: metaField, IdempotencyToken: tokenField };
const orderFields = { IdPrefixTemplate: textUpTo(64), Priority: priorityField };

const fanOutField = block({ ID: textUpTo(64), Rows: integer(1), Digest: textUpTo(64), Total: integer(1) }).transform(
  ({ ID, Rows, Digest, Total }) => ({ id: ID, rows: Rows, digest: Digest, total: Total }),
);

const rowsField = listOf(block({ ...rowFields, OnlyFind: flag })).refine(
  (rows) => rows.length > 0 && rows.length <= MAX_DISPATCH_ROWS,
  `must have from 1 to ${MAX_DISPATCH_ROWS} rows`,
);

export const jobLaunchRoutes: Route[] = [
  route({
    method: WRITE,
    path: `${JOB_PATH}/dispatch`,
    summary: "Launch an instance of a parameterized job",
    permission: allow.namespace("dispatch-job"),
    query: z.object({ idempotency_token: tokenField }),
    body: writeBody({ ...rowFields, ...orderFields }),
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
    path: "/drover/v1/job/:id{.+}/dispatch",
    summary: "Launch an instance of a parameterized job for each row, or none",
    permission: allow.namespace("dispatch-job"),
    body: writeBody({ Rows: rowsField, FanOut: fanOutField.optional(), ...orderFields }),
    maxBodyBytes: MAX_DISPATCH_BODY_BYTES,
    async handle(call) {
      const { body, region } = call;
      await demandRightToStartMore(call);
      const { children } = await region.execute("dispatchMany", {
        ...jobRefOf(call),
        rows: body.Rows.map((row) => ({
          payload: row.Payload,
          meta: row.Meta,
          idempotencyToken: row.IdempotencyToken,
          onlyFind: row.OnlyFind,
        })),
        fanOut: body.FanOut,
        idPrefix: body.IdPrefixTemplate,
        priority: body.Priority,
      });
      const Children = children.map(({ childId, isNew }) => ({ DispatchedJobID: childId, Created: isNew }));
      return { Children, Index: region.index };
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
