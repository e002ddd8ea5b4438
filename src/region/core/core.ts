import { type Author, DROVER } from "../../model/history.ts";
import { type JobRecord, jobKey } from "../../model/job-record.ts";
import type { Position } from "../../model/protocol/poll.ts";
import { SINGLETON } from "../../model/records.ts";
import type { Commit, FrontQuery, ShelvedRecords } from "../../store/contract.ts";
import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import { HANDLERS } from "../handlers/table.ts";
import { commandAuthor } from "../history/authors.ts";
import { DESCRIBERS } from "../history/commands.ts";
import { Recorder } from "../history/recorder.ts";
import { PreviewBudget } from "../previews/budget.ts";
import { ANSWERS } from "../previews/table.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import type { State } from "../state/state.ts";
import { Usage } from "../usage/usage.ts";
import { markReturned } from "./absence.ts";
import { Agenda, type DeadlineKey } from "./agenda.ts";
import { storeBuiltIns } from "./built-ins.ts";
import { finishedShelves, noteRetiredDeleted } from "./collection.ts";
import { type Context, expectHeartbeat, markDirty, refOf, requireNode } from "./context.ts";
import { meetDeadline } from "./due.ts";
import { evaluate } from "./evaluate.ts";
import { checkGrowth } from "./growth.ts";
import { Heartbeats } from "./heartbeats.ts";
import { followHolds, resumeHolds } from "./holds.ts";
import { resumeLocks } from "./locks.ts";
import { settleNode, settleRestoredNodes } from "./nodes.ts";
import { propagate } from "./propagate.ts";
import { hasAllReports } from "./reports.ts";
import { awaitsNodes, noticeOlderCopy } from "./restore.ts";
import {
  frontsToRead,
  NOTHING_SHELVED,
  recallSubjects,
  releaseSubjects,
  subjectsOf,
  takeFront,
} from "./shelf-reads.ts";
import { shelveFinished } from "./shelves.ts";
import { tailsToRead } from "./tails.ts";
import { upgradeRecords } from "./upgrade.ts";

/** A slice ends once it has changed this many records. */
const MAX_RECORDS_PER_SLICE = 1000;
/** Scheduling pauses when this many wait for a commit. */
const MAX_PENDING_RECORDS = 5000;
/** Or this much, if they are large. */
const MAX_SCHEDULED_BYTES = 4_000_000;
/** A larger job goes on in a later slice, where it has to look at its allocations again. */
const MAX_CHANGES_PER_EVALUATION = 2000;
/** One slice looks at about this many allocations and nodes before requests are served again. */
const MAX_WORK_PER_SLICE = 20_000;

export interface CoreSettings {
  readonly heartbeatTtlMs: number;
  readonly newId: () => string;
  /** Told of a broken invariant in one evaluation or deadline. That one is tried again later; the others go on. */
  readonly onFault: (error: unknown) => void;
}

const FAULT_RETRY_MS = 60_000;
const READ_RETRY_MS = 1000;
const NO_TOKENS: ReadonlyMap<string, JobRecord> = new Map();

function byToken({ jobs }: ShelvedRecords): ReadonlyMap<string, JobRecord> {
  return new Map(jobs.flatMap((job) => (job.shelved?.token ? [[job.shelved.token, job]] : [])));
}

/** The region as a deterministic state machine: a command and the time go in, changed records come out. */
export class RegionCore {
  readonly state: State;
  readonly usage: Usage;
  evaluations = 0;
  readonly #agenda: Agenda;
  readonly #previews = new PreviewBudget();
  readonly #recorder = new Recorder();
  readonly #settings: CoreSettings;
  readonly #heartbeats: Heartbeats;
  readonly #loaded: Position;
  #takenIndex: number;

