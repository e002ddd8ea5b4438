import { type JobRecord, jobKey, runsOnEveryNode } from "../../model/job-record.ts";
import { recordBytes } from "../../model/record-bytes.ts";
import type { Change, Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { HEADROOM, MAX_PENDING_BYTES, MAX_PORTS, SMALL_WRITE_BYTES } from "../../model/region-limits.ts";
import { type Demand, demandsOf, portCount } from "../../scheduler/placement/demand.ts";
import type { CommandName } from "../commands.ts";
import { portsIn } from "../state/capacity.ts";
import type { State } from "../state/state.ts";

/** These end work or report on it. They are how a full region gets room again, so no limit refuses them. */
const NEVER_REFUSED: ReadonlySet<CommandName> = new Set<CommandName>([
  "stopJob",
  "stopAllocation",
  "failDeployment",
  "reportAllocations",
  "purgeNode",
  "collectGarbage",
  "bootstrap",
]);

const JOB_ADVICE =
  '; finished jobs count until they are collected, which "nomad system gc" does at once, and so do the disks in "drover disk list"';
const ADVICE: { readonly [K in Kind]?: string } = { job: JOB_ADVICE, version: JOB_ADVICE, allocation: JOB_ADVICE };

/** Refuses a command whose writes, which are still in the journal, take the region past a limit. */
export function checkGrowth(state: State, command: CommandName): void {
  if (NEVER_REFUSED.has(command)) return;
  checkRoomInCommit(state);
  for (const change of state.journal) {
    if (change.deleted) continue;
    refuseIf(change.kind, passedBy(state, change));
    if (change.kind !== "job" || change.record.versionId === change.previous?.versionId) continue;
    checkAllocations(state, change.record, change.previous);
    checkPorts(state, change.record, change.previous);
  }
}

function checkAllocations(state: State, job: JobRecord, previous: JobRecord | undefined): void {
  const wanted = totalWanted(state, job, () => 1);
  if (wanted <= totalWanted(state, previous, () => 1)) return;
  const more = wanted - state.indexes.allocationsOfJob.get(jobKey(job)).size;
  if (more > 0) refuseIf("allocation", state.capacity.passed("allocation", more));
}

export function checkPorts(state: State, job: JobRecord, previous: JobRecord | undefined): void {
  const wanted = totalWanted(state, job, portCount);
  if (wanted <= totalWanted(state, previous, portCount)) return;
  const held = [...state.allocationsOfJob(job)].reduce((sum, alloc) => sum + portsIn(alloc), 0);
  if (state.capacity.ports - held + wanted <= MAX_PORTS) return;
  refuseIf("allocation", `the region's limit of ${MAX_PORTS} ports of live allocations`);
}

/** Writes gather while a commit is in flight, and a slow one would let them outgrow the region's memory. */
function checkRoomInCommit({ pendingBytes, journalBytes }: State): void {
  if (pendingBytes < MAX_PENDING_BYTES || journalBytes <= SMALL_WRITE_BYTES) return;
  const limit = `${MAX_PENDING_BYTES} bytes waiting for a commit`;
  throw new Refusal(429, `the region has reached its limit of ${limit}; try again shortly`);
}

/** Whether a periodic job may launch a child, which no caller is there to be refused. */
export function hasRoomForChild({ capacity }: State): boolean {
  return capacity.passed("job", 1) === null && capacity.passed("version") === null;
}

function passedBy({ capacity }: State, { kind, previous, record }: Change): string | null {
  if (!previous) return capacity.passed(kind);
  const limit = capacity.passed(kind, 0, HEADROOM);
  return limit !== null && kind !== "allocation" && recordBytes(record) > recordBytes(previous) ? limit : null;
}

/** How many a system job wants is known only once it is planned, so the scheduler holds those back itself. */
function totalWanted(state: State, job: JobRecord | undefined, perAllocation: (demand: Demand) => number): number {
  if (!job || job.stop || job.periodic || job.parameterized || runsOnEveryNode(job.type)) return 0;
  const demands = [...demandsOf(state.version(job.versionId)).values()];
  return demands.reduce((sum, demand) => sum + demand.group.Count * perAllocation(demand), 0);
}

function refuseIf(kind: Kind, limit: string | null): void {
  if (limit !== null) throw new Refusal(400, `this would pass ${limit}${ADVICE[kind] ?? ""}`);
}
