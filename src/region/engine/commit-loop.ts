import { SINGLETON } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Commit } from "../../store/contract.ts";
import { RegionCore } from "../core/core.ts";
import { fullRefusal } from "../overload.ts";
import { State } from "../state/state.ts";
import { ChangeFeed } from "./change-feed.ts";
import { Discovery } from "./discovery.ts";
import type { Environment } from "./environment.ts";
import { HistoryTrim } from "./history-trim.ts";
import { Lookups } from "./lookups.ts";
import { Polls } from "./polls.ts";
import { COPIES_OF_A_COMMIT } from "./request-costs.ts";
import { RetiredSweep } from "./retired-sweep.ts";
import { ShelfReader } from "./shelf-reader.ts";
import type { StorageHealth } from "./storage-health.ts";
import { Timeouts } from "./timeouts.ts";
import { Watches } from "./watches.ts";

/** An object with no request in flight is evicted after 10 s, and a reload would renew every node's grace. */
const KEEP_ALIVE_MS = 5000;
/** Requests have stopped coming when none has come for this long. */
const LULL_MS = 2;

export interface CommitCounts {
  commits: number;
  commitRetries: number;
  recordsWritten: number;
  rowsWritten: number;
}

interface Waiter {
  readonly index: number;
  readonly sinceMs: number;
  readonly resolve: () => void;
  readonly reject: (refusal: Refusal) => void;
}

/** The memory that was loaded under one fence, and the loop that commits its changes. */
export class CommitLoop {
  readonly core: RegionCore;
  readonly watches: Watches;
  readonly polls: Polls;
  readonly timeouts = new Timeouts();
  readonly feed: ChangeFeed;
  readonly shelves: ShelfReader;
  readonly lookups: Lookups;
  readonly discovery: Discovery;
  readonly sweep: RetiredSweep;
  /** Set once a commit has failed. Memory is then ahead of storage, and nothing may be said from it. */
  ended: Refusal | null = null;
  readonly #environment: Environment;
  readonly #counts: CommitCounts;
  readonly #health: StorageHealth;
  readonly #trim: HistoryTrim;
  #committedIndex: number;
  #waiters: Waiter[] = [];
  #isRunning = false;
  #awaitsStorage = false;
  /** Rises with every request. */
  #requests = 0;

  /** The fence comes first, so that no earlier writer can change what is being loaded. */
  static async begin(environment: Environment, counts: CommitCounts, health: StorageHealth): Promise<CommitLoop> {
    const state = new State(await environment.store.takeFence(environment.newId()));
    state.memory.budgetBytes = environment.memoryBudgetBytes;
    await environment.store.load((kind, record) => state.load(kind, record));
    return new CommitLoop(state, environment, counts, health);
  }

  private constructor(state: State, environment: Environment, counts: CommitCounts, health: StorageHealth) {
    this.#health = health;
    this.#environment = environment;
    this.#counts = counts;
    this.#committedIndex = state.index;
    this.watches = new Watches(state.index);
    this.feed = new ChangeFeed(state.index, state.memory);
    const settings = {
      heartbeatTtlMs: environment.heartbeatTtlMs,
      newId: () => environment.newId(),
      onFault: (error: unknown) => environment.fault(error),
    };
    this.core = new RegionCore(state, settings, environment.now());
    this.polls = new Polls(this.core, environment, this.watches, this.timeouts);
    this.shelves = new ShelfReader(this, environment);
    this.lookups = new Lookups(state, environment.store);
    this.discovery = new Discovery(state);
    this.#trim = new HistoryTrim(state, environment);
    this.sweep = new RetiredSweep(this, environment);
    this.sweep.follow(state.get("collection", SINGLETON));
  }

  get committedIndex(): number {
    return this.#committedIndex;
  }

  /** How long the answer that has waited longest for its commit has waited. */
  get lagMs(): number {
    const [oldest] = this.#waiters;
    return oldest ? this.#environment.now() - oldest.sinceMs : 0;
  }

