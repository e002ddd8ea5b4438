// What a submission leaves as it is in the job that runs.

import { withinBounds } from "../../model/autoscaling.ts";
import type { Job, TaskGroup } from "../../model/job/job.ts";
import { MAX_COUNT_AT_ONCE, MAX_COUNT_PER_JOB } from "../../model/job/limits.ts";
import { Refusal } from "../../model/refusal.ts";
import type { SubmittedJob } from "../commands.ts";

/** The specification that a submission gives, over the job's present one. */
export function withKeptSettings(submitted: SubmittedJob, present: Job | undefined): Job {
  const { job, preserveCounts = false, preserveResources = false } = submitted;
  const uncounted = new Set(submitted.uncounted);
  if (!present || !(preserveCounts || preserveResources || uncounted.size > 0)) return job;

  const presentGroups = new Map(present.TaskGroups.map((group) => [group.Name, group]));
  const keep = (group: TaskGroup): TaskGroup => {
    const old = presentGroups.get(group.Name);
    if (!old) return group;
    const Tasks = group.Tasks.map((task) => {
      const oldTask = preserveResources ? old.Tasks.find(({ Name }) => Name === task.Name) : undefined;
      return oldTask ? { ...task, Resources: oldTask.Resources } : task;
    });
    const keepsCount = preserveCounts || uncounted.has(group.Name);
    return { ...group, Count: keepsCount ? withinBounds(old.Count, group) : group.Count, Tasks };
  };
  return checkedCounts({ ...job, TaskGroups: job.TaskGroups.map(keep) });
}

export function checkedCounts(spec: Job): Job {
  const total = spec.TaskGroups.reduce((sum, group) => sum + group.Count, 0);
  const limit = spec.AllAtOnce ? MAX_COUNT_AT_ONCE : MAX_COUNT_PER_JOB;
  if (total <= limit) return spec;
  throw new Refusal(400, `Count: the job's groups add up to ${total}, over the limit of ${limit}`);
}
