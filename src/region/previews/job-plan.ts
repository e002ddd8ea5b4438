import type { AfterReason } from "../../model/after-reasons.ts";
import { type Allocation, allocationName, isActive } from "../../model/allocation.ts";
import type { Job } from "../../model/job/job.ts";
import { nextLaunchMs } from "../../model/job/schedule.ts";
import { inWords } from "../../model/reasons.ts";
import { roughBytes } from "../../model/record-bytes.ts";
import type { PlannedVerdict } from "../../model/replies/previews.ts";
import type { Verdict } from "../../scheduler/index.ts";
import type { SubmittedJob } from "../commands.ts";
import { type Context, markDirty } from "../core/context.ts";
import { checkAllocations } from "../core/growth.ts";
import { addVersion } from "../core/versions.ts";
import { storeJob } from "../handlers/jobs.ts";
import { withKeptSettings } from "../handlers/kept-settings.ts";
import type { GroupUpdates, JobPreview } from "../questions.ts";
import { type DryRun, dryRun } from "./dry-run.ts";

type Counts = { -readonly [Column in keyof GroupUpdates]: number };

interface Line extends PlannedVerdict {
  /** Null if it is counted nowhere. */
  readonly column: keyof GroupUpdates | null;
  readonly index: number;
}

const MAX_NAMES_IN_WARNING = 5;
/** Of its answer. Counts and failures always cover the whole change. */
const MAX_VERDICTS_BYTES = 16_000_000;

export function previewJob(context: Context, submitted: SubmittedJob): JobPreview {
  const { state, nowMs } = context;
  const ref = { namespace: submitted.job.Namespace, jobId: submitted.job.ID };
  const existing = state.job(ref);
  const previous = existing && state.version(existing.versionId).spec;
  const spec = withKeptSettings(submitted, previous);
  // A job that launches children is judged by what one of them would do.
  const launchesChildren =
    !spec.Stop && (spec.Periodic !== null || (spec.ParameterizedJob !== null && !spec.Dispatched));
  const subject = launchesChildren ? { ...ref, jobId: `${spec.ID}/next` } : ref;

  let awaits: AfterReason | undefined;
  const result = dryRun(context, {
    promotes: true,
    involves: ({ namespace, jobId }) => namespace === subject.namespace && jobId === subject.jobId,
    act: (scratch) => {
      const stored = storeJob(scratch, spec);
      const child = { ...spec, ID: subject.jobId, Periodic: null, ParameterizedJob: null };
      const job = launchesChildren ? addVersion(scratch, child) : stored;
      // A dry run holds all its allocations in memory too.
      checkAllocations(state, job, existing);
      // One that waits for others is judged by what it would do if it were let through now.
      awaits = job.awaits;
      if (awaits?.code === "after") state.put("job", { ...job, awaits: undefined });
      markDirty(scratch, subject, "job-register");
    },
  });

  const lines = [
    ...[...state.allocationsOfJob(subject)].flatMap((alloc) => lineFor(alloc, result)),
    ...result.placements.map(({ next, reason }) => newLine(next, "place", next.nodeName, inWords(reason))),
    ...result.unplaced.map(({ group, index, nodeId, reason }) => {
      const node = nodeId === null ? undefined : state.node(nodeId);
      const line = newLine({ jobId: subject.jobId, group, index }, "blocked", node?.name ?? "", inWords(reason));
      // A full node is a failure of a system job, and would be a create in every plan until it has room.
      return node ? { ...line, column: null } : line;
    }),
  ].sort((a, b) => a.Group.localeCompare(b.Group) || a.index - b.index || (a.From + a.To).localeCompare(b.From + b.To));

  const verdicts = listedVerdicts(lines);
  const unlisted = `The counts are complete, but only ${verdicts.length} of ${lines.length} allocations are listed.`;
  return {
    previous: previous ?? null,
    next: spec,
    jobModifyIndex: existing?.versionId ?? 0,
    updates: countUpdates(spec, lines, result),
    verdicts,
    failures: Object.fromEntries(result.failures),
    preempted: result.victims,
    warnings: [...afterWarnings(awaits), ...diskWarnings(lines), ...(verdicts.length < lines.length ? [unlisted] : [])],
    nextLaunchMs: spec.Periodic?.Enabled ? nextLaunchMs(spec.Periodic, nowMs) : null,
  };
}