  /** Resolves with an index once all that memory holds now is committed. Nothing leaves the region before that. */
  async covered(): Promise<number> {
    const { index } = this.core.state;
    if (this.ended) throw this.ended;
    this.noteActivity();
    if (index > this.#committedIndex) {
      const sinceMs = this.#environment.now();
      await new Promise<void>((resolve, reject) => this.#waiters.push({ index, sinceMs, resolve, reject }));
    }
    return index;
  }

  /** Call after anything that may have made work or a deadline. */
  noteActivity(): void {
    if (this.ended) return;
    this.#requests++;
    // A region whose storage hangs answers nobody, and so is as good as away.
    if (!this.#awaitsStorage) this.core.noteAwake(this.#environment.now());
    this.polls.askForUsage();
    if (!this.#isRunning && this.#isBusy()) {
      this.#isRunning = true;
      this.#run().catch((error: unknown) => this.#fail(error));
    }
    this.#arm();
  }

  #isBusy(): boolean {
    return this.core.state.pendingCount > 0 || this.core.hasWork(this.#environment.now()) || this.shelves.hasWork;
  }

  /** While one commit crosses the network the next is scheduled, so commits grow with the distance to the store. */
  async #run(): Promise<void> {
    const { core } = this;
    const environment = this.#environment;
    // The caller may be in the middle of a step.
    await Promise.resolve();
    let landing: Promise<void> | undefined;
    while (!this.ended && (landing || this.#isBusy())) {
      let sinceMs = environment.now();
      if (core.isMissingNodes(sinceMs)) environment.collectSignsOfLife?.();
      core.work(sinceMs);
      this.polls.askForUsage();
      if (!this.#awaitsStorage || !core.canScheduleMore(environment.now())) {
        const pausedMs = environment.now();
        if (landing) await this.#land(landing);
        if (this.ended) break;
        sinceMs += environment.now() - pausedMs;
        landing = this.#send();
      }
      if (core.canScheduleMore(environment.now())) {
        await this.#giveWay(sinceMs);
      } else {
        await this.#land(landing);
        landing = undefined;
        // More of what has just come in may be right behind it, and can share its commit.
        if (!this.ended && core.hasWork(environment.now())) await this.#giveWay(environment.now());
      }
    }
    this.#isRunning = false;
    this.#arm();
  }

  async #send(): Promise<void> {
    const { state } = this.core;
    const bytes = state.pendingBytes * COPIES_OF_A_COMMIT;
    const taken = this.core.takeCommit();
    if (!taken) return;
    state.memory.charge("writes in flight", bytes);
    const commit = { ...taken, afterIndex: this.#committedIndex, token: this.#environment.newId() };
    await this.#commit(commit).catch((error: unknown) => this.#fail(error));
    state.memory.charge("writes in flight", -bytes);
  }

  /** Shelves are read only between commits. */
  async #land(landing: Promise<void> | undefined): Promise<void> {
    await landing;
    if (!this.ended) await this.#readShelves();
  }

  /**
   * Lets waiting requests in for as long as they keep coming, and at most for as long as scheduling has taken since
   * `sinceMs`. That is read after the first pause, as Cloudflare's clock moves only when a request or a reply comes in.
   */
  async #giveWay(sinceMs: number): Promise<void> {
    let untilMs: number | undefined;
    let requests: number;
    do {
      requests = this.#requests;
      await this.#environment.sleep(LULL_MS);
      untilMs ??= 2 * this.#environment.now() - sinceMs;
    } while (this.#requests !== requests && this.#environment.now() < untilMs);
  }

  async #readShelves(): Promise<void> {
    this.#awaitsStorage = true;
    await this.shelves.read();
    this.#awaitsStorage = false;
  }

  async #commit(commit: Commit): Promise<void> {
    this.polls.notice(commit.changes);
    this.#awaitsStorage = true;
    const outcome = await this.#health.commit(
      commit,
      () => !this.ended,
      () => this.#counts.commitRetries++,
    );
    this.#awaitsStorage = false;
    if (this.ended) return;
    if (outcome.status === "refused" && outcome.trouble === "full") this.end(fullRefusal());
    if (outcome.status !== "landed") throw new Error(`commit ${commit.index} is ${outcome.status}: ${outcome.cause}`);

    this.#committedIndex = commit.index;
    this.#counts.commits++;
    this.#counts.recordsWritten += commit.changes.length;
    this.#counts.rowsWritten += outcome.rowsWritten ?? 0;
    for (const { kind, record } of commit.changes) if (kind === "collection") this.sweep.follow(record);
    const waiters = this.#waiters;
    this.#waiters = waiters.filter(({ index }) => index > commit.index);
    for (const waiter of waiters) {
      if (waiter.index <= commit.index) waiter.resolve();
    }
    this.feed.record(commit.changes, commit.index);
    this.watches.record(commit.changes, commit.index);
    this.#trim.notice(commit.changes);
    this.#environment.committed(commit.changes);
  }

  #fail(error: unknown): void {
    this.#environment.fault(error);
    const cause = "the region lost its storage for a moment and is restarting";
    this.end(new Refusal(503, `${cause}; a write may or may not have landed`));
  }

  /** Gives this refusal to everyone who waits, and commits nothing more. */
  end(refusal: Refusal): void {
    if (this.ended) return;
    this.ended = refusal;
    for (const waiter of this.#waiters.splice(0)) waiter.reject(refusal);
    this.shelves.end(refusal);
    this.timeouts.fire(Infinity);
    this.polls.releaseAll();
    // Not at once: if another instance has the fence, the alarm is that one's, and this one is never heard of again.
    this.#environment.wake(null, this.#environment.now() + KEEP_ALIVE_MS);
  }

  #arm(): void {
    if (this.ended) return;
    const nowMs = this.#environment.now();
    const deadlineMs = this.core.nextDeadlineMs() ?? Infinity;
    const mayBeEvicted = this.polls.parkedCount === 0 && (this.core.state.indexes.readyNodes > 0 || this.#isRunning);
    // While the loop runs it meets the core's deadlines itself.
    const ownTimeMs = this.#isRunning ? Infinity : Math.min(deadlineMs, this.core.nextPulseMs() ?? Infinity);
    const timerAtMs = Math.min(this.timeouts.nextMs() ?? Infinity, ownTimeMs);
    const laterDeadlineMs = this.#isRunning ? Math.max(deadlineMs, nowMs + KEEP_ALIVE_MS) : deadlineMs;
    const alarmAtMs = Math.min(laterDeadlineMs, mayBeEvicted ? nowMs + KEEP_ALIVE_MS : Infinity);
    this.#environment.wake(timerAtMs < Infinity ? timerAtMs : null, alarmAtMs < Infinity ? alarmAtMs : null);
  }
}
