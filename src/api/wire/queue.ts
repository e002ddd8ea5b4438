import { toNs } from "../../model/job/duration.ts";
import { inWords, type Reason } from "../../model/reasons.ts";
import type { QueueReply, WaitsFor, WorkloadReply } from "../../model/replies/queue.ts";
import type { ExplainedQueue, QueuedJob } from "../../region/questions.ts";
import { timestamp } from "./values.ts";

function waitsFor(reason: Reason): WaitsFor {
  switch (reason.code) {
    case "max-running":
      return "max_running";
    case "region-limit":
      return "region_limit";
    case "quota":
    case "after":
      return reason.code;
    case "reserved-for-queue":
      return "reservation";
    case "empty-pool":
    case "empty-datacenter":
      return "node";
    case "nodes-ruled-out":
      return Object.keys(reason.exhausted).length > 0 ? "room" : "node";
    case "all-at-once":
      return waitsFor(reason.cause);
    default:
      return "room";
  }
}

export function queueToWire({ jobs, total, tails }: ExplainedQueue): QueueReply {
  return {
    Jobs: jobs.map((job) => ({
      Position: job.position,
      Namespace: job.namespace,
      JobID: job.jobId,
      ParentID: job.parentId,
      Type: job.type,
      NodePool: job.pool,
      Priority: job.priority,
      Unplaced: job.unplaced,
      WaitsFor: waitsFor(job.reason),
      Reason: inWords(job.reason),
      HasReserved: job.hasReserved,
      WaitingSince: timestamp(job.sinceMs),
      StartsAt: timestamp(job.startsAtMs),
    })),
    Total: total,
    Tails: tails.map(({ namespace, parentId, pool, priority, count }) => ({
      Namespace: namespace,
      ParentID: parentId,
      NodePool: pool,
      Priority: priority,
      Count: count,
    })),
  };
}

export function workloadToWire(job: QueuedJob): WorkloadReply {
  return {
    JobID: job.jobId,
    Namespace: job.namespace,
    Status: "queued",
    Position: job.position ?? 0,
    CreatedAt: toNs(job.sinceMs),
    CreateIndex: job.createIndex,
    Tenant: job.namespace,
    BasePriority: job.priority,
    AdjustedPriority: job.priority,
    FairshareAdjustment: 0,
    AgeAdjustment: 0,
    CpuAdjustment: 0,
    MemoryAdjustment: 0,
  };
}
