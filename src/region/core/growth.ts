import { sum } from "../../model/counts.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Change, Kind } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { LIST_LIMITS, MAX_PENDING_BYTES, type MemoryPurpose, SMALL_WRITE_BYTES } from "../../model/region-limits.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { CommandName } from "../commands.ts";
import { heapCostOf } from "../state/heap-costs.ts";
import { inMegabytes, KIND_NAMES, type MemoryBudget } from "../state/memory-budget.ts";
import { purposeOf, type State } from "../state/state.ts";
import { bytesToAdd } from "./room.ts";

/** These end work or report on it. They are how a full region gets room again, so no limit refuses them. */
const NEVER_REFUSED: ReadonlySet<CommandName> = new Set<CommandName>([
  "stopJob",
  "stopAllocation",
  "failDeployment",
  "reportAllocations",
  "deleteVolume",
  "purgeNode",
  "collectGarbage",
  "bootstrap",
  "renewLock",
  "releaseLock",
]);

/** A volume that a node reports is there already, and people must be able to log in to a full region to mend it. */
const FIXED_PURPOSES: { readonly [Name in CommandName]?: MemoryPurpose } = {
  reportVolume: "repairs",
  login: "updates",
  createOneTimeToken: "updates",
};

/** These come of looking after what exists, so a new one is no new work. */
const BY_PRODUCTS: ReadonlySet<Kind> = new Set<Kind>([
  "version",
  "evaluation",
  "deployment",
  "allocation",
  "service",
  "reservation",
  "volumeClaim",
  "recentUse",
  "shelf",
  "endedJob",
  "collection",
  "revocation",
]);

/** A change to what exists that adds no more than this for each record, such as a drain or a scaling down, always fits. */
const SLIGHT_GROWTH_BYTES = 1500;
const LARGEST_USES = 4;
const ADVICE =
  'Finished jobs count until they are collected, which "nomad system gc" does at once, and so do the disks in "drover disk list"';

/** Refuses a command whose writes, which are still in the journal, take the region past a limit. */
export function checkGrowth(state: State, command: CommandName, recordBytesBefore: number): void {
  if (NEVER_REFUSED.has(command)) return;
  checkRoomInCommit(state);
  // Its agent would take a refusal for an order to stop, so the handler chooses what has to wait for room.
  if (command === "declareAllocations") return;
  const growth = state.memory.recordBytes - recordBytesBefore;
  let purpose: MemoryPurpose | null = growth > state.journal.length * SLIGHT_GROWTH_BYTES ? "updates" : null;
  let toPlace = 0;
  for (const change of state.journal) {
    // Retired records and shelved children take no memory.
    if (change.deleted || !state.get(change.kind, change.key)) continue;
    checkList(state, change);
    // However small a specification is, the one before stays for as long as anything runs it.
    if (change.kind === "version" && !change.previous && !change.record.derivation) purpose ??= "updates";
    const isNewVersion = change.kind === "job" && change.record.versionId !== change.previous?.versionId;
    const bytes = isNewVersion ? Math.max(0, bytesToAdd(state, change.record, change.previous)) : 0;
    toPlace += bytes;
    const isNewWork = bytes > 0 || (!change.previous && !BY_PRODUCTS.has(change.kind));
    if (isNewWork && purpose !== "children") purpose = change.kind === "job" ? purposeOf(change.record) : "new work";
  }
  if (!purpose) return;
  if (registersToDeclare(state, command)) checkRoomToReturn(state.memory);
  else checkRoom(state.memory, FIXED_PURPOSES[command] ?? purpose, growth, toPlace);
}

/** Such a node is no new work: until it has registered and declared, a restore may run its work a second time. */
function registersToDeclare(state: State, command: CommandName): boolean {
  const { restore } = state.cluster();
  if (!restore || (command !== "registerNode" && command !== "joinNode")) return false;
  return state.journal.some((change) => change.kind === "node" && change.record.restoreId !== restore.id);
}

/** An agent that has just started would exit on a 400, and leave its tasks unattended. */
function checkRoomToReturn(memory: MemoryBudget): void {
  if (memory.hasRoom("repairs", 0)) return;
  throw new Refusal(429, `this would pass ${memory.limitInWords("repairs")}; try again shortly`);
}

/** For a job that has been stored and not yet placed. */
export function checkAllocations(state: State, job: JobRecord, previous: JobRecord | undefined): void {
  const bytes = bytesToAdd(state, job, previous);
  if (bytes > 0) checkRoom(state.memory, purposeOf(job), 0, bytes);
}

/** The budget counts what was `written` already. */
function checkRoom(memory: MemoryBudget, purpose: MemoryPurpose, written: number, toPlace: number): void {
  if (memory.hasRoomNow(purpose, toPlace)) return;
  const uses = [...memory.uses()].filter(([, bytes]) => bytes > 0).sort(([, a], [, b]) => b - a);
  const largest = uses.slice(0, LARGEST_USES).map(([name, bytes]) => `${name} ${inMegabytes(bytes)}`);
  const inUse = inMegabytes(sum(uses.map(([, bytes]) => bytes)) - written);
  const figures = `it needs ${inMegabytes(Math.max(0, written) + toPlace)}, and ${inUse} is in use (${largest.join(", ")})`;
  const cause = `this would pass ${memory.limitInWords(purpose)}: ${figures}`;
  throw memory.hasRoom(purpose, toPlace)
    ? new Refusal(429, `${cause}; try again shortly`)
    : new Refusal(400, `${cause}. ${ADVICE}`);
}

/** Writes gather while a commit is in flight, and a slow one would let them outgrow the next. */
function checkRoomInCommit({ pendingBytes, journalBytes }: State): void {
  if (pendingBytes < MAX_PENDING_BYTES || journalBytes <= SMALL_WRITE_BYTES) return;
  const limit = `${MAX_PENDING_BYTES} bytes waiting for a commit`;
  throw new Refusal(429, `the region has reached its limit of ${limit}; try again shortly`);
}

function checkList(state: State, { kind, previous, record }: Change): void {
  const limit = LIST_LIMITS[kind];
  if (!limit) return;
  const refusal = (most: string): Refusal =>
    new Refusal(400, `this would pass the region's limit of ${most} ${KIND_NAMES[kind]}`);
  if (!previous && state.count(kind) > limit.count) throw refusal(`${limit.count}`);
  const hasGrown = heapCostOf(kind, record) > heapCostOf(kind, previous);
  if (hasGrown && state.memory.bytesOf(kind) > limit.megabytes * BYTES_PER_MB)
    throw refusal(`${limit.megabytes} MB of`);
}
