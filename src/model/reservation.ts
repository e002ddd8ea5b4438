import type { JobRef } from "./job-record.ts";
import type { Stamped } from "./stamped.ts";

interface ReservedRoom extends Stamped, JobRef {
  /** Its place in the order in which the region's reservations were made, and its key. */
  readonly turn: number;
  readonly group: string;
  readonly nodeId: string;
  /** By the name of each dimension. */
  readonly amounts: Readonly<Record<string, number>>;
  /** The static ports, volumes and devices that it will need for itself. */
  readonly claims: readonly string[];
}

/** For an allocation that a drain or a rebalance moves. One that has to step aside first has two. */
export interface MoveReservation extends ReservedRoom {
  readonly purpose: "move";
  readonly allocId: string;
  readonly fromNodeId: string;
  /** The ids of the allocations that it expects to preempt. */
  readonly victims?: readonly string[];
}

/** For the job that is first in the queue. */
export interface QueueReservation extends ReservedRoom {
  readonly purpose: "queue";
  readonly versionId: number;
  /** How many allocations it is for. */
  readonly count: number;
  /** The index at which its job began to reserve. Of two jobs of one priority, the earlier comes first. */
  readonly since: number;
  /** Time limits show that the room will be free by then, so work that ends sooner may use it. */
  readonly startsAtMs?: number;
}

/** Room on a node that is promised to work which is not there yet. It binds only those who come after. */
export type Reservation = MoveReservation | QueueReservation;
