import { allocationName, DISK_RETENTION_MS } from "../../model/allocation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { launchOf, nextLaunchMs } from "../../model/job/schedule.ts";
import { jobKey } from "../../model/job-record.ts";
import { Listing } from "./listing.ts";
import type { JobOutline, Outline, Work } from "./outline.ts";

// What a restore does to running work, slot by slot. The region's own records stand in for what its nodes will declare.

export interface Start {
  readonly Namespace: string;
  readonly JobID: string;
  readonly Name: string;
  /** Empty where the scheduler will choose. */
  readonly Node: string;
  readonly Reason: string;
}

export interface Stop extends Start {
  readonly AllocID: string;
}

export interface WorkChanges {
  /** How many allocations run on. */
  Kept: number;
  /** How many slots of batch work have finished since, and do not run again. */
  Finished: number;
  readonly Stops: Listing<Stop>;
  readonly Starts: Listing<Start>;
  /** Only the nodes or the scheduler can tell. */
  readonly MayStart: Listing<Start>;
}

type SlotName = Pick<Work, "namespace" | "jobId" | "jobType" | "group" | "index" | "nodeId" | "nodeName">;

interface Slot {
  readonly name: SlotName;
  /** Its allocations in the snapshot, and in the region. */
  readonly saved: Work[];
  readonly current: Work[];
}

const DISK_DAYS = DISK_RETENTION_MS / 86_400_000;

export function noWorkChanges(): WorkChanges {
  return { Kept: 0, Finished: 0, Stops: new Listing(), Starts: new Listing(), MayStart: new Listing() };
}

export function isActive({ progress }: Work): boolean {
  return progress === "active";
}

export function compareWork(snapshot: Outline, region: Outline, nowMs: number): WorkChanges {
  const comparison = new Comparison(snapshot, region);
  const slots = new Map<string, Slot>();
  const slotOf = (name: SlotName): Slot => {
    const slot = slots.get(slotKey(name)) ?? { name, saved: [], current: [] };
    slots.set(slotKey(name), slot);
    return slot;
  };
  for (const work of snapshot.work.values()) slotOf(work).saved.push(work);
  for (const work of region.work.values()) slotOf(work).current.push(work);

  for (const slot of slots.values()) comparison.judge(slot);
  for (const job of snapshot.jobs.values()) {
    comparison.judgeSchedule(job, nowMs);
    for (const name of countedSlots(snapshot, job)) {
      if (!slots.has(slotKey(name))) comparison.judge({ name, saved: [], current: [] });
    }
  }
  return comparison.changes;
}

function slotKey(name: SlotName): string {
  return JSON.stringify([jobKey(name), name.group, JOB_TYPES[name.jobType].onEveryNode ? name.nodeId : name.index]);
}

function* countedSlots(snapshot: Outline, job: JobOutline): Generator<SlotName> {
  if (JOB_TYPES[job.type].onEveryNode || !placesWork(job)) return;
  const { namespace, jobId, type: jobType } = job;
  for (const { name: group, count } of snapshot.versions.get(job.versionId)?.groups ?? []) {
    for (let index = 0; index < count; index++) {
      yield { namespace, jobId, jobType, group, index, nodeId: "", nodeName: "" };
    }
  }
}

function placesWork({ stop, periodic, parameterized }: JobOutline): boolean {
  return !stop && !periodic && !parameterized;
}

class Comparison {
  readonly changes = noWorkChanges();
  readonly #snapshot: Outline;
  readonly #region: Outline;

  constructor(snapshot: Outline, region: Outline) {
    this.#snapshot = snapshot;
    this.#region = region;
  }

  judge(slot: Slot): void {
    const job = this.#snapshot.jobs.get(jobKey(slot.name));
    const unwanted = this.#whyUnwanted(slot.name, job);
    const running = slot.current.filter(isActive);
    if (!job && this.#isLaunchedAgain(slot.name)) {
      this.changes.Kept += running.length;
      return;
    }
    if (!job || unwanted) {
      for (const work of running) this.#stop(work, `${unwanted}${this.#diskNote(work)}`);
      return;
    }

    const wasDone = slot.saved.some(({ role, progress }) => role === "holder" && progress === "finished");
    // Batch work that was placed since is as good as the snapshot's own, if it is of the same version.
    const counts = (work: Work): boolean =>
      this.#isSavedAsActive(work) ||
      (JOB_TYPES[job.type].runsToCompletion && !wasDone && work.versionId === job.versionId);
    const kept = running.filter(counts);
    this.changes.Kept += kept.length;
    for (const work of running) if (!counts(work)) this.#stop(work, this.#whyStopped(work, wasDone));
    if (wasDone) return;

    // What a later version has finished is not done again either.
    const hasFinished = (work: Work): boolean =>
      work.progress === "finished" && (counts(work) || work.createdAtMs >= job.submittedAtMs);
    if (JOB_TYPES[job.type].runsToCompletion && slot.current.some(hasFinished)) this.changes.Finished++;
    else this.#refill(slot, job, kept, kept.length < running.length);
  }

