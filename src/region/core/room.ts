// Children come by the thousand, and must not crowd out the jobs that people submit. So they may use only a share of each
// of the region's limits.
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { CHILD_SHARE } from "../../model/region-limits.ts";
import { type Demand, portCount } from "../../scheduler/index.ts";
import { portsIn } from "../state/capacity.ts";
import type { State } from "../state/state.ts";

/** How many a system job wants is known only once it is planned, so the scheduler holds those back itself. */
function totalWanted(state: State, job: JobRecord | undefined, perAllocation: (demand: Demand) => number): number {
  if (!job || job.stop || job.periodic || job.parameterized || JOB_TYPES[job.type].onEveryNode) return 0;
  const demands = [...state.demandsOf(job.versionId).values()];
  return demands.reduce((sum, demand) => sum + demand.group.Count * perAllocation(demand), 0);
}

/** How many allocations the job wants beyond those that it has. None, unless it wants more than `previous` did. */
export function allocationsToAdd(state: State, job: JobRecord, previous?: JobRecord): number {
  const wanted = totalWanted(state, job, () => 1);
  if (wanted <= totalWanted(state, previous, () => 1)) return 0;
  return wanted - state.indexes.allocationsOfJob.get(jobKey(job)).size;
}

/** The same for their ports. */
export function portsToAdd(state: State, job: JobRecord, previous?: JobRecord): number {
  const wanted = totalWanted(state, job, portCount);
  if (wanted <= totalWanted(state, previous, portCount)) return 0;
  return wanted - [...state.allocationsOfJob(job)].reduce((sum, alloc) => sum + portsIn(alloc), 0);
}

/** Whether memory has room for the children that it holds, and `more`. */
export function hasRoomForChild({ capacity }: State, more: number): boolean {
  const limit = capacity.passed("job", more, CHILD_SHARE) ?? capacity.passed("version", 0, CHILD_SHARE);
  return limit === null && capacity.portsPassed(0, CHILD_SHARE) === null;
}
