import * as z from "zod";

/** A point in a region's history: an index, and when the instance that gave it out had loaded. */
const positionSchema = z.object({ loadedAtMs: z.number(), index: z.int() });

/** The poll is held until something differs from what the agent says it has; over HTTP, for half the TTL at most. */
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
  /** How often the agent reports usage now, or 0. One that cannot measure it leaves this out, and is never asked. */
  usageEveryMs: z.number().optional(),
});

export type Position = z.infer<typeof positionSchema>;
export type PollRequest = z.infer<typeof pollRequestSchema>;

/** How late an answer may be. Giving up before the TTL ends leaves time to be heard on a new connection. */
export function answerPatienceMs(heartbeatTtlMs: number): number {
  return Math.max(heartbeatTtlMs / 4, 3000);
}

/** Over HTTP, the poll is held for half the TTL. */
export function pollTimeoutMs(heartbeatTtlMs: number): number {
  return heartbeatTtlMs / 2 + answerPatienceMs(heartbeatTtlMs);
}

/** A region gives one TTL of grace when it comes back, and an agent's next try must fall within it. */
export function longestRetryMs(heartbeatTtlMs: number): number {
  return Math.min(10_000, heartbeatTtlMs / 4);
}
