import type { PollReply, PollRequest } from "../../model/protocol/poll.ts";
import type { Change } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { isUpToDate, ordersFor } from "../core/assignments.ts";
import type { State } from "../state/state.ts";
import type { Environment } from "./environment.ts";
import type { Timeouts } from "./timeouts.ts";
import type { Watches } from "./watches.ts";

/** The first reply may go to a poll that the agent has just given up, so each relay request is sent twice. */
const RELAY_DELIVERIES = 2;
const RELAY_LIFE_MS = 30_000;
const MAX_RELAYS_PER_NODE = 256;
/**
 * A node that is woken polls again and reports. Thousands at once would queue up in front of every other request, so
 * they are woken in waves, and one that waits its turn hears of several commits in one reply.
 */
const WAKES_PER_WAVE = 50;
const WAVE_GAP_MS = 25;

interface Parked {
  readonly request: PollRequest;
  /** Answers from the state as it is now. */
  readonly release: () => void;
}

/** Holds each node's poll until there is something to say. Replies are made from memory: hold them for their commit. */
export class Polls {
  readonly #state: State;
  readonly #environment: Environment;
  readonly #watches: Watches;
  readonly #timeouts: Timeouts;
  readonly #parked = new Map<string, Parked>();
  /** The nodes that may have news, the longest waiting first. */
  readonly #stirred = new Set<string>();
  #isWaveDue = false;
  /** For each node, how often each relay request has yet to be sent. */
  readonly #relays = new Map<string, Map<string, number>>();

  constructor(state: State, environment: Environment, watches: Watches, timeouts: Timeouts) {
    this.#state = state;
    this.#environment = environment;
    this.#watches = watches;
    this.#timeouts = timeouts;
  }

  get parkedCount(): number {
    return this.#parked.size;
  }

  /** Calls `answer` once, with null if the node is no longer known. */
  hold(nodeId: string, request: PollRequest, answer: (reply: PollReply | null) => void): void {
    this.#parked.get(nodeId)?.release();
    if (this.#hasNews(nodeId, request)) {
      answer(this.#reply(nodeId, request));
      return;
    }

    const release = (): void => {
      this.#parked.delete(nodeId);
      stopListening();
      cancelTimeout();
      answer(this.#reply(nodeId, request));
    };
    const stopListening = this.#watches.listen(Object.keys(request.watches), release);
    const cancelTimeout = this.#timeouts.add(this.#environment.now() + this.#environment.heartbeatTtlMs / 2, release);
    this.#parked.set(nodeId, { request, release });
  }

  /** Call as a commit is cut, so that the replies wait for that commit and not for the next. */
  notice(changes: readonly Change[]): void {
    if (this.#parked.size === 0) return;
    for (const change of changes) {
      if (change.kind === "allocation") this.#stirred.add(change.record.nodeId);
      if (change.kind === "node") this.#stirred.add(change.key);
    }
    if (!this.#isWaveDue) this.#wakeWave();
  }

  summon(nodeId: string, relayId: string): void {
    const relays = this.#relays.get(nodeId) ?? new Map<string, number>();
    if (relays.size >= MAX_RELAYS_PER_NODE) {
      throw new Refusal(429, `the node has ${MAX_RELAYS_PER_NODE} requests waiting for it already`);
    }
    this.#relays.set(nodeId, relays.set(relayId, RELAY_DELIVERIES));
    this.#timeouts.add(this.#environment.now() + RELAY_LIFE_MS, () => this.#forgetRelay(nodeId, relayId));
    this.#parked.get(nodeId)?.release();
  }

  #wakeWave(): void {
    const wave: Parked[] = [];
    for (const nodeId of this.#stirred) {
      if (wave.length === WAKES_PER_WAVE) break;
      this.#stirred.delete(nodeId);
      const parked = this.#parked.get(nodeId);
      if (parked && this.#hasNews(nodeId, parked.request)) wave.push(parked);
    }
    this.#isWaveDue = this.#stirred.size > 0;
    if (this.#isWaveDue) this.#timeouts.add(this.#environment.now() + WAVE_GAP_MS, () => this.#wakeWave());
    for (const parked of wave) parked.release();
  }

  #forgetRelay(nodeId: string, relayId: string): void {
    const relays = this.#relays.get(nodeId);
    if (relays?.delete(relayId) && relays.size === 0) this.#relays.delete(nodeId);
  }

  #hasNews(nodeId: string, request: PollRequest): boolean {
    const node = this.#state.node(nodeId);
    return (
      !node || this.#relays.has(nodeId) || !isUpToDate(this.#state, node, request) || this.#changed(request).length > 0
    );
  }

  /** An index from the future was read from a region that has since been restored. */
  #changed({ watches }: PollRequest): string[] {
    return Object.entries(watches)
      .filter(([key, index]) => index > this.#state.index || this.#watches.mayHaveChanged(key, index))
      .map(([key]) => key);
  }

  #reply(nodeId: string, request: PollRequest): PollReply | null {
    const node = this.#state.node(nodeId);
    if (!node) return null;
    const waiting = this.#relays.get(nodeId);
    const relays = [...(waiting?.keys() ?? [])];
    for (const [relayId, deliveries] of waiting ?? []) {
      if (deliveries > 1) waiting?.set(relayId, deliveries - 1);
      else this.#forgetRelay(nodeId, relayId);
    }
    const { heartbeatTtlMs } = this.#environment;
    return { ...ordersFor(this.#state, node, request), changed: this.#changed(request), relays, heartbeatTtlMs };
  }
}
