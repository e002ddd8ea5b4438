import { messageOf } from "../../model/error-message.ts";
import type { Author } from "../../model/history.ts";
import type { PollRequest } from "../../model/protocol/poll.ts";
import type { UsageReport } from "../../model/protocol/usage.ts";
import { KINDS } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import {
  MAX_BLOCKING_QUERIES,
  MAX_EVENT_STREAMS,
  MAX_WAITING_REQUESTS,
  OVERLOAD_LAG_MS,
} from "../../model/region-limits.ts";
import type { HeartbeatReply, PollReply, Renewal } from "../../model/replies/agent.ts";
import type { Empty } from "../../model/replies/fields.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { ShelvedRecords } from "../../store/contract.ts";
import { troubleOf } from "../../store/trouble.ts";
import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import type { NodeDiscovery } from "../core/discovery.ts";
import type { TaskLookup } from "../core/lookups.ts";
import { queryFor, type Subjects, subjectsOf } from "../core/shelf-reads.ts";
import { fullRefusal, NEW_WORK, overloadRefusal } from "../overload.ts";
import type { ChangeSet, EngineCounters, Outcome, RegionPort, SealedAnswer } from "../port.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import { type CommitCounts, CommitLoop } from "./commit-loop.ts";
import type { Environment } from "./environment.ts";
import type { PollAnswer } from "./polls.ts";
import { OPEN_CALL_BYTES, waitBytes } from "./request-costs.ts";
import { StorageHealth } from "./storage-health.ts";

const EVERYTHING = KINDS.map(watchKey.all);

type Step<T> = (loop: CommitLoop, nowMs: number, found?: ShelvedRecords) => T;

function refused(refusal: Refusal): Outcome<never> {
  return { ok: false, status: refusal.status, message: refusal.message };
}

function onceCovered(loop: CommitLoop, answer: (outcome: Outcome<PollReply>) => void): PollAnswer {
  return (reply) => {
    const outcome = (index: number): Outcome<PollReply> =>
      reply ? { ok: true, value: reply, index } : refused(new Refusal(404, "node not found"));
    void loop.covered().then(outcome, refused).then(answer);
  };
}

/** A running region: every entry point passes one start-up gate, and every answer waits for the commit that covers it. */
export class RegionEngine implements RegionPort {
  readonly #environment: Environment;
  readonly #counts: CommitCounts = { commits: 0, commitRetries: 0, recordsWritten: 0, rowsWritten: 0 };
  readonly #health: StorageHealth;
  #loop: CommitLoop | undefined;
  #beginning: Promise<CommitLoop> | undefined;
  #loads = 0;
  #blockingQueries = 0;
  #usageReports = 0;
  #streams = 0;
  #sheddableSteps = 0;

  constructor(environment: Environment) {
    this.#environment = environment;
    this.#health = new StorageHealth(environment);
  }

  /** The loop in force, for those who check memory against storage. */
  get loop(): CommitLoop | undefined {
    return this.#loop?.ended ? undefined : this.#loop;
  }

  execute<Name extends CommandName>(
    name: Name,
    input: CommandInput<Name>,
    author: Author,
  ): Promise<Outcome<CommandResult<Name>>> {
    const step: Step<CommandResult<Name>> = ({ core }, nowMs, found) => core.execute(name, input, nowMs, found, author);
    if (name === "collectGarbage") return this.#collect(step);
    if (NEW_WORK.has(name) && this.#health.isFull) return Promise.resolve(refused(fullRefusal()));
    if (name === "deleteNamespace") return this.#step(step).finally(() => this.#shelvesCollected());
    const subjects = subjectsOf(name, input);
    return NEW_WORK.has(name) ? this.#sheddableStep(step, subjects) : this.#step(step, subjects);
  }

  ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>): Promise<Outcome<Answer<Name>>> {
    const step: Step<Answer<Name>> = ({ core }, nowMs, found) => core.ask(name, input, nowMs, found);
    return this.#sheddableStep(step, subjectsOf(name, input));
  }

  async lookUp(lookup: TaskLookup): Promise<Outcome<SealedAnswer[]>> {
    const drafted = await this.#step(({ lookups }) => lookups.draft(lookup));
    if (!drafted.ok) return drafted;
    return this.#within(async ({ lookups }) => ({ ...drafted, value: await lookups.complete(drafted.value) }));
  }

  discover(request: NodeDiscovery): Promise<Outcome<string>> {
    return this.#step(({ discovery }) => discovery.answer(request));
  }

