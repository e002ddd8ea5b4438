import { isEnding, standingOf } from "../../model/after.ts";
import type { AfterCondition } from "../../model/job/job.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import type { JobScope } from "../commands.ts";
import type { Context } from "../core/context.ts";
import type { Step } from "../questions.ts";
import type { State } from "../state/state.ts";

/** A parent stands for its children, which all have its blocks. */
function conditionsOf(state: State, job: JobRecord | undefined): readonly AfterCondition[] {
  return (job && !job.parentId && state.version(job.versionId).spec.After) || [];
}

function followersOf(state: State, ref: JobRef): JobRecord[] {
  return [...state.followers.of(ref)].filter((job) => !job.parentId);
}

function stateOfJob(job: JobRecord): Step["state"] {
  const standing = standingOf(job);
  if (isEnding(standing)) return standing;
  if (job.children.running > 0) return "running";
  if (job.awaits || job.periodic || job.parameterized) return "waiting";
  return job.status === "running" ? "running" : "pending";
}

/** For the jobs that came after its purge, a job never existed. */
function stateOfAbsent(state: State, ref: JobRef): Step["state"] {
  const ended = state.get("endedJob", jobKey(ref));
  if (!ended) return "absent";
  const isForgotten = ended.purged && followersOf(state, ref).every(({ versionId }) => ended.modifyIndex < versionId);
  return isForgotten ? "absent" : ended.ending;
}

function stepOf(state: State, { namespace, jobId }: JobRef): Step {
  const ref = { namespace, jobId };
  const job = state.job(ref);
  if (!job) return { ...ref, after: [], state: stateOfAbsent(state, ref) };
  const { awaits, outcome, modifyIndex } = job;
  const facts = { awaits, outcome, modifyIndex, launches: job.periodic || job.parameterized };
  return { ...ref, after: conditionsOf(state, job), state: stateOfJob(job), job: facts };
}

/** The steps that `after` blocks join to this job, in either direction, by id. */
function joinedTo(state: State, start: JobRef): Map<string, Step> {
  const steps = new Map([[start.jobId, stepOf(state, start)]]);
  // A map's iteration also visits what is added to it meanwhile.
  for (const step of steps.values()) {
    const neighbours = [...step.after.map(({ Job }) => Job), ...followersOf(state, step).map(({ jobId }) => jobId)];
    for (const jobId of neighbours) {
      if (!steps.has(jobId)) steps.set(jobId, stepOf(state, { namespace: start.namespace, jobId }));
    }
  }
  return steps;
}

/** Earlier steps first. Cycles are refused at submission, so every step gets its turn. */
function inOrder(state: State, steps: ReadonlyMap<string, Step>): Step[] {
  const unmet = new Map([...steps].map(([jobId, { after }]) => [jobId, after.length]));
  const byId = (a: JobRef, b: JobRef): number => (a.jobId < b.jobId ? -1 : 1);
  const ordered = [...steps.values()].filter(({ after }) => after.length === 0).sort(byId);
  for (const earlier of ordered) {
    for (const { jobId } of followersOf(state, earlier).sort(byId)) {
      const left = (unmet.get(jobId) ?? 0) - 1;
      const step = steps.get(jobId);
      unmet.set(jobId, left);
      if (step && left === 0) ordered.push(step);
    }
  }
  return ordered;
}

/** Each set of jobs that `after` blocks join. With a job's id, only those that it is in. */
export function pipelines({ state }: Context, { namespaces, jobId }: JobScope): Step[][] {
  const starts: JobRef[] =
    jobId === null
      ? [...state.all("job")].filter((job) => conditionsOf(state, job).length > 0)
      : [...state.all("namespace")].map(({ name }) => ({ namespace: name, jobId }));
  const seen = new Set<string>();
  const found: Step[][] = [];
  for (const start of starts) {
    if (seen.has(jobKey(start)) || !(namespaces?.includes(start.namespace) ?? true)) continue;
    const steps = inOrder(state, joinedTo(state, start));
    for (const step of steps) seen.add(jobKey(step));
    if (steps.length > 1) found.push(steps);
  }
  return found;
}
