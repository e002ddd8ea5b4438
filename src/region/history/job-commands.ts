import type { Note } from "../../model/history.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { CommandName } from "../commands.ts";
import type { Context } from "../core/context.ts";
import { asItWas, byItsEffects, type Describers } from "./describer.ts";
import { aboutAllocation, aboutJob, slotName } from "./notes.ts";

function ofJob({ state }: Context, ref: JobRef, message: string): Note {
  return { type: "job", ...aboutJob(ref), version: state.job(ref)?.version, message };
}

export const JOB_COMMANDS = {
  registerJob({ job, revertsTo }, _result, context): Note {
    const ref = { namespace: job.Namespace, jobId: job.ID };
    const [before, version] = [asItWas(context, "job", jobKey(ref)), context.state.job(ref)?.version];
    if (before?.version === version) return ofJob(context, ref, `Submitted version ${version} again, unchanged`);
    if (revertsTo !== undefined) return ofJob(context, ref, `Reverted to version ${revertsTo}, as version ${version}`);
    if (job.Stop) return ofJob(context, ref, `Submitted version ${version}, which stops the job`);
    return ofJob(context, ref, `Submitted version ${version}${before?.stop ? ", which starts the job again" : ""}`);
  },
  stopJob(input, { jobModifyIndex }, context): Note {
    const verb = input.purge ? "Stopped and purged" : "Stopped";
    const message = jobModifyIndex === 0 ? "Asked to stop the job, which does not exist" : `${verb} the job`;
    return ofJob(context, input, input.children ? `${message}, and its children` : message);
  },
  retryJobs({ runs, whole }, { retried }, context): Note[] {
    const ids = new Set(retried.map(({ jobId }) => jobId));
    const message = whole ? "Retried the whole run" : "Retried the run";
    return runs.filter(({ jobId }) => ids.has(jobId)).map((run) => ofJob(context, run, message));
  },
  evaluateJob: (input, _result, context) =>
    ofJob(context, input, `Asked for an evaluation${input.forceReschedule ? ", and to reschedule what failed" : ""}`),
  scaleJob(input, _result, context): Note {
    const { group, count, error, message: reason } = input;
    const from = context.state.job(input)?.scalingEvents[0]?.previousCount;
    const noted = `Noted ${error ? "an error" : "an event"} in the scaling of group ${group}`;
    const message = count === null ? noted : `Scaled group ${group} from ${from} to ${count}`;
    return { ...ofJob(context, input, message), type: "scaling", name: group, reason };
  },
  setStability: ({ version, stable }, _result, context) =>
    ofJob(context, version, `Marked version ${version.version} as ${stable ? "stable" : "not stable"}`),
  tagVersion: (input, _result, context) => ofJob(context, input, `Tagged a version as "${input.name}"`),
  untagVersion: (input, _result, context) => ofJob(context, input, `Removed the tag "${input.name}"`),
  dispatchJob: (input, { childId, isNew }, context) =>
    isNew
      ? ofJob(context, { namespace: input.namespace, jobId: childId }, "Dispatched the job")
      : ofJob(context, input, "Dispatched nothing, as the idempotency token has been used"),
  dispatchMany(input, { children }, context): Note {
    const count = children.filter(({ isNew }) => isNew).length;
    return { ...ofJob(context, input, `Dispatched ${count} of ${children.length} rows`), count };
  },
  forcePeriodic: (input, _result, context) => ofJob(context, input, "Forced a launch"),

  promoteDeployment: byItsEffects,
  failDeployment: byItsEffects,
  pauseDeployment({ deploymentId, pause }, _result, context): Note[] {
    const before = asItWas(context, "deployment", deploymentId);
    if (before?.status !== (pause ? "paused" : "running")) return byItsEffects();
    const message = `Asked to ${pause ? "pause" : "resume"} the deployment, which was ${before.status} already`;
    return [{ ...ofJob(context, before, message), type: "deployment" }];
  },
  setAllocationHealth: ({ healthyIds, unhealthyIds }, _result, { state }) =>
    [...healthyIds, ...unhealthyIds].flatMap((id): Note[] => {
      const alloc = state.allocation(id);
      const message = alloc && `Marked allocation ${slotName(alloc)} as ${alloc.health}`;
      return message ? [{ type: "deployment", ...aboutAllocation(alloc), message }] : [];
    }),

  stopAllocation(input, _result, context): Note {
    const alloc = asItWas(context, "allocation", input.allocId);
    const about = alloc ? aboutAllocation(alloc) : { ...aboutJob(input), allocId: input.allocId };
    return { type: "allocation", ...about, message: "Asked to stop the allocation" };
  },
  reportAllocations: byItsEffects,
  declareAllocations: byItsEffects,
  deleteDisk({ allocId }, _result, context): Note[] {
    const alloc = asItWas(context, "allocation", allocId);
    if (!alloc) return [];
    return [{ type: "allocation", ...aboutAllocation(alloc), message: `Deleted the kept disk of ${slotName(alloc)}` }];
  },
  deleteService({ key }, _result, context): Note[] {
    const service = asItWas(context, "service", key);
    if (!service) return [];
    const { allocId, name } = service;
    return [{ type: "service", ...aboutJob(service), allocId, name, message: `Deregistered service ${name}` }];
  },
  rebalance({ namespaces, jobId }, { Moves }): Note[] {
    const message = `Asked for a rebalance; allocations to move: ${Moves.length}`;
    const [namespace] = namespaces?.length === 1 ? namespaces : [];
    return [namespace ? { type: "job", namespace, jobId: jobId ?? undefined, message } : { type: "cluster", message }];
  },
} satisfies Partial<Describers<CommandName>>;
