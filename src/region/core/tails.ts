// Of the children that wait to be placed, only a head is in memory and in the scheduler's queue. The rest are its tail.
import type { JobRecord } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Tail } from "../../model/shelf.ts";
import type { ShelvedRecords } from "../../store/contract.ts";
import type { State } from "../state/state.ts";
import { type Context, markDirty } from "./context.ts";
import { propagate } from "./propagate.ts";
import { hasRoomForChild } from "./room.ts";
import { canLeaveMemory, isStillShelved, recallerOf, shelve, tailsOf } from "./shelves.ts";
import { allQueued } from "./summary.ts";

/** Heads are short once jobs take this share of the memory budget, so that each parent has one. */
const CROWDED_SHARE = 0.3;

function fullHeadSize({ memory, shelfLimits }: State): number {
  const jobBytes = memory.bytesOf("job") + memory.bytesOf("version") + memory.bytesOf("evaluation");
  return jobBytes > memory.budgetBytes * CROWDED_SHARE ? shelfLimits.crowdedHead : shelfLimits.head;
}

/** Of a child that has just been stored, and so counts in its head already. */
function belongsInTail(state: State, { tail }: JobRecord): boolean {
  if (tail === undefined) return false;
  if (state.get("shelf", tail) || state.children.headSize(tail) > fullHeadSize(state)) return true;
  return !hasRoomForChild(state, 0);
}

/** For a child that has just been dispatched or retried. False if it stays in memory, and so needs an evaluation. */
export function joinTail(context: Context, child: JobRecord): boolean {
  const { state } = context;
  if (!belongsInTail(state, child)) return false;
  if (child.version === 0) {
    putInTail(context, { ...child, summary: allQueued(context, child) });
  } else {
    // The allocations of its last run may yet become retired.
    propagate(context);
    if (!canLeaveMemory(state, child)) return false;
    putInTail(context, state.job(child) ?? child);
  }
  checkTails(state);
  return true;
}

export function putInTail(context: Context, child: JobRecord): void {
  const { tail: name, namespace, parentId, pool, priority } = child;
  if (name === undefined) throw new Error(`job ${child.jobId} has no tail`);
  const tail = { name, holds: "waiting", namespace, parentId, pool, priority, count: 0, bytes: 0 } as const;
  shelve(context, child, tail, child.versionId);
}

function checkTails(state: State): void {
  const { count, bytes } = state.shelfLimits.waiting;
  const tails = tailsOf(state);
  const refusal = (limit: string): Refusal =>
    new Refusal(
      400,
      `this would pass the region's limit of ${limit}; dispatch it when some have started, or stop some`,
    );
  if (tails.reduce((sum, tail) => sum + tail.count, 0) > count) throw refusal(`${count} waiting children`);
  if (tails.reduce((sum, tail) => sum + tail.bytes, 0) > bytes) throw refusal(`${bytes} bytes of waiting children`);
}

/** The tails whose heads are half empty, with how many children each head lacks. The most urgent come first. */
export function tailsToRead({ state, agenda }: Pick<Context, "state" | "agenda">): [Tail, number][] {
  if (state.count("shelf") === 0) return [];
  const full = fullHeadSize(state);
  const isLow = ({ name }: Tail): boolean =>
    state.children.headSize(name) <= full / 2 && !agenda.deadlines.has(`shelf:${name}`);
  const low = tailsOf(state).filter(isLow);
  if (low.length === 0 || !hasRoomForChild(state, 1)) return [];
  low.sort((a, b) => b.priority - a.priority || a.modifyIndex - b.modifyIndex);
  return low.map((tail) => [tail, full - state.children.headSize(tail.name)]);
}

/** Moves the front of a tail into its head. Each child then queues by the index of its dispatch. */
export function refillHead(context: Context, front: ShelvedRecords): void {
  const { state } = context;
  const recall = recallerOf(state, front);
  for (const child of front.jobs.filter((each) => isStillShelved(state, each))) {
    if (!hasRoomForChild(state, 1)) return;
    markDirty(context, recall(child), "job-register");
  }
}
