import { z } from "zod";
import type { AllocatedPort, DiskSource } from "../allocation.ts";
import type { Job } from "../job/job.ts";
import type { HeartbeatReply } from "./registration.ts";

/** A point in a region's history: an index, and when the instance that gave it out had loaded. */
const positionSchema = z.object({ loadedAtMs: z.number(), index: z.int() });

/** The poll is held until something differs from what the agent says it has, for half the heartbeat TTL at most. */
export const pollRequestSchema = z.object({
  /** The revision of each allocation in the last reply, by id. */
  known: z.record(z.string().max(64), z.int()),
  /** `NodeView.revision` from the last reply; 0 at first, which is always answered at once. */
  nodeRevision: z.int(),
  /** For each watch key that a template depends on, the index at which it was last read. */
  watches: z.record(z.string().max(512), z.int()),
  /** The `machine.boot` that the agent registered with. A poll from another is refused, and is no heartbeat. */
  boot: z.string().max(64).optional(),
  /** The last `position` that the agent was given, by which a region finds that it runs on an older copy of its data. */
  lastOrders: positionSchema.optional(),
});

export type Position = z.infer<typeof positionSchema>;
export type PollRequest = z.infer<typeof pollRequestSchema>;

/** The poll is held for half the TTL. Giving up before the TTL ends leaves time to be heard on a new connection. */
export function pollTimeoutMs(heartbeatTtlMs: number): number {
  return heartbeatTtlMs / 2 + Math.max(heartbeatTtlMs / 4, 3000);
}

/** A region gives one TTL of grace when it comes back, and an agent's next try must fall within it. */
export function longestRetryMs(heartbeatTtlMs: number): number {
  return Math.min(10_000, heartbeatTtlMs / 4);
}

/** How the agent judges an allocation's health. A new epoch starts the judging afresh. */
export interface HealthPolicy {
  readonly epoch: number;
  /** With `manual` the agent gives no verdict. */
  readonly check: "checks" | "task_states" | "manual";
  readonly minHealthyMs: number;
  readonly deadlineMs: number;
}

/** All that an agent needs to know of one allocation. After each new revision it reports the allocation again. */
export interface Assignment {
  readonly id: string;
  readonly revision: number;
  readonly namespace: string;
  readonly jobId: string;
  readonly group: string;
  readonly index: number;
  /** The key into `PollReply.jobs`. It changes in an in-place update, which restarts nothing. */
  readonly versionId: number;
  readonly jobVersion: number;
  /** How often its slot has been rescheduled of late. */
  readonly retries?: number;
  /** These two, and `hasSlotDisk`, are for the agent to declare after a restore. Release 0.1.0 saved none of them. */
  readonly createIndex?: number;
  readonly createdAtMs?: number;
  /**
   * `prepare`: pull images, report `prepared`, and start nothing yet.
   * `run`: put the disk in place, then run the tasks.
   * `stop`: end the tasks, or never start them, and report `complete`. Keep the folder while it is assigned.
   */
  readonly action: "prepare" | "run" | "stop";
  readonly stopReason: string;
  readonly skipShutdownDelay: boolean;
  /** Its job was purged, or its drain's deadline has passed, so a `poststop` task may not go on for ever. */
  readonly limitPoststop?: true;
  readonly canary: boolean;
  readonly ports: readonly AllocatedPort[];
  readonly cores: Readonly<Record<string, readonly number[]>>;
  /** Whether tasks may use up to their `memory_max`. */
  readonly memoryOversubscription: boolean;
  /** Null for batch and sysbatch jobs. */
  readonly health: HealthPolicy | null;
  /** A template restart may go ahead once this reaches the `restartWanted` that the agent reported. */
  readonly restartGranted: number;
  /** The last report's `sequence`, which an agent that has lost its notes must count on from. */
  readonly reportSequence?: number;
  /** Where `alloc/data` and each task's `local` come from. Never `undecided` when the action is `run`. */
  readonly disk: DiskSource | null;
  /** Once the tasks have exited, send the disk to R2 and report `upload`. */
  readonly uploadDisk: boolean;
  /** The region's latest restore, which has none of the uploads from before it. */
  readonly restoreId?: string;
  readonly hasSlotDisk?: boolean;
  /** Once the tasks have exited, delete the disk. An agent never deletes a sticky disk without this. */
  readonly discardDisk?: true;
}

/** The parts of a node that the region decides. */
export interface NodeView {
  readonly revision: number;
  readonly meta: Readonly<Record<string, string>>;
  readonly draining: boolean;
  /** The latest restore, after which the revisions and indexes that the agent held mean nothing any more. */
  readonly restoreId?: string;
  readonly clusterId: string;
  /**
   * The region has been restored. Before it obeys anything, the agent declares these allocations, and all that were
   * made after this index.
   */
  readonly declare?: { readonly afterIndex: number; readonly allocIds: readonly string[] };
}

export interface PollReply extends HeartbeatReply {
  /** The node's whole set, as revisions by id. The agent declares whatever else runs or has a disk, and may collect the rest. */
  readonly allocations: Readonly<Record<string, number>>;
  /** Only those whose revision the agent lacks. */
  readonly assignments: readonly Assignment[];
  /** The specifications that `assignments` refer to, by version id. */
  readonly jobs: Readonly<Record<string, Job>>;
  readonly position: Position;
  readonly node: NodeView;
  /** The watch keys that may have changed since the given index. */
  readonly changed: readonly string[];
  /** Ids of relay requests (logs, files, exec, statistics) for the agent to dial out to. An id may come twice. */
  readonly relays: readonly string[];
  /** After a failed poll, wait a random part of this, so that a region that restarts is not met by every node at once. */
  readonly reconnectWithinMs: number;
}
