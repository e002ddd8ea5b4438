import type { PollReply, PollRequest } from "../../model/protocol/poll.ts";
import type { HeartbeatReply } from "../../model/protocol/registration.ts";
import { KINDS } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import {
  MAX_BLOCKING_QUERIES,
  MAX_EVENT_STREAMS,
  MAX_WAITING_REQUESTS,
  OVERLOAD_LAG_MS,
} from "../../model/region-limits.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { CommandInput, CommandName, CommandResult } from "../commands.ts";
import { NEW_WORK, overloadRefusal } from "../overload.ts";
import type { ChangeSet, Outcome, RegionCounters, RegionPort } from "../port.ts";
import type { Answer, QuestionInput, QuestionName } from "../questions.ts";
import type { Environment } from "./environment.ts";
import { type Tally, Tenure } from "./tenure.ts";

const EVERYTHING = KINDS.map(watchKey.all);

type Step<T> = (tenure: Tenure, nowMs: number) => T;

function refused(refusal: Refusal): Outcome<never> {
  return { ok: false, status: refusal.status, message: refusal.message };
}

/** A running region: every entry point passes one start-up gate, and every answer waits for the commit that covers it. */
export class RegionEngine implements RegionPort {
  readonly #environment: Environment;
  readonly #tally: Tally = { commits: 0, commitRetries: 0, recordsWritten: 0, rowsWritten: 0 };
  #tenure: Tenure | undefined;
  #beginning: Promise<Tenure> | undefined;
  #loads = 0;
  #blockingQueries = 0;
  #streams = 0;
  #sheddableSteps = 0;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** The tenure in force, for those who check memory against storage. */
  get tenure(): Tenure | undefined {
    return this.#tenure?.ended ? undefined : this.#tenure;
  }

