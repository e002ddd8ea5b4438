import type { JobType } from "./job/job.ts";
import type { JobRef } from "./job-record.ts";
import type { CheckResult, TaskState } from "./protocol/report.ts";
import type { Stamped } from "./stamped.ts";

/**
 * A slot is one index of a group or, for system and sysbatch jobs, one node. It is stored in the allocations that have
 * a role in it. Its holder keeps the role after it ends, so the slot's completion, retries, version and disk are never
 * collected while the job wants the slot. An `original` was the holder until its node fell silent, and may be again.
 */
export type SlotRole = "holder" | "successor" | "canary" | "original";

/** What a successor must reach before it takes the slot. Only release 0.1.0 stored `reconnect`, for a stand-in. */
export type Handover = "prepared" | "healthy" | "reconnect";

export type DesiredStatus = "run" | "stop" | "evict";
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

/** One booked move. A drain or a rebalance books all its moves as it starts, so their pace cannot change its outcome. */
export interface Leg {
  readonly nodeId: string;
  /** Its place in the order in which the region's moves were booked. */
  readonly turn: number;
  /** It has a place only once these jobs have made their moves of earlier turns. */
  readonly after?: readonly JobRef[];
}

/** Optional fields are absent from most allocations, which keeps rows and memory small. */
export interface Allocation extends Stamped {
  readonly id: string;
  readonly namespace: string;
  readonly jobId: string;
  readonly jobType: JobType;
  readonly group: string;
  /** The index in its group; 0 for system and sysbatch jobs. */
  readonly index: number;
  readonly versionId: number;
  readonly jobVersion: number;
  readonly nodeId: string;
  readonly nodeName: string;
  readonly evalId: string;
  readonly desired: DesiredStatus;
  readonly reported: ReportedStatus;
  /** Rises whenever the agent must hear of a change. */
  readonly revision: number;
  readonly score: number;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
  readonly role?: SlotRole;
  readonly handover?: Handover;
  readonly deploymentId?: string;
  /** Placed as a canary and not yet promoted. */
  readonly canary?: true;
  readonly ports?: readonly AllocatedPort[];
  /** Reserved core ids by task name. */
  readonly cores?: Readonly<Record<string, readonly number[]>>;
  /** Why it was placed, when it replaces `previousId`. */
  readonly placeReason?: string;
  readonly stopReason?: string;
  readonly skipShutdownDelay?: true;
  /** Its job was purged, or its drain's deadline has passed, so its `poststop` tasks may not go on for ever. */
  readonly limitPoststop?: true;
  readonly previousId?: string;
  readonly nextId?: string;
  readonly preemptedBy?: string;
  readonly preempted?: readonly string[];
  /** It starts only once these have exited. */
  readonly waitsFor?: readonly string[];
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
  /** Its node is silent; this hides `reported`. */
  readonly absence?: "lost" | "unknown";
  /** Outlasts `absence` until the returned node has reported on it. */
  readonly absentSinceMs?: number;
  /** Its node is silent, and by this time `stop_on_client_after` will have ended its tasks. Absent once that has passed. */
  readonly stopsByMs?: number;
  /** It was stopped only because its node was silent, and that node has not been told yet. */
  readonly replacedUnheard?: true;
  /** When the region learned that all its tasks had ended. Its claims last until then. */
  readonly exitedAtMs?: number;
  /** When the region first heard that it runs. */
  readonly startedAtMs?: number;
  /** Its images are pulled, and it could start at once. */
  readonly prepared?: true;
  readonly health?: Health;
  readonly healthAtMs?: number;
  /** Rises when health must be judged afresh; absent means 0. */
  readonly healthEpoch?: number;
  /** Its slot was disrupted on purpose and has not been healthy since. */
  readonly disrupted?: "update" | "move" | "restart";
  readonly restartWanted?: number;
  readonly restartGranted?: number;
  readonly reportSequence?: number;
  readonly retries?: readonly Retry[];
  /** An operator asked for a failed allocation to be replaced now, whatever its policy. */
  readonly forceReschedule?: true;
  /** When a failed allocation will be replaced. */
  readonly rescheduleAtMs?: number;
  /** A rebalance asked for it to move. */
  readonly rebalance?: "misplaced" | "spread";
  /** Its booked moves: one, unless it has to step aside first. With none, it may take only what nobody has booked. */
  readonly itinerary?: readonly Leg[];
  /** It was stopped to move its slot off a node, by a drain or a rebalance. */
  readonly migrated?: true;
  /** A drain's deadline stopped this batch work. Half of it may be done, so it is not run again. */
  readonly cutShort?: true;
  /** Why it is still on a node that is draining. */
  readonly drainWait?: string;
  /** What `drainWait` says is that no other node has a place for it. */
  readonly stranded?: true;
  /** Why its node no longer fits it. */
  readonly misplaced?: string;
  /** History: it has no role, no claims and no disk, and the region has forgotten it. */
  readonly retired?: true;
}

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

/** The region knows its job only from its node, which could have made that up. So it is given no identity. */
export function isOnlyDeclared(alloc: Allocation): boolean {
  return alloc.versionId < 0;
}

export function allocationName(alloc: Pick<Allocation, "jobId" | "group" | "index">): string {
  return `${alloc.jobId}.${alloc.group}[${alloc.index}]`;
}
