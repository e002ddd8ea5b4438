import { type JobRef, jobKey } from "../../model/job-record.ts";
import { SINGLETON } from "../../model/records.ts";
import type { Commit } from "../../store/contract.ts";
import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import { HANDLERS } from "../handlers/table.ts";
import { PreviewBudget } from "../previews/budget.ts";
import { ANSWERS } from "../previews/table.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import type { State } from "../state/state.ts";
import { Agenda, type DeadlineKey } from "./agenda.ts";
import { storeBuiltIns } from "./built-ins.ts";
import { collect } from "./collection.ts";
import { type Context, expectHeartbeat, markDirty, requireNode } from "./context.ts";
import { evaluate } from "./evaluate.ts";
import { checkGrowth } from "./growth.ts";
import { completeDrain, markReturned, markSilent } from "./nodes.ts";
import { propagate } from "./propagate.ts";

/** Scheduling pauses when this many records wait for a commit, which makes about half a megabyte. */
const MAX_PENDING_RECORDS = 1000;
/** A larger job goes on in a later slice, where it has to look at its allocations again. */
const MAX_CHANGES_PER_EVALUATION = 2000;
/** One slice looks at about this many allocations and nodes before requests are served again. */
const MAX_WORK_PER_SLICE = 20_000;

export interface CoreSettings {
  readonly heartbeatTtlMs: number;
  readonly newId: () => string;
  /** Told of a broken invariant in one job's evaluation. That job is tried again later; the others go on. */
  readonly onFault: (error: unknown) => void;
}

const FAULT_RETRY_MS = 60_000;

function refOf(key: string): JobRef {
  const slash = key.indexOf("/");
  return { namespace: key.slice(0, slash), jobId: key.slice(slash + 1) };
}

/** The region as a deterministic state machine: a command and the time go in, changed records come out. */
export class RegionCore {
  readonly state: State;
  evaluations = 0;
  readonly #agenda = new Agenda();
  readonly #previews = new PreviewBudget();
  readonly #settings: CoreSettings;
  #cutIndex: number;

