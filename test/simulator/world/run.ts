import type { Job, TaskGroup } from "../../../src/model/job/job.ts";
import type { Declared } from "../../../src/model/protocol/declaration.ts";
import type { AllocationReport } from "../../../src/model/protocol/report.ts";
import type { Assignment } from "../../../src/model/replies/agent.ts";

/** One allocation as it really is on its machine. */
export interface Run {
  assignment: Assignment;
  job: Job;
  /** The job as it was when the process started; undefined while there is no process. */
  process?: Job;
  /** What its disk holds; undefined if it has none. */
  data?: string;
  /** The region's last answer left it out. */
  isUnlisted?: boolean;
  /** When its `max_run_duration` is up. */
  deadlineMs?: number;
  report: AllocationReport;
  next?: { readonly name: string; readonly cancel: () => void };
}

export function groupOf({ job, assignment }: Pick<Run, "job" | "assignment">) {
  return job.TaskGroups.find(({ Name }) => Name === assignment.group) as TaskGroup;
}

export function hasEnded({ report }: Run) {
  return report.status === "complete" || report.status === "failed";
}

/** It has ended, and left a sticky disk. */
export function hasKeptDisk(run: Run) {
  const { Sticky, Migrate } = groupOf(run).EphemeralDisk;
  return hasEnded(run) && run.data !== undefined && (Sticky || Migrate);
}

export function declarationOf(run: Run): Declared {
  const { assignment, report } = run;
  const { id, namespace, jobId, group, index, versionId, createIndex = 0, createdAtMs = 0, retries } = assignment;
  const { diskReceived } = report;
  const isStopped = assignment.stopReason !== "" || (hasEnded(run) && !diskReceived);
  const ended = isStopped ? "stopped" : hasEnded(run) ? "complete" : "running";
  const outcome = report.status === "failed" ? "failed" : report.timedOut && ended === "complete" ? "timed-out" : ended;
  const past = {
    id,
    namespace,
    jobId,
    group,
    index,
    versionId,
    retries,
    createIndex,
    createdAtMs,
    outcome,
    diskReceived,
  } as const;
  if (hasEnded(run) && !hasKeptDisk(run)) return past;
  const { jobVersion, revision, ports, cores, devices, hasSlotDisk = false } = assignment;
  const state = { hasExited: hasEnded(run), diskBytes: hasKeptDisk(run) ? 1 : null };
  return {
    ...past,
    presence: { jobVersion, revision, ports, cores, devices, hasSlotDisk, ...state } as Declared["presence"],
  };
}

export function firstReport(id: string): AllocationReport {
  const progress = { prepared: false, health: null, restartWanted: 0, diskReceived: false, upload: null };
  return { id, sequence: 0, status: "pending", description: "", tasks: {}, checks: [], services: [], ...progress };
}
