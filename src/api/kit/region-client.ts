import { type Author, DROVER } from "../../model/history.ts";
import type { KeyList } from "../../model/keyring.ts";
import type { PollRequest } from "../../model/protocol/poll.ts";
import type { UsageReport } from "../../model/protocol/usage.ts";
import { Refusal, type RefusalStatus } from "../../model/refusal.ts";
import type { HeartbeatReply, PollReply } from "../../model/replies/agent.ts";
import type { Empty } from "../../model/replies/fields.ts";
import type { CommandInput, CommandName, CommandResult } from "../../region/commands.ts";
import type { NodeDiscovery } from "../../region/core/discovery.ts";
import type { TaskLookup } from "../../region/core/lookups.ts";
import { NEW_WORK } from "../../region/overload.ts";
import type { ChangeSet, Outcome, RegionCounters, RestorableRegion, SealedAnswer } from "../../region/port.ts";
import type { Answer, QuestionInput, QuestionName } from "../../region/questions.ts";
import { troubleOf } from "../../store/trouble.ts";
import type { Env } from "../env.ts";
import type { ObjectError } from "./failures.ts";
import { objectIn } from "./objects.ts";
import { noteOverload, shedIfOverloaded } from "./shedding.ts";

const RETRY_DELAYS_MS = [50, 250, 1000, 2000];
const NEVER_DELIVERED = /Durable Object is overloaded|generating too much load/;

/** Running one of these twice is the same as running it once, so it may be sent again when its fate is unknown. */
const REPEATABLE: ReadonlySet<CommandName> = new Set<CommandName>([
  "registerNode",
  "joinNode",
  "reportAllocations",
  "declareAllocations",
  "reportVolume",
  "configureHolds",
  "setEligibility",
  "applyNodeMeta",
  "evaluateNode",
  "putNodePools",
  "putNamespaces",
  "putQuota",
  "putIntention",
  "renewLock",
  "collectGarbage",
  "evaluateAll",
]);

/** By region. Deriving one takes a keyed hash, which is too slow for every poll. */
const objectIds = new Map<string, DurableObjectId>();

/** One request's line to a region. Each call gives a value or throws a `Refusal`. */
export class RegionClient {
  readonly name: string;
  readonly #env: Env;
  readonly #author: Author;
  #index = 0;

  constructor(env: Env, name: string, author = DROVER) {
    this.#author = author;
    this.name = name;
    this.#env = env;
  }

  /** The index of the last command or question; 0 before the first. */
  get index(): number {
    return this.#index;
  }

  /** Name an `author` if the request has shown who it is from only since it came in. */
  async execute<Name extends CommandName>(
    name: Name,
    input: CommandInput<Name>,
    author = this.#author,
  ): Promise<CommandResult<Name>> {
    if (NEW_WORK.has(name)) shedIfOverloaded(this.name);
    const delaysMs = REPEATABLE.has(name) ? RETRY_DELAYS_MS : [];
    return this.#noteIndex(await this.#call((region) => region.execute(name, input, author), delaysMs));
  }

