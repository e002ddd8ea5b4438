// Children come by the thousand, and must not crowd out the jobs that people submit. So they may use only a share of each
// of the region's limits, and those that have finished are collected early when any job needs their room.
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { CHILD_SHARE } from "../../model/region-limits.ts";
import { type Demand, portCount } from "../../scheduler/index.ts";
import { portsIn } from "../state/capacity.ts";
import { type State, shareOf } from "../state/state.ts";
import { collectJob } from "./collection.ts";
import type { Context } from "./context.ts";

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

/** Collects finished children until the job, which is stored already, and the allocations that it lacks have room. */
export function makeRoom(context: Context, job: JobRecord): void {
  const { state } = context;
  const { capacity } = state;
  if (job.status === "dead" || !state.children.oldestSpent()) return;
  const share = shareOf(job);
  const [allocations, ports] = [allocationsToAdd(state, job), portsToAdd(state, job)];
  collectChildrenUntil(
    context,
    () =>
      !capacity.passed("job", 0, share) &&
      !capacity.passed("version", 0, share) &&
      (allocations <= 0 || !capacity.passed("allocation", allocations, share)) &&
      (ports <= 0 || !capacity.portsPassed(ports, share)),
  );
}

/** For a launch, which no caller is there to be refused. False if collecting finished children does not make enough. */
export function makeRoomForChild(context: Context): boolean {
  const { capacity } = context.state;
  const hasRoom = (): boolean => !capacity.passed("job", 1, CHILD_SHARE) && !capacity.passed("version", 0, CHILD_SHARE);
  collectChildrenUntil(context, hasRoom);
  return hasRoom();
}

function collectChildrenUntil(context: Context, hasRoom: () => boolean): void {
  const { children } = context.state;
  for (let child = children.oldestSpent(); child && !hasRoom(); child = children.oldestSpent()) {
    collectJob(context, child);
  }
}
