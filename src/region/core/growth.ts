import type { JobRecord } from "../../model/job-record.ts";
import type { Change, Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { CHILD_SHARE, HEADROOM, MAX_PENDING_BYTES, SMALL_WRITE_BYTES } from "../../model/region-limits.ts";
import type { CommandName } from "../commands.ts";
import { heldBytes } from "../state/capacity.ts";
import { type State, shareOf } from "../state/state.ts";
import { allocationsToAdd, portsToAdd } from "./room.ts";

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
    const isShelved = change.kind === "job" && !state.get("job", change.key);
    if (change.deleted || isShelved) continue;
    refuseIf(change.kind, passedBy(state, change));
    if (change.kind !== "job" || change.record.versionId === change.previous?.versionId) continue;
    checkNewVersion(state, change.record, change.previous);
  }
}

function checkNewVersion(state: State, job: JobRecord, previous: JobRecord | undefined): void {
  const { capacity } = state;
  if (job.parentId) {
    refuseJobIf(job, capacity.passed("job", 0, CHILD_SHARE) ?? capacity.passed("version", 0, CHILD_SHARE));
  }
  const allocations = allocationsToAdd(state, job, previous);
  if (allocations > 0) refuseJobIf(job, capacity.passed("allocation", allocations, shareOf(job)));
  checkPorts(state, job, previous);
}

export function checkPorts(state: State, job: JobRecord, previous: JobRecord | undefined): void {
  const ports = portsToAdd(state, job, previous);
  if (ports > 0) refuseJobIf(job, state.capacity.portsPassed(ports, shareOf(job)));
}

/** Writes gather while a commit is in flight, and a slow one would let them outgrow the region's memory. */
function checkRoomInCommit({ pendingBytes, journalBytes }: State): void {
  if (pendingBytes < MAX_PENDING_BYTES || journalBytes <= SMALL_WRITE_BYTES) return;
  const limit = `${MAX_PENDING_BYTES} bytes waiting for a commit`;
  throw new Refusal(429, `the region has reached its limit of ${limit}; try again shortly`);
}

function passedBy({ capacity }: State, { kind, previous, record }: Change): string | null {
  const isUpdate = kind === "version" && record.id > 0 && record.version > 0;
  if (!previous) return capacity.passed(kind, 0, isUpdate ? HEADROOM : 1);
  const limit = capacity.passed(kind, 0, HEADROOM);
  return limit !== null && kind !== "allocation" && heldBytes(kind, record) > heldBytes(kind, previous) ? limit : null;
}

function refuseJobIf(job: JobRecord, limit: string | null): void {
  const share = job.parentId
    ? `${CHILD_SHARE * 100}% of ${limit}, which is as far as dispatched and periodic jobs may go`
    : limit;
  if (limit !== null) refuseIf("job", share);
}

function refuseIf(kind: Kind, limit: string | null): void {
  if (limit !== null) throw new Refusal(400, `this would pass ${limit}${ADVICE[kind] ?? ""}`);
}