  async ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>): Promise<Answer<Name>> {
    return this.#noteIndex(await this.#call((region) => region.ask(name, input)));
  }

  /**
   * False if none of the keys has changed. Answering early is always safe, so a region that stays away ends the wait
   * instead of failing it.
   */
  async waitForChange(keys: readonly string[], index: number, timeoutMs: number): Promise<boolean> {
    const endMs = Date.now() + timeoutMs;
    try {
      return (await this.#call((region) => region.waitForChange(keys, index, Math.max(0, endMs - Date.now())))).value;
    } catch (error) {
      if (error instanceof Refusal && error.status === 503) return true;
      throw error;
    }
  }

  async changesSince(index: number, timeoutMs: number): Promise<readonly ChangeSet[]> {
    return (await this.#call((region) => region.changesSince(index, timeoutMs))).value;
  }

  /** A restart fails every poll at once. They are left to the agents to send again, who spread them out. */
  async poll(nodeId: string, request: PollRequest): Promise<PollReply> {
    return (await this.#call((region) => region.poll(nodeId, request), [])).value;
  }

  async lookUp(lookup: TaskLookup): Promise<SealedAnswer[]> {
    return this.#noteIndex(await this.#call((region) => region.lookUp(lookup)));
  }

  async discover(request: NodeDiscovery): Promise<string> {
    return this.#noteIndex(await this.#call((region) => region.discover(request)));
  }

  async heartbeat(nodeId: string): Promise<HeartbeatReply> {
    return (await this.#call((region) => region.heartbeat(nodeId))).value;
  }

  async reportUsage(nodeId: string, report: UsageReport): Promise<Empty> {
    return (await this.#call((region) => region.reportUsage(nodeId, report), [])).value;
  }

  /** Like a poll, it is left to the agent to try again. */
  async openSocket(nodeId: string): Promise<Response> {
    const url = `https://region/?${new URLSearchParams({ nodeId })}`;
    const { value } = await this.#call(async (region): Promise<Outcome<Response>> => {
      const reply = await region.fetch(new Request(url, { headers: { Upgrade: "websocket" } }));
      if (reply.webSocket) return { ok: true, value: reply, index: 0 };
      return { ok: false, status: reply.status as RefusalStatus, message: await reply.text() };
    }, []);
    return value;
  }

  async requestRelay(nodeId: string, relayId: string): Promise<void> {
    await this.#call((region) => region.requestRelay(nodeId, relayId));
  }

  async probe(nodeId: string): Promise<boolean> {
    return (await this.#call((region) => region.probe(nodeId))).value;
  }

  async counters(): Promise<RegionCounters> {
    return this.#noteIndex(await this.#call((region) => region.counters()));
  }

  async restore(restoreId: string, snapshotIndex: number, keyring: KeyList): Promise<void> {
    this.#noteIndex(await this.#call((region) => region.restore(restoreId, snapshotIndex, keyring, this.#author), []));
  }

  #noteIndex<T>({ value, index }: { value: T; index: number }): T {
    this.#index = index;
    return value;
  }

  async #call<T>(
    send: (region: RestorableRegion) => Promise<Outcome<T>>,
    delaysMs: readonly number[] = RETRY_DELAYS_MS,
  ): Promise<{ value: T; index: number }> {
    for (let attempt = 0; ; attempt++) {
      const outcome = await this.#attempt(send);
      if (outcome.overloaded) noteOverload(this.name);
      if (outcome.ok) return outcome;
      const delayMs = outcome.overloaded ? undefined : delaysMs[attempt];
      if (outcome.status !== 503 || delayMs === undefined) throw new Refusal(outcome.status, outcome.message);
      await scheduler.wait(delayMs * (0.5 + Math.random()));
    }
  }

  async #attempt<T>(send: (region: RestorableRegion) => Promise<Outcome<T>>): Promise<Outcome<T>> {
    const id = objectIds.get(this.name) ?? this.#env.REGION.idFromName(this.name);
    objectIds.set(this.name, id);
    // A stub stays broken once its object has been reset, so each attempt makes its own.
    const stub = objectIn(this.#env, this.name, this.#env.REGION, id);
    try {
      return await send(stub as unknown as RestorableRegion);
    } catch (error) {
      return this.#outcomeOf(error as ObjectError);
    }
  }

  /** https://developers.cloudflare.com/durable-objects/best-practices/error-handling/ */
  #outcomeOf(error: ObjectError): Outcome<never> {
    // Running out of memory counts as overload too, and can come after a write has landed.
    if (error.overloaded && NEVER_DELIVERED.test(error.message)) {
      const message = `region ${this.name} is overloaded; try again later`;
      return { ok: false, status: 429, message, overloaded: true };
    }
    const isReset =
      error.overloaded || error.retryable || "durableObjectReset" in error || /\breset\b/.test(error.message);
    // The region's own code has thrown, and would again.
    if (error.remote && !isReset && troubleOf(error) === null) throw error;
    console.error(`region ${this.name} did not answer`, error);
    const message = `region ${this.name} did not answer, so a write may or may not have been made; try again`;
    return { ok: false, status: 503, message, ...(error.overloaded && { overloaded: true }) };
  }
}