  /** Takes over freshly loaded state. Every job is looked at again, and every ready node gets one TTL of grace. */
  constructor(state: State, settings: CoreSettings, nowMs: number) {
    this.state = state;
    state.memory.admitAll();
    this.usage = new Usage(state, settings.heartbeatTtlMs);
    this.#agenda = new Agenda(state);
    this.#settings = settings;
    this.#takenIndex = state.index;
    this.#loaded = { loadedAtMs: nowMs, index: state.index };
    const readyIds = [...state.all("node")].filter(({ status }) => status === "ready").map(({ id }) => id);
    this.#heartbeats = new Heartbeats(settings.heartbeatTtlMs, readyIds, nowMs);
    state.graceUntilMs = this.#heartbeats.graceUntilMs;
    const { deadlines } = this.#agenda;
    this.#transact(nowMs, (context) => {
      storeBuiltIns(context);
      upgradeRecords(context);
      resumeHolds(context, null);
      followHolds(context);
      resumeLocks(context);
      deadlines.set("collection:", state.get("collection", SINGLETON)?.dueAtMs ?? null);
      if (readyIds.length > 0) deadlines.set("silence:", nowMs + settings.heartbeatTtlMs);
      if (state.cluster().restore?.awaitsNodes) {
        settleRestoredNodes(context);
        deadlines.set("restore:", nowMs);
      }
      for (const nodeId of [...state.drains.keys()]) settleNode(context, nodeId);
      for (const { id, keptUntilMs, discardDisk } of state.all("allocation")) {
        if (keptUntilMs !== undefined && !discardDisk) deadlines.set(`disk:${id}`, keptUntilMs);
      }
      // Room may have come free just before the last instance ended, and it goes by the queue's order.
      for (const nodeId of readyIds) this.#agenda.noteFreedRoom(nodeId);
      for (const open of state.all("evaluation")) markDirty(context, open, open.trigger);
      for (const job of state.all("job")) markDirty(context, job, "scheduled");
      for (const key of state.indexes.allocationsOfJob.keys()) markDirty(context, refOf(key), "job-deregister");
    });
  }

  /** A command that throws, with a `Refusal` or otherwise, changes nothing. `found` answers the `queryFor` its subjects. */
  execute<Name extends CommandName>(
    name: Name,
    input: CommandInput<Name>,
    nowMs: number,
    found = NOTHING_SHELVED,
    caller = DROVER,
  ): CommandResult<Name> {
    const step = (context: Context): CommandResult<Name> => {
      const bytesBefore = this.state.memory.recordBytes;
      const recalled = found.jobs.length > 0 ? recallSubjects(context, subjectsOf(name, input), found) : [];
      const handled = HANDLERS[name](context, input);
      for (const note of [DESCRIBERS[name](input, handled, context)].flat()) context.notes.push(note);
      releaseSubjects(context, recalled);
      checkGrowth(this.state, name, bytesBefore);
      return handled;
    };
    const result = this.#transact(nowMs, step, byToken(found), commandAuthor(this.state, name, input, caller));
    const isOldNews =
      name === "reportAllocations" && hasAllReports(this.state, input as CommandInput<"reportAllocations">);
    if (!isOldNews) this.#passFence();
    return result;
  }

  ask<Name extends QuestionName>(
    name: Name,
    input: QuestionInput<Name>,
    nowMs: number,
    found = NOTHING_SHELVED,
  ): Answer<Name> {
    const context = this.#context(nowMs);
    if (found.jobs.length === 0) return ANSWERS[name](context, input);
    const savepoint = this.state.savepoint();
    try {
      recallSubjects(context, subjectsOf(name, input), found);
      return ANSWERS[name]({ ...context, propagated: this.state.journal.length }, input);
    } finally {
      this.state.rollBack(savepoint);
    }
  }

  /** Each must be answered with `takeFront` or `postponeFront`, as evaluations may be waiting for it. */
  frontsToRead(): FrontQuery[] {
    return frontsToRead({ state: this.state, agenda: this.#agenda });
  }

  takeFront(query: FrontQuery, front: ShelvedRecords, nowMs: number): void {
    this.#alone(`shelf:${query.shelf}`, nowMs, (context) => takeFront(context, query, front));
    this.#passFence();
  }

  postponeFront({ shelf }: FrontQuery, nowMs: number): void {
    this.#agenda.deadlines.set(`shelf:${shelf}`, nowMs + READ_RETRY_MS);
  }

  get isCollectingShelves(): boolean {
    return finishedShelves(this.state).some(({ ripeThroughMs }) => ripeThroughMs !== undefined);
  }

  get position(): Position {
    return { ...this.#loaded, index: this.state.index };
  }

  /** A sign of life is never stored, unless it brings the node back or shows that the region has gone back in time. */
  heardFrom(nodeId: string, nowMs: number, lastOrders?: Position): void {
    this.#transact(nowMs, (context) => {
      if (lastOrders) noticeOlderCopy(context, requireNode(context, nodeId), lastOrders, this.#loaded);
      const node = requireNode(context, nodeId);
      if (node.status !== "ready") markReturned(context, node);
      expectHeartbeat(context, nodeId);
    });
  }

  /** Call by `nextPulseMs`, unless the region cannot serve. Any longer gap is time that counts against no node. */
  noteAwake(nowMs: number): void {
    const awayMs = this.#heartbeats.noteAwake(nowMs);
    if (awayMs <= 0) return;
    this.state.graceUntilMs = this.#heartbeats.graceUntilMs;
    this.#alone("holds:", nowMs, (context) => resumeHolds(context, awayMs));
  }

  /** Whether `work` may mark a node down now. */
  isMissingNodes(nowMs: number): boolean {
    const [first] = this.#heartbeats.longestSilentFirst();
    return first !== undefined && this.#heartbeats.silenceMs(first, nowMs) >= this.#heartbeats.ttlMs;
  }

  nextPulseMs(): number | null {
    return this.#heartbeats.nextPulseMs();
  }

  noteRetiredDeleted(throughMs: number, nowMs: number): void {
    this.#transact(nowMs, (context) => noteRetiredDeleted(context, throughMs));
  }

  nextDeadlineMs(): number | null {
    return this.#agenda.deadlines.nextMs();
  }

  /** The priority of the next evaluation, or null if none waits. */
  get waitingPriority(): number | null {
    return this.state.config().pauseEvaluations ? null : (this.#agenda.next()?.priority ?? null);
  }

  hasWork(nowMs: number): boolean {
    return this.#hasUntakenIndex() || this.#isAnythingDue(nowMs);
  }

  /** Whether another slice would do anything before the next commit is taken. */
  canScheduleMore(nowMs: number): boolean {
    return this.#hasRoom(MAX_PENDING_RECORDS) && this.#isAnythingDue(nowMs);
  }

  /** One bounded slice: the deadlines that have come, then evaluations by priority. Finished children then leave memory. */
  work(nowMs: number): void {
    const { state } = this;
    const agenda = this.#agenda;
    const mostRecords = Math.min(state.pendingCount + MAX_RECORDS_PER_SLICE, MAX_PENDING_RECORDS);
    const hasRoom = (): boolean => this.#hasRoom(mostRecords);
    this.noteAwake(nowMs);
    while (hasRoom()) {
      const due = agenda.deadlines.takeDue(nowMs);
      if (!due) break;
      this.#alone(due, nowMs, (context) => meetDeadline(context, due));
    }

    for (let work = 0; work < MAX_WORK_PER_SLICE && hasRoom() && this.#hasEvaluations(); ) {
      const next = agenda.take();
      if (!next) break;
      const { job: dirty, maxStarts } = next;
      if (awaitsNodes(state, dirty)) continue;
      const key = jobKey(dirty);
      const pendingBefore = state.pendingCount;
      const options = { maxChanges: MAX_CHANGES_PER_EVALUATION, maxStarts, ignoreBudgets: false };
      if (!this.#alone(`job:${key}`, nowMs, (context) => evaluate(context, dirty, options))) agenda.markClean(dirty);
      this.evaluations++;
      const mayHaveScanned = state.pendingCount > pendingBefore || state.indexes.evaluationsOfJob.get(key).size > 0;
      work += 10 + state.indexes.allocationsOfJob.get(key).size + (mayHaveScanned ? state.count("node") : 0);
    }

    for (const child of state.children.spent()) {
      const retry = `job:${jobKey(child)}` as const;
      if (agenda.isDirty(child) || agenda.deadlines.has(retry)) continue;
      this.#alone(retry, nowMs, (context) => shelveFinished(context, child));
    }
  }

  /** Everything accepted since the last call, or null if there is nothing. */
  takeCommit(): Pick<Commit, "index" | "changes"> | null {
    if (!this.#hasUntakenIndex()) return null;
    this.#takenIndex = this.state.index;
    const changes = this.state.takePending();
    changes.push(...this.#recorder.takeChanges(this.state.index));
    return { index: this.state.index, changes };
  }

  #hasRoom(mostRecords: number): boolean {
    return this.state.pendingCount < mostRecords && this.state.pendingBytes < MAX_SCHEDULED_BYTES;
  }

  #isAnythingDue(nowMs: number): boolean {
    return this.#hasEvaluations() || (this.nextDeadlineMs() ?? Infinity) <= nowMs;
  }

  #hasUntakenIndex(): boolean {
    return this.state.index > this.#takenIndex;
  }

  /** A stale instance may find nothing to do where the true state has work, so even that must pass the fence. */
  #passFence(): void {
    if (!this.#hasUntakenIndex()) this.state.advance();
  }

  /** A tail's children may be ahead of the next job, so that waits while their head is refilled. */
  #hasEvaluations(): boolean {
    const priority = this.waitingPriority;
    if (priority === null) return false;
    const [[tail] = []] = tailsToRead({ state: this.state, agenda: this.#agenda });
    return !tail || tail.priority < priority;
  }

  #context(nowMs: number, shelvedByToken = NO_TOKENS, author: Author = DROVER): Context {
    return {
      state: this.state,
      agenda: this.#agenda,
      previews: this.#previews,
      usage: this.usage,
      nowMs,
      newId: this.#settings.newId,
      heartbeats: this.#heartbeats,
      shelvedByToken,
      author,
      notes: [],
      timePasses: true,
      propagated: 0,
    };
  }

  /** A step that no caller waits for. If it throws, it changes nothing, and its deadline comes again later. */
  #alone(retry: DeadlineKey, nowMs: number, step: (context: Context) => void): boolean {
    try {
      this.#transact(nowMs, step);
      return true;
    } catch (error) {
      this.#agenda.deadlines.set(retry, nowMs + FAULT_RETRY_MS);
      this.#settings.onFault(error);
      return false;
    }
  }

  #transact<T>(nowMs: number, step: (context: Context) => T, shelvedByToken = NO_TOKENS, author = DROVER): T {
    const context = this.#context(nowMs, shelvedByToken, author);
    const savepoint = this.state.savepoint();
    this.state.nowMs = nowMs;
    try {
      const result = step(context);
      propagate(context);
      this.state.accept(this.#recorder.record(context));
      if (this.state.memory.settle()) this.#agenda.noteEasedCap();
      return result;
    } catch (error) {
      this.state.rollBack(savepoint);
      throw error;
    }
  }
}
