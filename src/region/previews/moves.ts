import { type Allocation, allocationName, isActive } from "../../model/allocation.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { AllocationNote, Audit, DrainPreview, Move, RebalancePreview } from "../../model/previews.ts";
import { planRebalance, type Rebalance } from "../../scheduler/moves/rebalance.ts";
import { isDrained } from "../../scheduler/reconcile/departure.ts";
import type { JobScope } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import type { Context } from "../core/context.ts";
import { setDrain } from "../handlers/nodes.ts";
import type { QuestionInput } from "../questions.ts";
import type { State } from "../state/state.ts";
import { sendable } from "./budget.ts";
import { type Outcome, rehearse } from "./rehearsal.ts";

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

function moveOf(alloc: Allocation, outcome: Outcome): Move | null {
  const fate = outcome.fates.get(alloc.id);
  if (!fate || !("diskLeftBehind" in fate)) return null;
  const { Node: From, ...note } = noteOn(alloc, fate.reason);
  return {
    ...note,
    From,
    To: (fate.next.itinerary && moveOf(fate.next, outcome)?.To) ?? fate.next.nodeName,
    Surge: fate.next.handover === "healthy",
    DiskLeftBehind: fate.diskLeftBehind,
  };
}

function strandedNote(alloc: Allocation, outcome: Outcome): AllocationNote {
  return noteOn(alloc, outcome.lastWords.get(alloc.id)?.reason ?? "it cannot move yet");
}

export function previewDrain(context: Context, { nodeIds, spec }: QuestionInput<"previewDrain">): DrainPreview {
  const { state } = context;
  const outcome = rehearse(context, {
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
    const fate = outcome.fates.get(alloc.id);
    const move = moveOf(alloc, outcome);
    const last = outcome.lastWords.get(alloc.id);
    if (move) preview.Moves.push(move);
    else if (alloc.jobType === "system") preview.Stops.push(noteOn(alloc, "system jobs stop last"));
    else if (fate?.kind === "stop" && last?.kind !== "wait") preview.Stops.push(noteOn(alloc, fate.reason));
    else if (last?.kind === "wait" && last.obstacle === "own-end") preview.Waits.push(noteOn(alloc, last.reason));
    else preview.Stranded.push(strandedNote(alloc, outcome));
  }
  const victims = outcome.victims.filter((victim) => state.allocation(victim.id));
  preview.Stops.push(...inOrder(victims).map((victim) => noteOn(victim, "preempted by work that moves to its node")));
  return preview;
}

/** The wish to move is stored on each allocation with its booking; its group's budget then sets the pace. */
export function bookRebalance(context: Context, moves: Rebalance["moves"]): void {
  for (const [alloc, itinerary] of moves) {
    saveAllocation(context, { ...alloc, rebalance: alloc.misplaced ? "misplaced" : "spread", itinerary });
  }
}

/** Plans a rebalance and plays it out. Gives the moves to book, and what comes of them. */
export function tryRebalance(context: Context, scope: JobScope): [Rebalance["moves"], RebalancePreview] {
  const { state, previews } = context;
  let plan: Rebalance = { moves: new Map(), stranded: new Map() };
  const outcome = rehearse(context, {
    promotes: false,
    involves: () => true,
    act: (scratch) => {
      const spend = (job: JobRecord): void => previews.spendOnPlanning(state, job);
      plan = planRebalance(state, [...state.all("allocation")], jobsIn(state, scope), spend);
      bookRebalance(scratch, plan.moves);
    },
  });

  const preview = { Moves: [] as Move[], Stranded: [] as AllocationNote[] };
  const victimIds = new Set(outcome.victims.map(({ id }) => id));
  for (const alloc of inOrder([...plan.moves.keys(), ...plan.stranded.keys()])) {
    const isPreempted = victimIds.has(alloc.id);
    const move = plan.moves.has(alloc) && !isPreempted ? moveOf(alloc, outcome) : null;
    const obstacle = plan.stranded.get(alloc);
    if (move) preview.Moves.push(move);
    else if (obstacle) preview.Stranded.push(noteOn(alloc, obstacle));
    else if (outcome.lastWords.get(alloc.id)?.kind === "wait") preview.Stranded.push(strandedNote(alloc, outcome));
  }
  return [plan.moves, sendable(preview)];
}

export function previewRebalance(context: Context, scope: JobScope): RebalancePreview {
  const [, preview] = tryRebalance(context, scope);
  return preview;
}

export function audit({ state }: Context, scope: JobScope): Audit {
  const Misplaced: AllocationNote[] = [];
  const Outdated: AllocationNote[] = [];
  for (const job of jobsIn(state, scope)) {
    const isSuspect = (alloc: Allocation): boolean =>
      alloc.misplaced !== undefined || alloc.versionId !== job.versionId;
    const suspects = [...state.allocationsOfJob(job)].filter(
      (alloc) => isActive(alloc) && !alloc.absence && isSuspect(alloc),
    );
    for (const alloc of inOrder(suspects)) {
      if (alloc.misplaced) Misplaced.push(noteOn(alloc, alloc.misplaced));
      if (alloc.versionId !== job.versionId) {
        Outdated.push(noteOn(alloc, `runs version ${alloc.jobVersion}, and the job is at version ${job.version}`));
      }
    }
  }
  return { Misplaced, Outdated };
}
