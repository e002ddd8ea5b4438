import type { AllocatedDevices } from "./device.ts";
import type { JobType } from "./job/job.ts";
import type { JobRef } from "./job-record.ts";
import type { CheckResult, TaskState } from "./protocol/report.ts";
import type { Reason } from "./reasons.ts";
import type { Stamped } from "./stamped.ts";

export type ReportedStatus = "pending" | "running" | "complete" | "failed";
export type ClientStatus = ReportedStatus | "lost" | "unknown";

/** `recovered` missed its healthy deadline, so it counts against its deployment, but it serves now. */
export type Health = "healthy" | "unhealthy" | "recovered";

export interface AllocatedPort {
  readonly label: string;
  readonly value: number;
  /** The port inside the task's network namespace: 0 if not mapped, -1 for the same as `value`. */
  readonly to: number;
  readonly hostIp: string;
  /** Set for a port from a task's own `resources.network` block. */
  readonly task?: string;
  /** The job set `ignore_collision`. */
  readonly shared?: true;
}

export interface Retry {
  readonly atMs: number;
  readonly delayMs: number;
  readonly previousId: string;
  readonly previousNodeId: string;
}

/** Where an allocation's ephemeral disk comes from. Absent once the agent has it in place. */
export interface DiskSource {
  readonly allocId: string;
  readonly via: "undecided" | "local" | "download" | "empty";
  /** Why the disk starts empty, for a task event. */
  readonly note?: string;
}

/** How long a node keeps a sticky disk that no successor has taken. */
export const DISK_RETENTION_MS = 7 * 24 * 3_600_000;

/** What a successor must reach before it takes the slot. */
export type Handover = "prepared" | "healthy";

/** None of these fields is set. */
type Without<Fields> = { readonly [Field in keyof Fields]?: undefined };

/**
 * A slot is stored in the allocations that have a role in it. Its holder keeps the role after it ends, so the slot's
 * completion, retries, version and disk are never collected while the job wants the slot. An `original` was the holder
 * until its node fell silent, and may be again.
 */
export type Role =
  | { readonly role?: undefined; readonly handover?: undefined }
  | { readonly role: "holder"; readonly handover?: undefined }
  | { readonly role: "successor"; readonly handover: Handover }
  | { readonly role: "canary"; readonly handover?: undefined }
  | { readonly role: "original"; readonly handover?: undefined };

/** What is still to be done about an allocation that nobody has stopped. */
export interface Intentions {
  /** Why its node no longer fits it. */
  readonly misplaced?: Reason;
  /** A rebalance asked for it to move. */
  readonly rebalance?: "misplaced" | "spread";
  /** Why it is still on a node that is draining. */
  readonly drainWait?: Reason;
  /** When it will be replaced, as it has failed. */
  readonly rescheduleAtMs?: number;
}

export interface StopDetails {
  readonly stopReason: Reason;
  /** A drain's deadline stopped this batch work. Half of it may be done, so it is not run again. */
  readonly cutShort?: true;
  /** It was stopped only because its node was silent, and that node has not been told yet. */
  readonly replacedUnheard?: true;
}

type Desired =
  | ({ readonly desired: "run" } & Intentions & Without<StopDetails>)
  | ({ readonly desired: "stop" | "evict" } & StopDetails & Without<Intentions>);

type Presence =
  | { readonly absence?: undefined; readonly stopsByMs?: undefined }
  | {
      /** Its node is silent; this hides `reported`. */
      readonly absence: "lost" | "unknown";
      /** By this time `stop_on_client_after` will have ended its tasks. Absent once that has passed. */
      readonly stopsByMs?: number;
    };

/** What it was placed as, and with. */
interface PlacedAs extends Stamped, JobRef {
  readonly id: string;
  readonly jobType: JobType;
  readonly group: string;
  /** The index in its group; 0 for system and sysbatch jobs. */
  readonly index: number;
  readonly versionId: number;
  readonly jobVersion: number;
  readonly nodeId: string;
  readonly nodeName: string;
  readonly evalId: string;
  readonly score: number;
  readonly createdAtMs: number;
  readonly deploymentId?: string;
  /** Placed as a canary and not yet promoted. */
  readonly canary?: true;
  readonly ports?: readonly AllocatedPort[];
  /** Reserved core ids by task name. */
  readonly cores?: Readonly<Record<string, readonly number[]>>;
  readonly devices?: readonly AllocatedDevices[];
  /** The ids of the allocations that it preempted. */
  readonly preempted?: readonly string[];
  /** It starts only once these have exited. */
  readonly waitsFor?: readonly string[];
}

