import type { Allocation } from "../../../src/model/allocation.ts";
import type { Change, Kind, Records } from "../../../src/model/records.ts";
import type { Reservation } from "../../../src/model/reservation.ts";
import type { Tables } from "../../../src/region/state/tables.ts";
import { isMeantToRun, Scene } from "./scene.ts";

export interface Shift {
  readonly before: Allocation;
  readonly after: Allocation;
}

/** One transaction of the region: a command, an evaluation or a deadline, with what came before and after it. */
export class Decision extends Scene {
  readonly nowMs: number;
  readonly placed: Allocation[] = [];
  readonly shifts: Shift[] = [];
  readonly #changedReservations: Reservation[] = [];
  readonly #shifted = new Map<string, Allocation>();
  readonly #firstChanges = new Map<string, Change>();

  constructor(records: Tables, changes: readonly Change[], nowMs: number) {
    super(records);
    this.nowMs = nowMs;
    const latest = new Map<string, Allocation>();
    for (const change of changes) {
      const name = `${change.kind}:${change.key}`;
      if (!this.#firstChanges.has(name)) this.#firstChanges.set(name, change);
      if (change.kind === "allocation") latest.set(change.key, change.record);
      if (change.kind === "reservation") this.#changedReservations.push(change.record);
    }
    for (const [id, after] of latest) {
      const before = this.before("allocation", id);
      if (before) this.shifts.push({ before, after });
      else this.placed.push(after);
      if (before) this.#shifted.set(id, after);
    }
  }

  get stops() {
    return this.shifts.filter(({ before, after }) => isMeantToRun(before) && after.desired !== "run");
  }

  /** It only notes what allocations have reported, and what follows for the counts. */
  get isRoutine() {
    const isSettled = ({ before, after }: Shift) =>
      before.desired === after.desired &&
      before.role === after.role &&
      before.versionId === after.versionId &&
      before.restartGranted === after.restartGranted;
    const touchesNodes = [...this.#firstChanges.values()].some(({ kind }) => kind === "node" || kind === "cluster");
    return this.placed.length === 0 && !touchesNodes && this.shifts.every(isSettled);
  }

  /** An allocation that was there before, as this decision has left it. Undefined if it did not touch it. */
  shifted(id: string | undefined) {
    return this.#shifted.get(id ?? "");
  }

  before<K extends Kind>(kind: K, key: string) {
    const change = this.#firstChanges.get(`${kind}:${key}`);
    return change ? (change.previous as Records[K] | undefined) : this.records.get(kind, key);
  }

  /** Those that there were before it, and those that it made. */
  reservationsSeen(): Reservation[] {
    return [...this.#changedReservations, ...this.records.all("reservation")];
  }

  /** A new allocation as it was placed, before a later pass could update it in place. */
  asPlaced({ id }: Allocation) {
    return this.#firstChanges.get(`allocation:${id}`)?.record as Allocation;
  }

  jobBefore({ namespace, jobId }: Allocation) {
    return this.before("job", `${namespace}/${jobId}`);
  }

  /** An evaluation that ends in an automatic revert acts for two versions, and only the second is seen. */
  changesVersionOf(alloc: Allocation) {
    return this.jobBefore(alloc)?.versionId !== this.job(alloc)?.versionId;
  }

  /** Whether it runs another version than the one that it follows. A scaling is one only for work that had failed. */
  isNewerThan(alloc: Allocation, previous: Allocation) {
    const since = this.jobBefore(alloc)?.currentSinceId ?? Infinity;
    const submittedAtMs = this.records.get("version", String(alloc.versionId))?.submittedAtMs ?? 0;
    const isFailed = previous.reported === "failed" && previous.desired === "run" && !previous.absence;
    const hadFailed = isFailed && (previous.exitedAtMs ?? Infinity) <= submittedAtMs && !alloc.retries;
    return alloc.versionId !== previous.versionId && (previous.versionId < since || hadFailed);
  }

  /** What a new allocation follows, as that was before. */
  predecessorOf({ previousId }: Allocation) {
    return previousId === undefined ? undefined : this.before("allocation", previousId);
  }
}
