import type { PollRequest } from "../../model/protocol/poll.ts";
import type { Change } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { PollReply, Renewal } from "../../model/replies/agent.ts";
import { isUpToDate, ordersFor } from "../core/assignments.ts";
import { evaluationPriority } from "../core/context.ts";
import type { RegionCore } from "../core/core.ts";
import type { State } from "../state/state.ts";
import type { Environment } from "./environment.ts";
import { NodesToWake } from "./nodes-to-wake.ts";
import { ParkedPoll } from "./parked-poll.ts";
import { OPEN_CALL_BYTES, parkedPollBytes } from "./request-costs.ts";
import type { Timeouts } from "./timeouts.ts";
import type { Watches } from "./watches.ts";
import { WokenNodes } from "./woken-nodes.ts";

/** The first reply may go to a poll that the agent has just given up, so each relay request is sent twice. */
const RELAY_DELIVERIES = 2;
const RELAY_LIFE_MS = 30_000;
const MAX_RELAYS_PER_NODE = 256;
/** An agent that is there polls again at once. */
const PROBE_MS = 3000;
/** Each node that reconnects polls twice, and a Durable Object takes about 1,000 requests a second. */
const RECONNECT_MS_PER_NODE = 2;
/** An agent gives up on a silent poll at three quarters of the TTL, and must still be heard within it. */
const RECONNECT_SHARE_OF_TTL = 1 / 6;
/** The fractions of its multiples lie evenly, however many are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** Called once, with null if the node is no longer known. */
export type PollAnswer = (reply: PollReply | null) => void;

/** Holds each node's poll until there is something to say. Replies are made from memory: hold them for their commit. */
export class Polls {
  readonly #core: RegionCore;
  readonly #state: State;
  readonly #environment: Environment;
  readonly #watches: Watches;
  readonly #timeouts: Timeouts;
  readonly #parked = new Map<string, ParkedPoll>();
  readonly #stirred = new NodesToWake();
  readonly #awake = new WokenNodes();
  #isLosingPatience = false;
  /** For each node, how often each relay request has yet to be sent. */
  readonly #relays = new Map<string, Map<string, number>>();
  /** Those who wait for a node's next poll. */
  readonly #probes = new Set<{ readonly nodeId: string; readonly resolve: (hasPolled: boolean) => void }>();

  constructor(core: RegionCore, environment: Environment, watches: Watches, timeouts: Timeouts) {
    this.#core = core;
    this.#state = core.state;
    this.#environment = environment;
    this.#watches = watches;
    this.#timeouts = timeouts;
  }

  get parkedCount(): number {
    return this.#parked.size;
  }