  judgeSchedule(job: JobOutline, nowMs: number): void {
    const periodic = this.#snapshot.versions.get(job.versionId)?.periodic;
    if (job.stop || job.parameterized || !periodic?.Enabled) return;
    const dueAtMs = nextLaunchMs(periodic, job.launchedThroughMs);
    if (dueAtMs === null || dueAtMs > nowMs) return;
    const Reason = "a launch has come due since; one is made, unless the latest runs or has finished";
    this.changes.MayStart.add({ Namespace: job.namespace, JobID: job.jobId, Name: job.jobId, Node: "", Reason });
  }

  /** A running child is made again from its periodic parent, if the snapshot has that as it is now. */
  #isLaunchedAgain({ namespace, jobId }: SlotName): boolean {
    const key = jobKey({ namespace, jobId: launchOf(jobId)?.parentId ?? "" });
    const parent = this.#snapshot.jobs.get(key);
    return parent?.periodic === true && !parent.stop && parent.versionId === this.#region.jobs.get(key)?.versionId;
  }

  #isSavedAsActive({ id }: Work): boolean {
    return this.#snapshot.work.get(id)?.progress === "active";
  }

  #whyUnwanted({ group, index }: SlotName, job: JobOutline | undefined): string | null {
    if (!job) return "the snapshot lacks its job";
    if (job.stop) return "the snapshot has its job as stopped";
    const count = placesWork(job) ? this.#snapshot.group(job.versionId, group)?.count : undefined;
    if (count === undefined) return "the snapshot's job lacks its group";
    return index < count ? null : `its group's count is ${count} in the snapshot`;
  }

  #diskNote({ versionId, group }: Work): string {
    return this.#region.group(versionId, group)?.isSticky ? `; its sticky disk is kept for ${DISK_DAYS} days` : "";
  }

  #whyStopped({ id }: Work, wasDone: boolean): string {
    if (this.#snapshot.work.has(id)) return "the snapshot has it as stopped";
    return wasDone ? "the snapshot has this work as finished" : "it was placed after the snapshot";
  }

  /** The job wants the slot, and its work is not done. */
  #refill(slot: Slot, job: JobOutline, kept: readonly Work[], stopsAny: boolean): void {
    const { Starts, MayStart } = this.changes;
    const isCanary = ({ id }: Work): boolean => this.#snapshot.work.get(id)?.role === "canary";
    const isSticky = this.#snapshot.group(job.versionId, slot.name.group)?.isSticky;
    const start = (reason: string): Start => {
      const Node = JOB_TYPES[job.type].onEveryNode ? slot.name.nodeName : "";
      return {
        ...named(slot.name),
        Node,
        Reason: isSticky ? `${reason}; it gets the newest sticky disk within reach` : reason,
      };
    };

    if (slot.saved.some((work) => isActive(work) && isCanary(work)) && !kept.some(isCanary)) {
      Starts.add({ ...start(""), Reason: "the snapshot has a canary here, which has ended since" });
    }
    // One on a silent node needs a replacement again, if it loses the one that it has.
    if (kept.some((work) => !isCanary(work) && !(work.isSilent && stopsAny))) return;

    const holder = slot.saved.find(({ role }) => role === "holder");
    if (holder?.progress === "failed" && !holder.awaitsRetry) return;
    const isKnown = holder && this.#region.work.has(holder.id);
    if (holder && this.#region.work.get(holder.id)?.progress === "failed" && isActive(holder)) {
      MayStart.add(start("it has failed since, so its reschedule policy decides"));
    } else if (holder && isActive(holder) && !isKnown && JOB_TYPES[job.type].runsToCompletion && !stopsAny) {
      MayStart.add(start("the region has forgotten it; it runs again unless its node knows that it finished"));
    } else if (holder) {
      Starts.add(start(stopsAny ? "in place of the one that stops" : "it has ended since"));
    } else if (stopsAny && slot.current.some((work) => isActive(work) && work.versionId === job.versionId)) {
      Starts.add(start("in place of the one that stops"));
    } else {
      MayStart.add(start("it has no place in the snapshot, and starts if a node can take it"));
    }
  }

  #stop(work: Work, Reason: string): void {
    this.changes.Stops.add({ AllocID: work.id, ...named(work), Node: work.nodeName, Reason });
  }
}

function named(name: SlotName): Pick<Start, "Namespace" | "JobID" | "Name"> {
  return { Namespace: name.namespace, JobID: name.jobId, Name: allocationName(name) };
}
