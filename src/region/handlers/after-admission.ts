import type { Job } from "../../model/job/job.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { Refusal } from "../../model/refusal.ts";
import type { State } from "../state/state.ts";

const CHILD_SUFFIX = /\/(dispatch|periodic)-[^/]+$/;

/** The jobs that this one comes after, once `submitted` is stored. A child that is not there yet will have its parent's. */
function earlierThan(state: State, submitted: Job, jobId: string): string[] {
  const specOf = (id: string): Job | undefined => {
    const job = state.job({ namespace: submitted.Namespace, jobId: id });
    return id === submitted.ID ? submitted : job && state.version(job.versionId).spec;
  };
  const spec = specOf(jobId) ?? specOf(jobId.replace(CHILD_SUFFIX, ""));
  return spec?.After?.map(({ Job }) => Job) ?? [];
}

/** The shortest chain of `after` blocks that leads from a job to a cycle through it, if there is one. */
function cycleThrough(state: State, submitted: Job): string[] | null {
  const reachedFrom = new Map<string, string | undefined>([[submitted.ID, undefined]]);
  const chainTo = (last: string): string[] => {
    const chain: string[] = [];
    for (let id: string | undefined = last; id !== undefined; id = reachedFrom.get(id)) chain.push(id);
    return chain.reverse();
  };
  const launchesChildren = submitted.Periodic !== null || submitted.ParameterizedJob !== null;
  // The map grows as it is walked.
  for (const id of reachedFrom.keys()) {
    for (const earlier of earlierThan(state, submitted, id)) {
      const isOwnChild = launchesChildren && earlier.replace(CHILD_SUFFIX, "") === submitted.ID;
      if (earlier === submitted.ID || isOwnChild) return [...chainTo(id), earlier];
      if (!reachedFrom.has(earlier)) reachedFrom.set(earlier, id);
    }
  }
  return null;
}

/** Refuses `after` blocks that could never let the job through. */
export function checkConditions(state: State, submitted: Job): void {
  if (!submitted.After) return;
  for (const { Job: jobId } of submitted.After) {
    const type = state.job({ namespace: submitted.Namespace, jobId })?.type;
    if (type && !JOB_TYPES[type].runsToCompletion) {
      throw new Refusal(400, `After: "${jobId}" is a ${type} job, which never finishes`);
    }
  }
  const cycle = cycleThrough(state, submitted)?.map((id) => `"${id}"`);
  if (cycle) throw new Refusal(400, `After: these jobs would wait in a cycle: ${cycle.join(" after ")}`);
}
