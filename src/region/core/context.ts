import type { Trigger } from "../../model/evaluation.ts";
import type { Author } from "../../model/history.ts";
import { type JobRecord, type JobRef, jobKey } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { Refusal } from "../../model/refusal.ts";
import type { StepNote } from "../history/notes.ts";
import type { PreviewBudget } from "../previews/budget.ts";
import type { State } from "../state/state.ts";
import type { Usage } from "../usage/usage.ts";
import type { Agenda } from "./agenda.ts";
import type { Heartbeats } from "./heartbeats.ts";

/** All that one step of the state machine may read or change. */
export interface Context {
  readonly state: State;
  readonly agenda: Agenda;
  readonly previews: PreviewBudget;
  readonly usage: Usage;
  readonly nowMs: number;
  readonly newId: () => string;
  readonly heartbeats: Heartbeats;
  /** The shelved children that the command's idempotency tokens name, by `tokenKey`. */
  readonly shelvedByToken: ReadonlyMap<string, JobRecord>;
  /** Whoever gave the command, or else Drover. */
  readonly author: Author;
  /** What the history is to say beyond what `region/history` makes of the command and the writes. */
  readonly notes: StepNote[];
  /** False in a preview, whose clock stands still. */
  readonly timePasses: boolean;
  /** How much of the journal has had its consequences. */
  propagated: number;
}

/** What is left of a purged job only has to stop, and that frees room for all the others. */
const PURGED_JOB_PRIORITY = 101;
const LARGE_JOB_ALLOCATIONS = 100;
const GATHER_MS_PER_ALLOCATION = 2;
const MAX_GATHER_MS = 2000;

export function refOf(key: string): JobRef {
  const slash = key.indexOf("/");
  return { namespace: key.slice(0, slash), jobId: key.slice(slash + 1) };
}

export function evaluationPriority(state: State, ref: JobRef): number {
  return state.job(ref)?.priority ?? PURGED_JOB_PRIORITY;
}

export function markDirty({ state, agenda }: Context, ref: JobRef, trigger: Trigger, nodeId?: string): void {
  const priority = evaluationPriority(state, ref);
  agenda.markDirty({ namespace: ref.namespace, jobId: ref.jobId, priority, trigger, nodeId });
}

/**
 * For news that changes only a deployment's counts. An evaluation looks at every allocation, so a large job gathers such news
 * for a moment, or starting it would take time in the square of its size.
 */
export function noteProgress(context: Context, ref: JobRef): void {
  const { state, agenda, nowMs, timePasses } = context;
  const key = jobKey(ref);
  const { size } = state.indexes.allocationsOfJob.get(key);
  if (size < LARGE_JOB_ALLOCATIONS || !timePasses) {
    markDirty(context, ref, "deployment-watcher");
  } else if (!agenda.deadlines.has(`progress:${key}`)) {
    agenda.deadlines.set(`progress:${key}`, nowMs + Math.min(MAX_GATHER_MS, size * GATHER_MS_PER_ALLOCATION));
  }
}

export function requireJob({ state }: Context, ref: JobRef): JobRecord {
  const job = state.job(ref);
  if (!job) throw new Refusal(404, "job not found");
  return job;
}

export function requireNode({ state }: Context, nodeId: string): Node {
  const node = state.node(nodeId);
  if (!node) throw new Refusal(404, "node not found");
  return node;
}

export function expectHeartbeat({ agenda, heartbeats, nowMs }: Context, nodeId: string): void {
  heartbeats.hear(nodeId, nowMs);
  agenda.deadlines.set(`absence:${nodeId}`, null);
  if (!agenda.deadlines.has("silence:")) agenda.deadlines.set("silence:", nowMs + heartbeats.ttlMs);
}
