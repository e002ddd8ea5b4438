import { type Allocation, allocationName, isActive, misplacement } from "../../model/allocation.ts";
import { isCurrentVersion, type JobRecord, jobKey } from "../../model/job-record.ts";
import { inWords, type Reason } from "../../model/reasons.ts";
import type { AllocationNote, Audit, DrainPreview, Move, RebalancePreview } from "../../model/replies/previews.ts";
import { type Changes, isDrained, planRebalance, type Rebalance, stopsLast } from "../../scheduler/index.ts";
import type { JobScope } from "../commands.ts";
import { saveAllocation, saveChanges } from "../core/allocations.ts";
import type { Context } from "../core/context.ts";
import { setDrain } from "../handlers/nodes.ts";
import type { QuestionInput } from "../questions.ts";
import type { State } from "../state/state.ts";
import { sendable } from "./budget.ts";
import { type DryRun, dryRun } from "./dry-run.ts";
import { tyingVolumes, writtenVolumes } from "./volume-ties.ts";

function jobsIn(state: State, { namespaces, jobId }: JobScope): JobRecord[] {
  return [...state.all("job")]
    .filter((job) => (namespaces?.includes(job.namespace) ?? true) && (jobId === null || job.jobId === jobId))
    .sort((a, b) => a.createIndex - b.createIndex);
}

function inOrder(allocs: Iterable<Allocation>): Allocation[] {
  const name = (alloc: Allocation): string => `${jobKey(alloc)}.${alloc.group}`;
  return [...allocs].sort(
    (a, b) => name(a).localeCompare(name(b)) || a.index - b.index || a.nodeName.localeCompare(b.nodeName),
  );
}

function noteOn(alloc: Allocation, Reason: string): AllocationNote {
  const { id: AllocID, namespace: Namespace, jobId: JobID, nodeName: Node } = alloc;
  return { AllocID, Namespace, JobID, Name: allocationName(alloc), Node, Reason };
}

function moveOf(state: State, alloc: Allocation, result: DryRun): Move | null {
  const verdict = result.verdicts.get(alloc.id);
  if (!verdict || !("diskLeftBehind" in verdict)) return null;
  const { next, reason, diskLeftBehind: DiskLeftBehind } = verdict;
  const { Node: From, ...note } = noteOn(alloc, inWords(reason));
  // It may have had to step aside first.
  const onward = result.verdicts.get(next.id)?.reason.code === "rebalance" ? moveOf(state, next, result) : null;
  const move = { ...note, From, To: onward?.To ?? next.nodeName, Surge: next.handover === "healthy", DiskLeftBehind };
  const VolumesLeftBehind = writtenVolumes(state, alloc);
  return VolumesLeftBehind.length > 0 ? { ...move, VolumesLeftBehind } : move;
}

function reasonToWait(alloc: Allocation, result: DryRun): Reason | undefined {
  const last = result.lastVerdicts.get(alloc.id);
  return last?.kind === "wait" || last?.kind === "blocked" ? last.reason : undefined;
}

function whyStranded(state: State, alloc: Allocation, wait: Reason | undefined, drained: readonly string[]): string {
  const cause = wait ?? { code: "message", text: "it cannot move yet" };
  const names = tyingVolumes(state, alloc, drained);
  return inWords(names.length > 0 ? { code: "tied-by-volume", names, cause } : cause);
}

export function previewDrain(context: Context, { nodeIds, spec }: QuestionInput<"previewDrain">): DrainPreview {
  const { state } = context;
  const result = dryRun(context, {
    promotes: false,
    involves: () => true,
    act: (scratch) => setDrain(scratch, { nodeIds, spec, markEligible: false, meta: null }),
  });

  const preview = {
    Moves: [] as Move[],
    Stranded: [] as AllocationNote[],
    Waits: [] as AllocationNote[],
    Stops: [] as AllocationNote[],
  };
  const residents = [...new Set(nodeIds)].flatMap((nodeId) => [...state.allocationsOnNode(nodeId)]);
  for (const alloc of inOrder(residents.filter((resident) => isActive(resident) && isDrained(resident, spec)))) {
    const verdict = result.verdicts.get(alloc.id);
    const move = moveOf(state, alloc, result);
    const wait = reasonToWait(alloc, result);
    if (move) preview.Moves.push(move);
    else if (stopsLast(alloc)) preview.Stops.push(noteOn(alloc, inWords({ code: "stops-last" })));
    else if (verdict?.kind === "stop" && !wait) preview.Stops.push(noteOn(alloc, inWords(verdict.reason)));
    else if (wait?.code === "may-finish") preview.Waits.push(noteOn(alloc, inWords(wait)));
    else preview.Stranded.push(noteOn(alloc, whyStranded(state, alloc, wait, nodeIds)));
  }
  const victims = result.victims.filter((victim) => state.allocation(victim.id));
  preview.Stops.push(...inOrder(victims).map((victim) => noteOn(victim, "preempted by work that moves to its node")));
  return preview;
}

/** Plans a rebalance and plays it out. Gives what it would write, and what comes of that. */
export function tryRebalance(context: Context, scope: JobScope): [Changes, RebalancePreview] {
  const { state, previews } = context;
  let plan: Rebalance = { changes: { allocations: [], reserved: [], released: [] }, stranded: new Map() };
  const result = dryRun(context, {
    promotes: false,
    involves: () => true,
    act: (scratch) => {
      plan = planRebalance(state, jobsIn(state, scope), {
        apply: (changes) => saveChanges(scratch, changes),
        beforeVisit: (job) => previews.spendOnPlanning(state, job),
      });
      for (const alloc of plan.changes.allocations) saveAllocation(scratch, alloc);
    },
  });

  const preview = { Moves: [] as Move[], Stranded: [] as AllocationNote[] };
  const movingIds = new Set(plan.changes.allocations.map(({ id }) => id));
  const concerned = [...new Set([...movingIds, ...plan.stranded.keys()])].flatMap((id) => state.allocation(id) ?? []);
  for (const { id } of result.victims) movingIds.delete(id);
  for (const alloc of inOrder(concerned)) {
    const move = movingIds.has(alloc.id) ? moveOf(state, alloc, result) : null;
    const obstacle = plan.stranded.get(alloc.id) ?? reasonToWait(alloc, result);
    if (move) preview.Moves.push(move);
    else if (obstacle) preview.Stranded.push(noteOn(alloc, inWords(obstacle)));
  }
  return [plan.changes, sendable(preview)];
}

export function previewRebalance(context: Context, scope: JobScope): RebalancePreview {
  const [, preview] = tryRebalance(context, scope);
  return preview;
}

export function audit({ state }: Context, scope: JobScope): Audit {
  const Misplaced: AllocationNote[] = [];
  const Outdated: AllocationNote[] = [];
  for (const job of jobsIn(state, scope)) {
    const isOutdated = (alloc: Allocation): boolean =>
      isActive(alloc) && !alloc.absence && !isCurrentVersion(job, alloc.versionId);
    const suspects = [...state.allocationsOfJob(job)].filter((alloc) => misplacement(alloc) || isOutdated(alloc));
    for (const alloc of inOrder(suspects)) {
      const misplaced = misplacement(alloc);
      if (misplaced) Misplaced.push(noteOn(alloc, inWords(misplaced)));
      if (isOutdated(alloc)) {
        Outdated.push(noteOn(alloc, `runs version ${alloc.jobVersion}, and the job is at version ${job.version}`));
      }
    }
  }
  return { Misplaced, Outdated };
}
