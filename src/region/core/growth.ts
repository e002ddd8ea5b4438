import { type JobRecord, jobKey, runsOnEveryNode } from "../../model/job-record.ts";
import { recordBytes } from "../../model/record-bytes.ts";
import type { Change, Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { HEADROOM, MAX_PENDING_BYTES, SMALL_WRITE_BYTES } from "../../model/region-limits.ts";
import type { CommandName } from "../commands.ts";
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

const JOB_ADVICE = '; finished jobs count until they are collected, which "nomad system gc" does at once';
const ADVICE: { readonly [K in Kind]?: string } = { job: JOB_ADVICE, version: JOB_ADVICE, allocation: JOB_ADVICE };

/** Refuses a command whose writes, which are still in the journal, take the region past a limit. */
export function checkGrowth(state: State, command: CommandName): void {
  if (NEVER_REFUSED.has(command)) return;
  checkRoomInCommit(state);
  for (const change of state.journal) {
    if (change.deleted) continue;
    refuseIf(change.kind, passedBy(state, change));
    if (change.kind !== "job" || change.record.versionId === change.previous?.versionId) continue;
    const wanted = allocationsWanted(state, change.record);
    if (wanted <= allocationsWanted(state, change.previous)) continue;
    const more = wanted - state.indexes.allocationsOfJob.get(jobKey(change.record)).size;
    if (more > 0) refuseIf("allocation", state.capacity.passed("allocation", more));
  }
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
function allocationsWanted(state: State, job: JobRecord | undefined): number {
  if (!job || job.stop || job.periodic || job.parameterized || runsOnEveryNode(job.type)) return 0;
  return state.version(job.versionId).spec.TaskGroups.reduce((sum, group) => sum + group.Count, 0);
}

function refuseIf(kind: Kind, limit: string | null): void {
  if (limit !== null) throw new Refusal(400, `this would pass ${limit}${ADVICE[kind] ?? ""}`);
}