  execute<Name extends CommandName>(name: Name, input: CommandInput<Name>): Promise<Outcome<CommandResult<Name>>> {
    const step: Step<CommandResult<Name>> = ({ core }, nowMs) => core.execute(name, input, nowMs);
    if (name === "collectGarbage") return this.#step(step).finally(() => this.tenure?.sweep.done);
    return NEW_WORK.has(name) ? this.#sheddableStep(step) : this.#step(step);
  }

  ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>): Promise<Outcome<Answer<Name>>> {
    return this.#sheddableStep(({ core }, nowMs) => core.ask(name, input, nowMs));
  }

  heartbeat(nodeId: string): Promise<Outcome<HeartbeatReply>> {
    return this.#step(({ core }, nowMs) => {
      core.heardFrom(nodeId, nowMs);
      return { heartbeatTtlMs: this.#environment.heartbeatTtlMs };
    });
  }

  summon(nodeId: string, relayId: string): Promise<Outcome<null>> {
    return this.#step(({ core, polls }) => {
      const node = core.state.node(nodeId);
      if (!node) throw new Refusal(404, "node not found");
      if (node.status !== "ready") throw new Refusal(409, `node ${node.name} is ${node.status}`);
      polls.summon(nodeId, relayId);
      return null;
    });
  }

  probe(nodeId: string): Promise<Outcome<boolean>> {
    return this.#within(async (tenure) => {
      const answer = tenure.polls.probe(nodeId);
      tenure.stir();
      return { ok: true, value: await answer, index: await tenure.covered() };
    });
  }

  counters(): Promise<Outcome<RegionCounters>> {
    return this.#step(({ core, polls }) => ({
      ...this.#tally,
      evaluations: core.evaluations,
      reloads: this.#loads - 1,
      parkedPolls: polls.parkedCount,
      blockingQueries: this.#blockingQueries,
    }));
  }

  poll(nodeId: string, request: PollRequest): Promise<Outcome<PollReply>> {
    return this.#within((tenure) => {
      const { core, polls } = tenure;
      const node = core.state.node(nodeId);
      if (node?.machine && request.boot && request.boot !== node.machine.boot) {
        throw new Refusal(404, "node not found: another machine has registered as it");
      }
      if (node) core.heardFrom(nodeId, this.#environment.now(), request.lastOrders);
      return new Promise<Outcome<PollReply>>((resolve, reject) => {
        polls.hold(nodeId, request, (reply) => {
          const outcome = (index: number): Outcome<PollReply> =>
            reply ? { ok: true, value: reply, index } : refused(new Refusal(404, "node not found"));
          tenure.covered().then(outcome).then(resolve, reject);
        });
        // While there is scheduling to do, nodes are woken only as its commits are cut, so that they do not slow it.
        if (!core.hasWork(this.#environment.now())) polls.wakeSome();
        tenure.stir();
      });
    });
  }

  waitForChange(keys: readonly string[], index: number, timeoutMs: number): Promise<Outcome<null>> {
    return this.#within(async (tenure) => {
      await this.#block(tenure, keys, timeoutMs, () => keys.some((key) => tenure.watches.mayHaveChanged(key, index)));
      return { ok: true, value: null, index: tenure.committedIndex };
    });
  }

  changesSince(index: number, timeoutMs: number): Promise<Outcome<readonly ChangeSet[]>> {
    return this.#within(async (tenure) => {
      if (timeoutMs <= 0 && this.#streams >= MAX_EVENT_STREAMS) {
        throw new Refusal(429, `the region has reached its limit of ${MAX_EVENT_STREAMS} open event streams`);
      }
      this.#streams++;
      await this.#block(tenure, EVERYTHING, timeoutMs, () => tenure.feed.since(index).length > 0).finally(() => {
        this.#streams--;
      });
      return { ok: true, value: tenure.feed.since(index), index: tenure.committedIndex };
    });
  }

  /** The timer or the alarm has fired. Throws if the region cannot start, so that the alarm is tried again. */
  async tick(): Promise<void> {
    const tenure = this.tenure ?? (await this.#begin());
    tenure.timeouts.fire(this.#environment.now());
    tenure.stir();
  }

  /** Drops memory, lets `rewrite` change storage while nothing else runs, and loads whatever is then stored. */
  async reloadAfter(rewrite: () => Promise<void>): Promise<Outcome<null>> {
    while (this.#beginning) await this.#beginning.catch(() => {});
    this.tenure?.end(new Refusal(503, "the region is being restored; a write may or may not have landed"));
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

  #isOverloaded(): boolean {
    return (this.tenure?.lagMs ?? 0) > OVERLOAD_LAG_MS;
  }

  async #sheddableStep<T>(step: Step<T>): Promise<Outcome<T>> {
    if (this.#isOverloaded()) {
      return { ...refused(overloadRefusal(`its commits are over ${OVERLOAD_LAG_MS} ms behind`)), overloaded: true };
    }
    if (this.#sheddableSteps >= MAX_WAITING_REQUESTS) {
      return refused(overloadRefusal(`its limit of ${MAX_WAITING_REQUESTS} waiting requests is reached`));
    }
    this.#sheddableSteps++;
    return this.#step(step).finally(() => {
      this.#sheddableSteps--;
    });
  }

  async #block(tenure: Tenure, keys: readonly string[], timeoutMs: number, isOver: () => boolean): Promise<void> {
    if (timeoutMs <= 0 || isOver()) return;
    if (this.#blockingQueries >= MAX_BLOCKING_QUERIES) {
      throw new Refusal(429, `the region has reached its limit of ${MAX_BLOCKING_QUERIES} open blocking queries`);
    }
    this.#blockingQueries++;
    await new Promise<void>((resolve) => {
      const release = (): void => {
        stopListening();
        cancelTimeout();
        resolve();
      };
      const stopListening = tenure.watches.listen(keys, () => isOver() && release());
      const cancelTimeout = tenure.timeouts.add(this.#environment.now() + timeoutMs, release);
      tenure.stir();
    });
    this.#blockingQueries--;
    if (tenure.ended) throw tenure.ended;
  }

  /** A refusal may rest on changes that are not committed yet, so it waits like any other answer. */
  #step<T>(step: Step<T>): Promise<Outcome<T>> {
    return this.#within(async (tenure) => {
      let value: T;
      try {
        value = step(tenure, this.#environment.now());
      } catch (error) {
        await tenure.covered();
        throw error;
      }
      return { ok: true, value, index: await tenure.covered() };
    });
  }

  async #within<T>(use: (tenure: Tenure) => Promise<Outcome<T>>): Promise<Outcome<T>> {
    try {
      const outcome = await use(this.tenure ?? (await this.#begin()));
      return this.#isOverloaded() ? { ...outcome, overloaded: true } : outcome;
    } catch (error) {
      if (error instanceof Refusal) return refused(error);
      throw error;
    }
  }

  #begin(after?: Promise<void>): Promise<Tenure> {
    // The old memory goes before the new is loaded.
    this.#tenure = undefined;
    this.#beginning ??= this.#load(after).finally(() => {
      this.#beginning = undefined;
    });
    return this.#beginning;
  }

  async #load(after?: Promise<void>): Promise<Tenure> {
    try {
      if (after) await after;
      const tenure = await Tenure.begin(this.#environment, this.#tally);
      this.#tenure = tenure;
      this.#loads++;
      tenure.stir();
      return tenure;
    } catch (error) {
      this.#environment.fault(error);
      throw new Refusal(503, `the region cannot load its state: ${error instanceof Error ? error.message : error}`);
    }
  }
}