function listedVerdicts(lines: readonly Line[]): PlannedVerdict[] {
  const verdicts: PlannedVerdict[] = [];
  let bytes = 0;
  for (const { column: _column, index: _index, ...verdict } of lines) {
    bytes += roughBytes(verdict);
    if (bytes > MAX_VERDICTS_BYTES) break;
    verdicts.push(verdict);
  }
  return verdicts;
}

function newLine(
  slot: Pick<Allocation, "jobId" | "group" | "index">,
  kind: "place" | "blocked",
  To: string,
  Reason: string,
): Line {
  const names = { AllocID: "", Name: allocationName(slot), Group: slot.group, index: slot.index };
  return { ...names, Verdict: kind, From: "", To, Reason, DiskLeftBehind: false, column: "place" };
}

function lineFor(alloc: Allocation, result: DryRun): Line[] {
  const verdict = result.verdicts.get(alloc.id);
  // Taking a finished allocation out of its slot stops nothing.
  if (!verdict || (verdict.kind === "stop" && !isActive(alloc))) return [];
  const names = { AllocID: alloc.id, Name: allocationName(alloc), Group: alloc.group, index: alloc.index };
  return [
    {
      ...names,
      From: alloc.nodeName,
      Reason: inWords(verdict.reason),
      To: "",
      DiskLeftBehind: false,
      ...effectOf(alloc, verdict),
    },
  ];
}

function effectOf(alloc: Allocation, verdict: Verdict): Pick<Line, "Verdict" | "column"> & Partial<Line> {
  switch (verdict.kind) {
    case "update":
    case "migrate":
    case "repair": {
      const Verdict = verdict.next.nodeId === alloc.nodeId ? "replace" : "move";
      const disruption = verdict.kind === "migrate" ? "migrate" : "destructive";
      const column = isActive(alloc) && !alloc.absence ? disruption : "place";
      return { Verdict, column, To: verdict.next.nodeName, DiskLeftBehind: verdict.diskLeftBehind };
    }
    case "in-place":
      return { Verdict: "in-place", column: "inPlace", To: alloc.nodeName };
    case "stop":
      return { Verdict: "stop", column: "stop" };
    case "blocked":
      return { Verdict: "blocked", column: isActive(alloc) && !alloc.absence ? "destructive" : "place" };
    case "keep":
    case "wait":
    case "place":
    case "unplaced":
      return { Verdict: "keep", column: "ignore", To: alloc.nodeName };
  }
}

function countUpdates(spec: Job, lines: readonly Line[], result: DryRun): Record<string, GroupUpdates> {
  const groups = new Map<string, Counts>();
  const of = (group: string): Counts => {
    const zero = { ignore: 0, place: 0, migrate: 0, stop: 0, inPlace: 0, destructive: 0, canary: 0, preemptions: 0 };
    if (!groups.has(group)) groups.set(group, zero);
    return groups.get(group) ?? zero;
  };
  for (const { Name } of spec.TaskGroups) of(Name);
  for (const { Group, column } of lines) {
    if (column) of(Group)[column]++;
  }
  for (const verdict of [...result.verdicts.values(), ...result.placements]) {
    if (!("next" in verdict)) continue;
    of(verdict.next.group).canary += Number(verdict.next.canary === true);
    of(verdict.next.group).preemptions += verdict.next.preempted?.length ?? 0;
  }
  return Object.fromEntries(groups);
}

function afterWarnings(awaits: AfterReason | undefined): string[] {
  if (!awaits) return [];
  if (awaits.code === "after-cannot-hold") return [`The job would be skipped: ${inWords(awaits)}.`];
  return [`The job would not start yet: ${inWords(awaits)}. This plan is what it would do if it could start now.`];
}

function diskWarnings(lines: readonly Line[]): string[] {
  const losers = lines.filter((line) => line.DiskLeftBehind);
  if (losers.length === 0) return [];
  const named = losers.slice(0, MAX_NAMES_IN_WARNING).map(({ Name, From }) => `${Name} on ${From}`);
  const more = losers.length > named.length ? ` and ${losers.length - named.length} more` : "";
  const remedy = "A disk follows a move only with ephemeral_disk { migrate = true }, and never goes to a canary.";
  return [
    `The sticky disk is left behind, and the new allocation starts empty, for ${named.join(", ")}${more}. ${remedy}`,
  ];
}