/** How it follows the allocations that its slot had before, and is followed. */
interface Succession {
  readonly previousId?: string;
  /** Why it replaces `previousId`. */
  readonly placeReason?: Reason;
  readonly nextId?: string;
  readonly retries?: readonly Retry[];
  /** An operator asked for it to be replaced now, whatever its policy. */
  readonly forceReschedule?: true;
  /** It gave its slot up to move it off a node. */
  readonly migrated?: true;
  /** Its slot was disrupted on purpose and has not been healthy since. */
  readonly disrupted?: "update" | "move" | "restart";
}

/** What its agent is told, beside whether to run it. */
interface Instructions {
  /** Rises whenever the agent must hear of a change. */
  readonly revision: number;
  readonly skipShutdownDelay?: true;
  /** Its job was purged, or its drain's deadline has passed, so its `poststop` tasks may not go on for ever. */
  readonly limitPoststop?: true;
  /** Rises when health must be judged afresh; absent means 0. */
  readonly healthEpoch?: number;
  readonly restartGranted?: number;
}

/** What its agent has reported. */
export interface Progress {
  readonly reported: ReportedStatus;
  /** Of the last report, or 0 if its node has only declared it. */
  readonly reportSequence?: number;
  /** The number of the last of its tasks' failures and restarts that the history has. */
  readonly incidentsHeard?: number;
  /** Its images are pulled, and it could start at once. */
  readonly prepared?: true;
  /** When the region first heard that it runs. */
  readonly startedAtMs?: number;
  /** When the region learned that all its tasks had ended. Its claims last until then. */
  readonly exitedAtMs?: number;
  /** Of batch work that has exited: by task, leaving out those that the agent ended. */
  readonly exitCodes?: Readonly<Record<string, number>>;
  /** Its agent ended it for `max_run_duration`. It counts as `complete`, and so is not rescheduled. */
  readonly timedOut?: true;
  readonly health?: Health;
  readonly healthAtMs?: number;
  readonly restartWanted?: number;
  /** When a task that crashed was last started again, or will be, by its node's clock. */
  readonly crashRestartAtMs?: number;
  /** When its node fell silent. It outlasts `absence` until the returned node has reported on it. */
  readonly absentSinceMs?: number;
}

interface StickyDisk {
  readonly disk?: DiskSource;
  /** The state of its own disk's journey to R2. */
  readonly upload?: "wanted" | "done" | "failed";
  /** It has exited, and its folder still holds a sticky disk of this size. */
  readonly diskBytes?: number;
  /** It was the holder when its slot was given up. If the job wants the slot again, its disk is the slot's. */
  readonly leftSlotDisk?: true;
  /** Nothing needs its disk, which is kept until then. */
  readonly keptUntilMs?: number;
  /** Its agent is to delete its disk, which a successor has taken, an operator has deleted, or time has run out on. */
  readonly discardDisk?: true;
}

/** The fields that may have any value in any state. */
export interface AllocationFields extends PlacedAs, Succession, Instructions, Progress, StickyDisk {
  readonly modifiedAtMs: number;
  /** It has no role, no claims and no disk, and the region has forgotten it. */
  readonly retired?: true;
  /** It has exited, and has left memory with its job, but keeps its role. */
  readonly shelved?: true;
}

/**
 * Only `scheduler/slots/transitions.ts` changes its role or stops it. It is one flat object, without the fields that do
 * not apply, which keeps rows and memory small.
 */
export type Allocation = AllocationFields & Role & Desired & Presence;

/** The bulky part of an agent's report. It is stored beside the allocation and never held in memory. */
export interface AllocationDetails {
  readonly description: string;
  readonly tasks: Readonly<Record<string, TaskState>>;
  readonly checks: readonly CheckResult[];
}

export function clientStatus(alloc: Allocation): ClientStatus {
  return alloc.absence ?? alloc.reported;
}

export function hasExited(alloc: Allocation): boolean {
  return alloc.exitedAtMs !== undefined;
}

/** It runs, or will, and nobody has asked it to stop. */
export function isActive(alloc: Allocation): boolean {
  return alloc.desired === "run" && !hasExited(alloc);
}

/** Why it runs on a node that no longer fits it, if it does. */
export function misplacement(alloc: Allocation): Reason | undefined {
  return isActive(alloc) && !alloc.absence ? alloc.misplaced : undefined;
}

/** The id of the allocation that took its room, if one did. */
export function preemptedBy({ stopReason }: Allocation): string | undefined {
  return stopReason?.code === "preempted" ? stopReason.by : undefined;
}

/** The region knows its job only from its node, which could have made that up. So it is given no identity. */
export function isOnlyDeclared(alloc: Allocation): boolean {
  return alloc.versionId < 0;
}

export function allocationName(alloc: Pick<Allocation, "jobId" | "group" | "index">): string {
  return `${alloc.jobId}.${alloc.group}[${alloc.index}]`;
}
