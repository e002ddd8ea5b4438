import { checkDispatch } from "../../model/job/dispatch.ts";
import type { Job } from "../../model/job/job.ts";
import { isChildOf, type JobRecord } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import { dismissed } from "../../scheduler/index.ts";
import type { CommandResult } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import type { Context } from "../core/context.ts";
import { hasSucceeded } from "../core/outcome.ts";
import { addChild, addVersion } from "../core/versions.ts";
import { checkAcceptsJobs, checkAgainstState } from "./admission.ts";
import type { Handler } from "./handler.ts";
import { childWritten } from "./jobs.ts";

export const retryJobs: Handler<"retryJobs"> = (context, input): CommandResult<"retryJobs"> => {
  const { state } = context;
  checkAcceptsJobs(state);
  const retried = input.runs.flatMap((run) => {
    const job = state.job(run);
    // Every run has a version of its own, so this one has been retried since the caller read it.
    if (!job?.outcome || job.versionId !== run.versionId) return [];
    emptySlots(context, job, input.whole);
    return [{ jobId: job.jobId, ...childWritten(context, nextRun(context, job)) }];
  });
  return { retried };
};

function emptySlots(context: Context, job: JobRecord, whole: boolean): void {
  for (const alloc of [...context.state.allocationsOfJob(job)]) {
    if (!alloc.role || (!whole && hasSucceeded(alloc))) continue;
    saveAllocation(context, dismissed(alloc, { stopReason: { code: "retried" } }));
  }
}

/** A child takes its parent's current version, as the cause of its failure may have been put right there. */
function nextRun(context: Context, job: JobRecord): JobRecord {
  const { state } = context;
  const { spec } = state.version(job.versionId);
  const parent = job.parentId ? state.job({ namespace: job.namespace, jobId: job.parentId }) : undefined;
  if (!parent || !isChildOf(job, parent)) {
    checkAgainstState(state, spec, job);
    return addVersion(context, { ...spec, Stop: false });
  }
  if (parent.stop) throw new Refusal(400, `job "${parent.jobId}" is stopped; start it before you retry its children`);
  if (parent.childStop) throw new Refusal(409, `job "${parent.jobId}" is still stopping its children`);
  const changes = parent.parameterized ? dispatchOf(spec, state.version(parent.versionId).spec) : { Periodic: null };
  return addChild(context, parent, job.jobId, changes);
}

/** What the child's dispatch gave it. */
function dispatchOf(child: Job, parent: Job): Partial<Job> {
  const { Priority, Payload, DispatchIdempotencyToken, ParameterizedJob: config } = child;
  // Release 0.1.0 did not note which keys those were.
  const keys = child.DispatchedKeys ?? [...(config?.MetaRequired ?? []), ...(config?.MetaOptional ?? [])];
  const meta = Object.fromEntries(Object.entries(child.Meta).filter(([key]) => keys.includes(key)));
  try {
    if (parent.ParameterizedJob) checkDispatch(parent.ParameterizedJob, { meta, payload: Payload });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new Refusal(error.status, `job "${child.ID}" does not suit its parent as that is now: ${error.message}`);
  }
  const given = { Meta: { ...parent.Meta, ...meta }, DispatchedKeys: Object.keys(meta) };
  return { Priority, Payload, DispatchIdempotencyToken, Dispatched: true, ...given };
}