  /** Takes over freshly loaded state. Every job is looked at again, and every ready node gets one TTL of grace. */
  constructor(state: State, settings: CoreSettings, nowMs: number) {
    this.state = state;
    this.#settings = settings;
    this.#cutIndex = state.index;
    this.#agenda.deadlines.set("collection:", state.get("collection", SINGLETON)?.dueAtMs ?? null);
    this.#transact(nowMs, (context) => {
      storeBuiltIns(state);
      for (const node of state.all("node")) {
        if (node.status === "ready") expectHeartbeat(context, node.id);
        if (node.drain) this.#agenda.deadlines.set(`drain:${node.id}`, nowMs);
      }
      for (const open of state.all("evaluation")) markDirty(context, open, open.trigger);
      for (const job of state.all("job")) markDirty(context, job, "scheduled");
      for (const key of state.indexes.allocationsOfJob.keys()) markDirty(context, refOf(key), "job-deregister");
    });
  }

  /** A command that throws, with a `Refusal` or otherwise, changes nothing. */
  execute<Name extends CommandName>(name: Name, input: CommandInput<Name>, nowMs: number): CommandResult<Name> {
    const result = this.#transact(nowMs, (context) => {
      const handled = HANDLERS[name](context, input);
      checkGrowth(this.state, name);
      return handled;
    });
    // A stale instance may find nothing to do where the true state has work, so even this answer must pass the fence.
    if (!this.#hasUncutIndex()) this.state.advance();
    return result;
  }

  ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>, nowMs: number): Answer<Name> {
    return ANSWERS[name](this.#context(nowMs), input);
  }

  /** A sign of life is never stored, unless it brings the node back. */
  heardFrom(nodeId: string, nowMs: number): void {
    this.#transact(nowMs, (context) => {
      const node = requireNode(context, nodeId);
      if (node.status !== "ready") markReturned(context, node);
      expectHeartbeat(context, nodeId);
    });
  }

  nextDeadlineMs(): number | null {
    return this.#agenda.deadlines.nextMs();
  }

  /** The priority of the next evaluation, or null if none waits. */
  get waitingPriority(): number | null {
    return this.#hasEvaluations() ? (this.#agenda.nextDirtyJob()?.priority ?? null) : null;
  }

  hasWork(nowMs: number): boolean {
    return this.#hasUncutIndex() || this.#hasEvaluations() || (this.nextDeadlineMs() ?? Infinity) <= nowMs;
  }

  /** One bounded slice: the deadlines that have come, then evaluations by priority. */
  work(nowMs: number): void {
    const { state } = this;
    const agenda = this.#agenda;
    const room = (): number => MAX_PENDING_RECORDS - state.pendingCount;
    while (room() > 0) {
      const due = agenda.deadlines.takeDue(nowMs);
      if (!due) break;
      this.#transact(nowMs, (context) => meetDeadline(context, due));
    }

    for (let work = 0; work < MAX_WORK_PER_SLICE && room() > 0 && this.#hasEvaluations(); ) {
      const dirty = agenda.takeDirtyJob();
      if (!dirty) break;
      const pendingBefore = state.pendingCount;
      try {
        this.#transact(nowMs, (context) =>
          evaluate(context, dirty, { maxChanges: MAX_CHANGES_PER_EVALUATION, ignoreBudgets: false }),
        );
      } catch (error) {
        agenda.markClean(dirty);
        agenda.deadlines.set(`job:${jobKey(dirty)}`, nowMs + FAULT_RETRY_MS);
        this.#settings.onFault(error);
      }
      this.evaluations++;
      const key = jobKey(dirty);
      const mayHaveScanned = state.pendingCount > pendingBefore || state.indexes.evaluationsOfJob.get(key).size > 0;
      work += 10 + state.indexes.allocationsOfJob.get(key).size + (mayHaveScanned ? state.count("node") : 0);
    }
  }

  /** Everything accepted since the last cut, or null if there is nothing. */
  cut(): Pick<Commit, "index" | "changes" | "collectThroughMs"> | null {
    if (!this.#hasUncutIndex()) return null;
    this.#cutIndex = this.state.index;
    const { collectThroughMs } = this.#agenda;
    this.#agenda.collectThroughMs = null;
    return { index: this.state.index, changes: this.state.takePending(), collectThroughMs };
  }

  #hasUncutIndex(): boolean {
    return this.state.index > this.#cutIndex;
  }

  #hasEvaluations(): boolean {
    return this.#agenda.hasDirtyJobs && !this.state.config().pauseEvaluations;
  }

  #context(nowMs: number): Context {
    const { newId, heartbeatTtlMs } = this.#settings;
    return {
      state: this.state,
      agenda: this.#agenda,
      previews: this.#previews,
      nowMs,
      newId,
      heartbeatTtlMs,
      timePasses: true,
      propagated: 0,
    };
  }

  #transact<T>(nowMs: number, step: (context: Context) => T): T {
    const context = this.#context(nowMs);
    const savepoint = this.state.savepoint();
    try {
      const result = step(context);
      propagate(context);
      this.state.accept();
      return result;
    } catch (error) {
      this.state.rollBack(savepoint);
      throw error;
    }
  }
}

function meetDeadline(context: Context, key: DeadlineKey): void {
  const subject = key.slice(key.indexOf(":") + 1);
  if (key === "collection:") {
    collect(context, false);
  } else if (key.startsWith("job:")) {
    const hasFailure = [...context.state.allocationsOfJob(refOf(subject))].some((alloc) => alloc.rescheduleAtMs);
    markDirty(context, refOf(subject), hasFailure ? "alloc-failure" : "scheduled");
  } else if (key.startsWith("progress:")) {
    markDirty(context, refOf(subject), "deployment-watcher");
  } else if (key.startsWith("drain:")) {
    completeDrain(context, subject);
  } else {
    const node = context.state.node(subject);
    if (node?.status === "ready") markSilent(context, node);
  }
}
