import { type Allocation, hasExited } from "../../model/allocation.ts";
import { awaitsPromotion } from "../../model/deployment.ts";
import type { PlacementFailure } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { Plan, Verdict } from "../../scheduler/index.ts";
import { isHealthy } from "../../scheduler/index.ts";
import { Agenda } from "../core/agenda.ts";
import { saveAllocation } from "../core/allocations.ts";
import { type Context, markDirty } from "../core/context.ts";
import { applyPlans } from "../core/evaluate.ts";
import { propagate } from "../core/propagate.ts";
import { type Evidence, withEvidence } from "../core/reports.ts";

/** After looking at this many allocations and nodes, a dry run stops going batch by batch and does the rest at once. */
const MAX_STEPWISE_WORK = 150_000;
const MAX_ROUNDS_AT_ONCE = 12;

/** A later verdict on an allocation stands unless an earlier one says more. */
const WEIGHT: Record<Verdict["kind"], number> = {
  keep: 0,
  wait: 0,
  blocked: 0,
  "in-place": 1,
  stop: 2,
  update: 3,
  migrate: 3,
  repair: 3,
  place: 3,
  unplaced: 3,
};

export interface Script {
  /** The change to try. */
  readonly act: (context: Context) => void;
  /** Whether canaries are promoted once they are healthy, as an operator would. */
  readonly promotes: boolean;
  /** Whether to evaluate a job that the change makes dirty. */
  readonly involves: (job: JobRef) => boolean;
}

/** What came of a dry run. */
export class DryRun {
  /** The weightiest verdict on each allocation, by id. */
  readonly verdicts = new Map<string, Verdict>();
  /** The verdict on each in the last pass that gave it one. */
  readonly lastVerdicts = new Map<string, Verdict>();
  readonly placements: Extract<Verdict, { kind: "place" }>[] = [];
  readonly victims: Allocation[] = [];
  /** These two are of the last pass. */
  unplaced: Extract<Verdict, { kind: "unplaced" }>[] = [];
  failures: ReadonlyMap<string, PlacementFailure> = new Map();

  observe(plan: Plan): void {
    this.failures = plan.failures;
    this.unplaced = plan.verdicts.filter((verdict) => verdict.kind === "unplaced");
    for (const verdict of plan.verdicts) {
      if (verdict.kind === "place") this.placements.push(verdict);
      if (!("alloc" in verdict)) continue;
      const earlier = this.verdicts.get(verdict.alloc.id);
      this.lastVerdicts.set(verdict.alloc.id, verdict);
      const stands = earlier && WEIGHT[earlier.kind] > 0 && WEIGHT[earlier.kind] >= WEIGHT[verdict.kind];
      if (!stands) this.verdicts.set(verdict.alloc.id, verdict);
    }
    const placed = new Set(
      plan.allocations.flatMap((alloc) => (alloc.createIndex === 0 ? (alloc.preempted ?? []) : [])),
    );
    this.victims.push(...plan.allocations.filter((alloc) => placed.has(alloc.id)));
  }
}

/**
 * Plays a change out on the real state, with the real planner and with agents that do at once whatever they are told,
 * and then takes it all back. A preview differs from the real thing only in having no commit.
 */
export function dryRun(real: Context, script: Script): DryRun {
  const { state } = real;
  real.previews.begin(real.nowMs);
  const savepoint = state.savepoint();
  const context = { ...real, agenda: new Agenda(state), timePasses: false, propagated: savepoint.length };
  const result = new DryRun();
  try {
    script.act(context);
    propagate(context);
    let work = 0;
    for (let roundsAtOnce = 0; context.agenda.next() && roundsAtOnce < MAX_ROUNDS_AT_ONCE; ) {
      const ignoreBudgets = work > MAX_STEPWISE_WORK;
      if (ignoreBudgets) roundsAtOnce++;
      work += playRound(context, script, result, ignoreBudgets);
    }
    return result;
  } finally {
    state.rollBack(savepoint);
  }
}

/** Gives the work that it took. */
function playRound(context: Context, script: Script, result: DryRun, ignoreBudgets: boolean): number {
  const { state, agenda } = context;
  const evaluated = new Map<string, JobRef>();
  let work = 0;
  for (let next = agenda.take(); next; next = agenda.take()) {
    const { job: dirty, maxStarts } = next;
    if (!script.involves(dirty)) continue;
    context.previews.spendOnPlanning(state, dirty);
    // Each real evaluation has an index of its own, by which those that follow are ordered.
    state.advance();
    applyPlans(context, dirty, {
      maxChanges: Infinity,
      maxStarts,
      ignoreBudgets,
      observe: (plan) => result.observe(plan),
    });
    propagate(context);
    evaluated.set(jobKey(dirty), dirty);
    work += 10 + state.count("node") + 2 * state.indexes.allocationsOfJob.get(jobKey(dirty)).size;
  }

  for (const job of evaluated.values()) {
    // The second turn starts what waited for the first turn's exits.
    for (let turn = 0; turn < 3 && actAsAgents(context, job); turn++) propagate(context);
    if (script.promotes) promoteHealthyCanaries(context, job);
  }
  return work;
}

/** True if any agent had something to do. */
function actAsAgents(context: Context, job: JobRef): boolean {
  const { state, nowMs } = context;
  const own = [...state.allocationsOfJob(job)];
  const awaited = own.flatMap((alloc) => alloc.waitsFor ?? []).flatMap((id) => state.allocation(id) ?? []);
  let acted = false;
  for (const alloc of new Set([...own, ...awaited])) {
    const evidence = state.node(alloc.nodeId)?.status === "ready" ? idealEvidence(alloc) : null;
    if (evidence) saveAllocation(context, withEvidence(alloc, evidence, nowMs));
    acted ||= evidence !== null;
  }
  return acted;
}

function idealEvidence(alloc: Allocation): Evidence | null {
  const base = { prepared: true, health: null, restartWanted: 0, diskReceived: false, upload: "done" } as const;
  if (hasExited(alloc)) return alloc.upload === "wanted" ? { ...base, status: alloc.reported } : null;
  if (alloc.desired !== "run") return { ...base, status: "complete" };
  if (alloc.waitsFor || alloc.disk?.via === "undecided") {
    return alloc.handover === "prepared" && !alloc.prepared ? { ...base, status: "pending" } : null;
  }
  const isJudged = JOB_TYPES[alloc.jobType].runsToCompletion || alloc.health !== undefined;
  if (isJudged && alloc.absentSinceMs === undefined && (alloc.reported === "running" || alloc.health)) return null;
  return { ...base, status: "running", diskReceived: true, health: { epoch: alloc.healthEpoch ?? 0, healthy: true } };
}

function promoteHealthyCanaries(context: Context, job: JobRef): void {
  const { state } = context;
  const deployment = state.latestDeployment(state.job(job));
  if (deployment?.status !== "running") return;
  for (const [name, group] of Object.entries(deployment.groups)) {
    const healthy = group.canaryIds.filter((id) => isHealthy(state.allocation(id))).length;
    if (!awaitsPromotion(group) || healthy < group.desiredCanaries) continue;
    const latest = state.deployment(deployment.id) ?? deployment;
    state.put("deployment", { ...latest, groups: { ...latest.groups, [name]: { ...group, promoted: true } } });
    markDirty(context, job, "deployment-watcher");
  }
}
