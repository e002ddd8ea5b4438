import { diffJobs } from "../../model/job/diff.ts";
import { own } from "../../model/own.ts";
import type { JobDiff } from "../../model/replies/diff.ts";
import type { PlanReply } from "../../model/replies/plan.ts";
import type { GroupUpdates, JobPreview } from "../../region/questions.ts";
import { allocationStub } from "./allocation.ts";
import { failuresToWire, updatesToWire } from "./evaluation.ts";
import { bulletList, mapValues, nullIfEmpty, timestamp } from "./values.ts";

export function planToWire(
  preview: JobPreview,
  warnings: readonly string[],
  withDiff: boolean,
): Omit<PlanReply, "Index"> {
  const preempted = preview.preempted.map((alloc) => allocationStub({ alloc, details: null, job: null }));
  return {
    JobModifyIndex: preview.jobModifyIndex,
    CreatedEvals: null,
    Diff: withDiff ? annotatedDiff(preview) : null,
    Annotations: {
      DesiredTGUpdates: mapValues(preview.updates, updatesToWire),
      PreemptedAllocs: nullIfEmpty(preempted),
    },
    FailedTGAllocs: failuresToWire(preview.failures, preview.next),
    NextPeriodicLaunch: timestamp(preview.nextLaunchMs),
    Warnings: bulletList("warning", [...warnings, ...preview.warnings]),
    Verdicts: preview.verdicts,
  };
}

function annotatedDiff(preview: JobPreview): JobDiff {
  const diff = diffJobs(preview.previous, preview.next, { contextual: true });
  const groups = diff.TaskGroups?.map((group) => {
    const updates = own(preview.updates, group.Name);
    return { ...group, Updates: updates ? countsInWords(updates) : null };
  });
  return { ...diff, TaskGroups: groups ?? null };
}

/** Nomad's CLI prints these keys as they are, and picks its colours by them. */
function countsInWords(updates: GroupUpdates): Record<string, number> | null {
  const counts = {
    ignore: updates.ignore,
    create: updates.place,
    migrate: updates.migrate,
    destroy: updates.stop,
    "in-place update": updates.inPlace,
    "create/destroy update": updates.destructive,
    canary: updates.canary,
  };
  return nullIfEmpty(Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0)));
}