  /** A standing poll is answered only with news, as its node has another way to show that it is there. */
  hold(nodeId: string, request: PollRequest, answer: PollAnswer, isStanding: boolean): void {
    this.#parked.get(nodeId)?.release();
    this.#awake.cameBack(nodeId, this.#environment.now(), !this.#stirred.isEmpty);
    for (const probe of this.#probes) if (probe.nodeId === nodeId) probe.resolve(true);
    const hasNews = this.#hasNews(nodeId, request);
    const waitsItsTurn = !this.#stirred.isEmpty && request.nodeRevision !== 0 && !this.#relays.has(nodeId);
    if (hasNews && !waitsItsTurn) {
      answer(this.#reply(nodeId, request));
    } else {
      this.#park(nodeId, request, answer, isStanding);
      if (hasNews) this.#stirred.add(nodeId, this.#environment.now());
    }
  }

  #park(nodeId: string, request: PollRequest, answer: PollAnswer, isStanding: boolean): void {
    const keys = Object.keys(request.watches);
    const allocations = this.#state.indexes.allocationsOnNode.get(nodeId).size;
    const bytes = parkedPollBytes(keys, allocations) + (isStanding ? 0 : OPEN_CALL_BYTES);
    this.#state.memory.charge("polls", bytes);
    const release = (): PollReply | null => {
      this.#parked.delete(nodeId);
      this.#state.memory.charge("polls", -bytes);
      stopListening?.();
      cancelTimeout?.();
      const reply = this.#reply(nodeId, parked.request);
      answer(reply);
      return reply;
    };
    const stopListening = keys.length > 0 ? this.#watches.listen(keys, () => this.#stir(nodeId)) : null;
    const cancelTimeout = isStanding ? null : this.#timeouts.add(this.#renewalAtMs(nodeId), release);
    const parked = new ParkedPoll(request, release);
    this.#parked.set(nodeId, parked);
  }

  holds(nodeId: string): boolean {
    return this.#parked.has(nodeId);
  }

  release(nodeId: string): void {
    this.#parked.get(nodeId)?.release();
  }

  releaseAll(): void {
    for (const parked of this.#parked.values()) parked.release();
  }

  /** Some news, such as that a disk is no longer needed, wakes no node, and is found only here. */
  renew(nodeId: string): Renewal {
    const parked = this.#parked.get(nodeId);
    if (parked && this.#hasNews(nodeId, parked.request)) {
      this.#stirred.add(nodeId, this.#environment.now());
      this.wakeSome();
    }
    return this.#renewal();
  }

  /** A thousand nodes may watch one service, and each then asks for it. So they too take their turns. */
  #stir(nodeId: string): void {
    this.#stirred.add(nodeId, this.#environment.now(), Infinity);
    this.wakeSome();
  }

  /** Each node has its own moment in every half TTL, or nodes that were once woken together would poll together for ever. */
  #renewalAtMs(nodeId: string): number {
    const nowMs = this.#environment.now();
    const periodMs = Math.floor(this.#environment.heartbeatTtlMs / 2);
    const share = ((this.#state.node(nodeId)?.createIndex ?? 0) * GOLDEN_RATIO) % 1;
    return nowMs + periodMs - ((nowMs + Math.floor(share * periodMs)) % periodMs);
  }

  /** Call as a commit is cut, so that the replies wait for that commit and not for the next. */
  notice(changes: readonly Change[]): void {
    if (this.#parked.size === 0) return;
    const nowMs = this.#environment.now();
    for (const { kind, key, record } of changes) {
      if (kind === "allocation") this.#stirred.add(record.nodeId, nowMs, evaluationPriority(this.#state, record));
      if (kind === "node") this.#stirred.add(key, nowMs);
    }
    this.wakeSome();
  }

  /** Call after anything that may have shown interest in usage. */
  askForUsage(): void {
    const { usage } = this.#core;
    const nowMs = this.#environment.now();
    usage.tidy(nowMs);
    const nodeIds = usage.interest.takeNewNodeIds();
    for (const nodeId of nodeIds) this.#stirred.add(nodeId, nowMs);
    if (nodeIds.length > 0) this.wakeSome();
  }

  requestRelay(nodeId: string, relayId: string): void {
    const relays = this.#relays.get(nodeId) ?? new Map<string, number>();
    if (relays.size >= MAX_RELAYS_PER_NODE) {
      throw new Refusal(429, `the node has ${MAX_RELAYS_PER_NODE} requests waiting for it already`);
    }
    this.#relays.set(nodeId, relays.set(relayId, RELAY_DELIVERIES));
    this.#timeouts.add(this.#environment.now() + RELAY_LIFE_MS, () => this.#forgetRelay(nodeId, relayId));
    this.#parked.get(nodeId)?.release();
  }

  /** Whether the node's agent is there now. A parked poll proves nothing, as its agent may have gone since. */
  probe(nodeId: string): Promise<boolean> {
    return new Promise((resolve) => {
      const probe = { nodeId, resolve };
      this.#probes.add(probe);
      this.#timeouts.add(this.#environment.now() + PROBE_MS, () => {
        this.#probes.delete(probe);
        resolve(false);
      });
      this.#parked.get(nodeId)?.release();
    });
  }

  /** Answers as many of the nodes that have news as may be awake. */
  wakeSome(): void {
    const inBacklog = this.#stirred.defersTo(this.#core.waitingPriority, this.#environment.now());
    for (const nodeId of this.#stirred) {
      if (this.#awake.isFull(inBacklog)) break;
      this.#stirred.delete(nodeId);
      const parked = this.#parked.get(nodeId);
      if (!parked || this.#isAway(nodeId) || !this.#hasNews(nodeId, parked.request)) continue;
      this.#awake.add(nodeId, parked.release()?.assignments.length ?? 0, this.#environment.now());
    }
    if (this.#stirred.isEmpty || this.#isLosingPatience) return;

    this.#isLosingPatience = true;
    const giveUpOnTheGone = this.#awake.watch();
    this.#timeouts.add(this.#environment.now() + this.#awake.patienceMs, () => {
      this.#isLosingPatience = false;
      giveUpOnTheGone();
      this.wakeSome();
    });
  }

  /** A standing poll outlives its node, which would only take a place among the awake. Its return is news again. */
  #isAway(nodeId: string): boolean {
    const node = this.#state.node(nodeId);
    return node !== undefined && node.status !== "ready";
  }

  #forgetRelay(nodeId: string, relayId: string): void {
    const relays = this.#relays.get(nodeId);
    if (relays?.delete(relayId) && relays.size === 0) this.#relays.delete(nodeId);
  }

  #hasNews(nodeId: string, request: PollRequest): boolean {
    const node = this.#state.node(nodeId);
    if (!node || this.#relays.has(nodeId) || !isUpToDate(this.#state, node, request)) return true;
    return this.#changed(request).length > 0 || this.#usageEveryMs(nodeId, request) !== (request.usageEveryMs ?? 0);
  }

  #usageEveryMs(nodeId: string, request: PollRequest): number {
    return request.usageEveryMs === undefined ? 0 : this.#core.usage.interest.everyMsOf(nodeId);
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
    const orders = ordersFor(this.#state, node, request, this.#environment.now());
    const usageEveryMs = this.#usageEveryMs(nodeId, request) || undefined;
    return { ...orders, ...this.#renewal(), changed: this.#changed(request), relays, heartbeatTtlMs, usageEveryMs };
  }

  #renewal(): Renewal {
    const reconnectWithinMs = Math.min(
      this.#state.indexes.readyNodes * RECONNECT_MS_PER_NODE,
      this.#environment.heartbeatTtlMs * RECONNECT_SHARE_OF_TTL,
    );
    return { position: this.#core.position, reconnectWithinMs };
  }
}
