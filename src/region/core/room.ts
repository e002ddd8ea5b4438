// What jobs will take of the region's memory once they are placed.
import { sum } from "../../model/counts.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Demand } from "../../scheduler/index.ts";
import { expectedAllocationBytes, expectedServiceBytes } from "../state/heap-costs.ts";
import type { State } from "../state/state.ts";

/** With its version and its evaluation. */
const EXPECTED_CHILD_BYTES = 4000;

function bytesOfOne(demand: Demand): number {
  return expectedAllocationBytes(demand) + expectedServiceBytes(demand);
}

/** How many a system job wants is known only once it is planned, so the scheduler holds those back itself. */
function bytesWanted(state: State, job: JobRecord | undefined): number {
  if (!job || job.stop || job.periodic || job.parameterized || JOB_TYPES[job.type].onEveryNode) return 0;
  return sum([...state.demandsOf(job.versionId).values()].map((demand) => demand.group.Count * bytesOfOne(demand)));
}

/** For the allocations that the job wants beyond those that it has. None, unless it wants more than `previous` did. */
export function bytesToAdd(state: State, job: JobRecord, previous?: JobRecord): number {
  const wanted = bytesWanted(state, job);
  if (wanted <= bytesWanted(state, previous)) return 0;
  return wanted - sum(Array.from(state.allocationsOfJob(job), (alloc) => bytesOfOne(state.demandOf(alloc))));
}

/** Whether memory has room for the children that it holds, and `more`. */
export function hasRoomForChild({ memory }: State, more: number): boolean {
  return memory.hasRoom("children", more * EXPECTED_CHILD_BYTES);
}
