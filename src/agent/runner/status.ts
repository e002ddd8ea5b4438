import type { Job } from "../../model/job/job.ts";
import { type AllocationReport, STATUS_DESCRIPTIONS, TIMED_OUT_DESCRIPTION } from "../../model/protocol/report.ts";
import type { AllocProgress } from "./progress.ts";

type Status = Pick<AllocationReport, "status" | "description" | "timedOut">;

/** An allocation that is ending stays `running` until it has finished, as it still holds its ports. */
export function statusOf(
  { tasks, begun, abandoned, timedOut, finishedAtMs }: AllocProgress,
  job: Job,
  isEnding: boolean,
): Status {
  if (finishedAtMs === null) {
    const isRunning = (begun && isEnding) || tasks.some(({ state }) => state.state === "running");
    const status = isRunning ? "running" : "pending";
    return { status, description: STATUS_DESCRIPTIONS[status] };
  }
  // The region would take `complete` to mean that the work is done.
  const isCutShort = abandoned !== null && job.Type === "batch";
  const status = isCutShort || tasks.some(({ state }) => state.failed) ? "failed" : "complete";
  if (timedOut && status === "complete") return { status, timedOut, description: TIMED_OUT_DESCRIPTION };
  return { status, description: abandoned ?? STATUS_DESCRIPTIONS[status] };
}
