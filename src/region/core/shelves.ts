// How a child leaves memory for a shelf, and comes back. Each is one write, in the same commit as the shelf's count.
import type { Allocation } from "../../model/allocation.ts";
import { storedForm } from "../../model/codec.ts";
import { withSpec } from "../../model/derived-version.ts";
import { launchOf } from "../../model/job/schedule.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import { jsonBytes } from "../../model/record-bytes.ts";
import { finishedShelfName, type Shelf, type Tail } from "../../model/shelf.ts";
import type { Unstamped } from "../../model/stamped.ts";
import type { ShelvedRecords } from "../../store/contract.ts";
import { isOnNode, tokenOf } from "../state/children.ts";
import type { State } from "../state/state.ts";
import type { Context } from "./context.ts";

/** What a shelf would be with nothing on it. */
export type EmptyShelf = Unstamped<Shelf> & { readonly count: 0; readonly bytes: 0 };

export function tailsOf(state: State): Tail[] {
  return [...state.all("shelf")].filter((shelf) => shelf.holds === "waiting");
}

/** Whether nothing in memory, and nothing on a node, still depends on the job. */
export function canLeaveMemory(state: State, job: JobRecord): boolean {
  const { evaluationsOfJob, dependants } = state.indexes;
  if (state.followers.has(job)) return false;
  if (evaluationsOfJob.get(jobKey(job)).size > 0 || state.ledger.reservations.ofJob(job).length > 0) return false;
  // A disk in R2 is deleted when its allocation is retired, which a shelved one never is.
  const isNeeded = (alloc: Allocation): boolean =>
    isOnNode(alloc) || alloc.upload !== undefined || dependants.get(alloc.id).size > 0;
  return ![...state.allocationsOfJob(job)].some(isNeeded);
}

/** Its allocations go with it, and keep their roles, so that its slots are as they were if it is recalled. */
export function shelve({ state, agenda }: Context, job: JobRecord, empty: EmptyShelf, turn: number): void {
  const version = state.version(job.versionId);
  const bytes = jsonBytes(storedForm("version", version));
  for (const alloc of [...state.allocationsOfJob(job)]) state.put("allocation", { ...alloc, shelved: true });
  state.put("job", { ...job, shelved: { shelf: empty.name, turn, bytes, token: tokenOf(version) } });
  const shelf = state.get("shelf", empty.name) ?? empty;
  state.put("shelf", { ...shelf, count: shelf.count + 1, bytes: shelf.bytes + bytes });
  agenda.markClean(job);
}

/** For a child that `spent` lists. One that cannot go yet is listed again after the next slice of work. */
export function shelveFinished(context: Context, child: JobRecord): void {
  const { state, agenda, nowMs } = context;
  if (!canLeaveMemory(state, child)) return;
  const launch = launchOf(child.jobId);
  if (launch) {
    // A launch is named after its second. Once that is over, only a parent that is late could take the name again.
    const secondEndsMs = launch.atMs + 1000;
    if (nowMs < secondEndsMs) {
      agenda.deadlines.set(`job:${jobKey(child)}`, secondEndsMs);
      return;
    }
    const parent = state.job({ namespace: child.namespace, jobId: child.parentId });
    if (parent && launch.atMs > (parent.shelvedLaunchMs ?? 0))
      state.put("job", { ...parent, shelvedLaunchMs: launch.atMs });
  }
  const { namespace } = child;
  const shelf = { name: finishedShelfName(namespace), holds: "finished", namespace, count: 0, bytes: 0 } as const;
  shelve(context, child, shelf, child.statusUpdatedAtMs);
}

/** Takes a child that storage has shelved off its shelf's count. */
export function takeOffShelf(state: State, { shelved }: JobRecord): void {
  const shelf = shelved && state.get("shelf", shelved.shelf);
  if (!shelf) return;
  if (shelf.count > 1) state.put("shelf", { ...shelf, count: shelf.count - 1, bytes: shelf.bytes - shelved.bytes });
  else state.delete("shelf", shelf.name);
}

/** Whether what storage says of a shelved child is still so. */
export function isStillShelved(state: State, child: JobRecord): boolean {
  return !state.job(child) && !state.isPending("job", jobKey(child));
}

/** Brings shelved children back into memory, one by one, from the records that were read with them. */
export function recallerOf(state: State, { versions, allocations }: ShelvedRecords): (child: JobRecord) => JobRecord {
  const storedVersions = new Map(versions.map((version) => [version.id, version]));
  const allocationsOf = new Map<string, Allocation[]>();
  for (const alloc of allocations) {
    const ofJob = allocationsOf.get(jobKey(alloc)) ?? [];
    ofJob.push(alloc);
    allocationsOf.set(jobKey(alloc), ofJob);
  }

  const holdVersion = (id: number): void => {
    if (state.get("version", String(id))) return;
    const stored = storedVersions.get(id);
    if (stored?.derivation) holdVersion(stored.derivation.baseId);
    const version = stored && withSpec(stored, (baseId) => state.version(baseId));
    if (!version) throw new Error(`job version ${id} is shelved but not stored`);
    state.load("version", version);
  };

  return (child) => {
    const allocs = allocationsOf.get(jobKey(child)) ?? [];
    for (const { versionId } of [child, ...allocs]) holdVersion(versionId);
    if (child.stableVersionId !== null) holdVersion(child.stableVersionId);
    takeOffShelf(state, child);
    const job = state.recall("job", child, { ...child, shelved: undefined });
    for (const alloc of allocs) state.recall("allocation", alloc, { ...alloc, shelved: undefined });
    return job;
  };
}
