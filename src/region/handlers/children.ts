import { type FanOut, withFanOut } from "../../model/fan-out.ts";
import { checkDispatch } from "../../model/job/dispatch.ts";
import type { Job, ParameterizedConfig } from "../../model/job/job.ts";
import type { JobRecord, JobRef } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import { tokenKey } from "../../model/shelf.ts";
import type { CommandResult, Dispatched, DispatchOrder, DispatchRow, JobWritten } from "../commands.ts";
import { type Context, requireJob } from "../core/context.ts";
import { hasSchedule, launchChild } from "../core/periodic.ts";
import { addChild, nextVersionId } from "../core/versions.ts";
import { checkAcceptsJobs } from "./admission.ts";
import type { Handler } from "./handler.ts";
import { childWritten } from "./jobs.ts";

/** A job that may be dispatched now. */
interface Dispatcher {
  readonly parent: JobRecord;
  readonly spec: Job;
  readonly config: ParameterizedConfig;
  /** By `tokenKey`, the children that this command has made. Those that went to a tail are nowhere else yet. */
  readonly made: Map<string, JobRecord>;
}

function requireDispatcher(context: Context, ref: JobRef): Dispatcher {
  const { state } = context;
  const parent = requireJob(context, ref);
  const { spec } = state.version(parent.versionId);
  checkAcceptsJobs(state);
  if (!parent.parameterized || !spec.ParameterizedJob)
    throw new Refusal(400, `Specified job "${parent.jobId}" is not a parameterized job`);
  if (parent.stop) throw new Refusal(400, `Specified job "${parent.jobId}" is stopped`);
  return { parent, spec, config: spec.ParameterizedJob, made: new Map() };
}

/** Where Nomad's ends in eight random digits, this has the child's index, so it is unlike any that is shelved. */
function newChildId({ state, nowMs }: Context, { namespace, jobId, idPrefix }: DispatchOrder): string {
  const prefix = `${jobId}/dispatch-${idPrefix && `${idPrefix}-`}${Math.floor(nowMs / 1000)}`;
  for (; ; state.advance()) {
    const childId = `${prefix}-${nextVersionId(state).toString(16).padStart(8, "0").slice(-8)}`;
    if (!state.job({ namespace, jobId: childId })) return childId;
  }
}

function dispatchRow(context: Context, dispatcher: Dispatcher, order: DispatchOrder, row: DispatchRow): Dispatched {
  const { state, shelvedByToken } = context;
  const { parent, spec, config, made } = dispatcher;
  checkDispatch(config, row);

  const token = row.idempotencyToken && tokenKey(parent, row.idempotencyToken);
  const earlier = token && (made.get(token) ?? state.children.dispatchedWith(token) ?? shelvedByToken.get(token));
  if (earlier) return { childId: earlier.jobId, evalId: "", jobModifyIndex: earlier.versionId, isNew: false };
  if (row.onlyFind) return { childId: "", evalId: "", jobModifyIndex: 0, isNew: false };

  const childId = newChildId(context, order);
  const child = addChild(context, parent, childId, {
    Priority: order.priority || spec.Priority,
    Meta: { ...spec.Meta, ...row.meta },
    Dispatched: true,
    DispatchedKeys: Object.keys(row.meta),
    DispatchIdempotencyToken: row.idempotencyToken,
    Payload: row.payload || null,
  });
  if (token) made.set(token, child);
  return { childId, isNew: true, ...childWritten(context, child) };
}

/** Keeps what tells the jobs that come after the parent whether more children may follow. */
function noteDispatch(context: Context, ref: JobRef, children: readonly Dispatched[], fanOut?: FanOut): void {
  const parent = requireJob(context, ref);
  const dispatchedAtMs = children.some(({ isNew }) => isNew) ? context.nowMs : parent.dispatchedAtMs;
  const fanOuts = fanOut ? withFanOut(parent.fanOuts, fanOut) : parent.fanOuts;
  if (fanOut || dispatchedAtMs !== parent.dispatchedAtMs)
    context.state.put("job", { ...parent, dispatchedAtMs, fanOuts });
}

export const dispatchJob: Handler<"dispatchJob"> = (context, input): Dispatched => {
  const child = dispatchRow(context, requireDispatcher(context, input), input, input);
  noteDispatch(context, input, [child]);
  return child;
};

export const dispatchMany: Handler<"dispatchMany"> = (context, input): CommandResult<"dispatchMany"> => {
  const dispatcher = requireDispatcher(context, input);
  const children = input.rows.map((row, position) => {
    try {
      return dispatchRow(context, dispatcher, input, row);
    } catch (error) {
      throw error instanceof Refusal ? new Refusal(error.status, `Rows[${position}]: ${error.message}`) : error;
    }
  });
  noteDispatch(context, input, children, input.fanOut);
  return { children };
};

export const forcePeriodic: Handler<"forcePeriodic"> = (context, input): JobWritten => {
  const parent = requireJob(context, input);
  if (!hasSchedule(parent)) throw new Refusal(400, "can't force launch non-periodic job");
  if (parent.stop) throw new Refusal(400, `job "${parent.jobId}" is stopped`);
  checkAcceptsJobs(context.state);
  const { child, evalId } = launchChild(context, parent, context.nowMs);
  return { evalId, jobModifyIndex: child.versionId };
};