  heartbeat(nodeId: string): Promise<Outcome<HeartbeatReply>> {
    return this.#step(({ core }, nowMs) => {
      core.heardFrom(nodeId, nowMs);
      return { heartbeatTtlMs: this.#environment.heartbeatTtlMs };
    });
  }

  /** It changes no record, so its answer waits for no commit. */
  reportUsage(nodeId: string, report: UsageReport): Promise<Outcome<Empty>> {
    return this.#within(async ({ core, committedIndex }) => {
      this.#usageReports++;
      if (core.state.node(nodeId)) core.usage.take(nodeId, report, this.#environment.now());
      return { ok: true, value: {}, index: committedIndex };
    });
  }

  requestRelay(nodeId: string, relayId: string): Promise<Outcome<null>> {
    return this.#step(({ core, polls }) => {
      const node = core.state.node(nodeId);
      if (!node) throw new Refusal(404, "node not found");
      if (node.status !== "ready") throw new Refusal(409, `node ${node.name} is ${node.status}`);
      polls.requestRelay(nodeId, relayId);
      return null;
    });
  }

  probe(nodeId: string): Promise<Outcome<boolean>> {
    return this.#within(async (loop) => {
      const answer = loop.polls.probe(nodeId);
      loop.noteActivity();
      return { ok: true, value: await answer, index: await loop.covered() };
    });
  }

  counters(): Promise<Outcome<EngineCounters>> {
    return this.#step(({ core, polls }) => ({
      ...this.#counts,
      evaluations: core.evaluations,
      reloads: this.#loads - 1,
      usageReports: this.#usageReports,
      parkedPolls: polls.parkedCount,
      blockingQueries: this.#blockingQueries,
      memoryBudgetBytes: core.state.memory.budgetBytes,
      memoryBytes: Object.fromEntries(core.state.memory.uses()),
    }));
  }

  poll(nodeId: string, request: PollRequest): Promise<Outcome<PollReply>> {
    return this.#within(
      (loop) => new Promise((resolve) => this.#hold(loop, nodeId, request, onceCovered(loop, resolve), false)),
    );
  }

  /** A poll that only news ends. `renew` keeps its node alive. It takes a callback, as promises would treble its size. */
  standingPoll(nodeId: string, request: PollRequest, answer: (outcome: Outcome<PollReply>) => void): void {
    const holding = this.#within(async (loop): Promise<Outcome<null>> => {
      this.#hold(loop, nodeId, request, onceCovered(loop, answer), true);
      return { ok: true, value: null, index: 0 };
    });
    const failed = (error: unknown): void => {
      this.#environment.fault(error);
      answer(refused(new Refusal(503, "internal error; the server's log has the cause")));
    };
    holding.then((outcome) => outcome.ok || answer(outcome), failed);
  }

  /** The refusal of a poll that is not held follows its answer, if it has had one. */
  renew(nodeId: string, isPolling: boolean): Promise<Outcome<Renewal>> {
    return this.#step(({ core, polls }, nowMs) => {
      core.heardFrom(nodeId, nowMs);
      if (isPolling && !polls.holds(nodeId)) throw new Refusal(503, "the region no longer holds this poll");
      return polls.renew(nodeId);
    });
  }

  #hold(loop: CommitLoop, nodeId: string, request: PollRequest, answer: PollAnswer, isStanding: boolean): void {
    const { core, polls } = loop;
    const node = core.state.node(nodeId);
    if (node?.machine && request.boot && request.boot !== node.machine.boot) {
      throw new Refusal(404, "node not found: another machine has registered as it");
    }
    if (node) core.heardFrom(nodeId, this.#environment.now(), request.lastOrders);
    polls.hold(nodeId, request, answer, isStanding);
    // While there is scheduling to do, nodes are woken only as its commits are cut, so that they do not slow it.
    if (!core.hasWork(this.#environment.now())) polls.wakeSome();
    loop.noteActivity();
  }

  waitForChange(keys: readonly string[], index: number, timeoutMs: number): Promise<Outcome<boolean>> {
    return this.#within(async (loop) => {
      const mayHaveChanged = (): boolean => keys.some((key) => loop.watches.mayHaveChanged(key, index));
      await this.#block(loop, keys, timeoutMs, mayHaveChanged);
      return { ok: true, value: mayHaveChanged(), index: loop.committedIndex };
    });
  }

  changesSince(index: number, timeoutMs: number): Promise<Outcome<readonly ChangeSet[]>> {
    return this.#within(async (loop) => {
      if (timeoutMs <= 0 && this.#streams >= MAX_EVENT_STREAMS) {
        throw new Refusal(429, `the region has reached its limit of ${MAX_EVENT_STREAMS} open event streams`);
      }
      this.#streams++;
      await this.#block(loop, EVERYTHING, timeoutMs, () => loop.feed.since(index).length > 0).finally(() => {
        this.#streams--;
      });
      return { ok: true, value: loop.feed.since(index), index: loop.committedIndex };
    });
  }

  /** The timer or the alarm has fired. Throws if the region cannot start, so that the alarm is tried again. */
  async tick(): Promise<void> {
    const loop = this.loop ?? (await this.#begin());
    loop.timeouts.fire(this.#environment.now());
    loop.noteActivity();
  }

  /** Drops memory, lets `rewrite` change storage while nothing else runs, and loads whatever is then stored. */
  async reloadAfter(rewrite: () => Promise<void>): Promise<Outcome<null>> {
    while (this.#beginning) await this.#beginning.catch(() => {});
    this.loop?.end(new Refusal(503, "the region is loading its state again; a write may or may not have landed"));
    const rewritten = rewrite();
    // A failure is for this caller alone. Those who wait at the gate get the region as it was.
    const loaded = this.#begin(rewritten.catch(() => {}));
    try {
      const [{ committedIndex }] = await Promise.all([loaded, rewritten]);
      return { ok: true, value: null, index: committedIndex };
    } catch (error) {
      if (error instanceof Refusal) return refused(error);
      throw error;
    }
  }

  /** A full database may refuse the commit that starts a collection, and even the fence. Deleting retired records needs neither. */
  async #collect<T>(step: Step<T>): Promise<Outcome<T>> {
    if (this.#health.isFull) {
      const reloaded = await this.reloadAfter(async () => {
        for await (const _batch of this.#environment.store.deleteRetired(this.#environment.now()));
        this.#health.noteRoomMade();
      });
      if (!reloaded.ok) return reloaded;
    }
    return this.#step(step).finally(() => this.loop?.sweep.done);
  }

  async #shelvesCollected(): Promise<void> {
    await this.loop?.shelves.collected();
    await this.loop?.covered().catch(() => {});
  }

  #isOverloaded(): boolean {
    return this.#health.isOverloaded || (this.loop?.lagMs ?? 0) > OVERLOAD_LAG_MS;
  }

  async #sheddableStep<T>(step: Step<T>, subjects: Subjects): Promise<Outcome<T>> {
    if (this.#isOverloaded()) {
      const behind = this.#health.isOverloaded ? "database has fallen" : `commits are over ${OVERLOAD_LAG_MS} ms`;
      return { ...refused(overloadRefusal(`its ${behind} behind`)), overloaded: true };
    }
    if (this.#sheddableSteps >= MAX_WAITING_REQUESTS) {
      return refused(overloadRefusal(`its limit of ${MAX_WAITING_REQUESTS} waiting requests is reached`));
    }
    this.#sheddableSteps++;
    return this.#step(step, subjects).finally(() => {
      this.#sheddableSteps--;
    });
  }

  async #block(loop: CommitLoop, keys: readonly string[], timeoutMs: number, isOver: () => boolean): Promise<void> {
    if (timeoutMs <= 0 || isOver()) return;
    if (this.#blockingQueries >= MAX_BLOCKING_QUERIES) {
      throw new Refusal(429, `the region has reached its limit of ${MAX_BLOCKING_QUERIES} open blocking queries`);
    }
    const { memory } = loop.core.state;
    const bytes = OPEN_CALL_BYTES + waitBytes(keys);
    if (!memory.hasRoomNow("repairs", bytes)) {
      throw new Refusal(429, `another blocking query would pass ${memory.limitInWords("repairs")}; try again shortly`);
    }
    memory.charge("blocking queries", bytes);
    this.#blockingQueries++;
    await new Promise<void>((resolve) => {
      const release = (): void => {
        stopListening();
        cancelTimeout();
        resolve();
      };
      const stopListening = loop.watches.listen(keys, () => isOver() && release());
      const cancelTimeout = loop.timeouts.add(this.#environment.now() + timeoutMs, release);
      loop.noteActivity();
    });
    this.#blockingQueries--;
    memory.charge("blocking queries", -bytes);
    if (loop.ended) throw loop.ended;
  }

  /** A refusal may rest on changes that are not committed yet, so it waits like any other answer. */
  #step<T>(step: Step<T>, subjects?: Subjects): Promise<Outcome<T>> {
    return this.#within(async (loop) => {
      const run = (found?: ShelvedRecords): T => step(loop, this.#environment.now(), found);
      let value: T;
      try {
        const mayBeShelved = subjects && queryFor(loop.core.state, subjects);
        value = mayBeShelved ? await loop.shelves.withRead(subjects, run) : run();
      } catch (error) {
        await loop.covered();
        throw error;
      }
      return { ok: true, value, index: await loop.covered() };
    });
  }

  async #within<T>(use: (loop: CommitLoop) => Promise<Outcome<T>>): Promise<Outcome<T>> {
    try {
      const outcome = await use(this.loop ?? (await this.#begin()));
      return this.#isOverloaded() ? { ...outcome, overloaded: true } : outcome;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return this.#isOverloaded() ? { ...refused(error), overloaded: true } : refused(error);
    }
  }

  #begin(after?: Promise<void>): Promise<CommitLoop> {
    // The old memory goes before the new is loaded.
    this.#loop = undefined;
    this.#beginning ??= this.#load(after).finally(() => {
      this.#beginning = undefined;
    });
    return this.#beginning;
  }

  async #load(after?: Promise<void>): Promise<CommitLoop> {
    try {
      if (after) await after;
      await this.#health.pauseBeforeLoad();
      const loop = await CommitLoop.begin(this.#environment, this.#counts, this.#health);
      this.#health.noteAnswered();
      this.#loop = loop;
      this.#loads++;
      loop.noteActivity();
      return loop;
    } catch (error) {
      this.#environment.fault(error);
      const trouble = troubleOf(error);
      this.#health.noteSetback(trouble);
      if (trouble === "full") throw fullRefusal();
      const cause = error instanceof Error ? (error.cause ?? error) : error;
      throw new Refusal(503, `the region cannot load its state: ${messageOf(cause)}`);
    }
  }
}
