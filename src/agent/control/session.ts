import type { Declaration } from "../../model/protocol/declaration.ts";
import { longestRetryMs, type PollRequest, type Position } from "../../model/protocol/poll.ts";
import { CLUSTER_HEADER, type NodeFingerprint } from "../../model/protocol/registration.ts";
import { agentRoute } from "../../model/protocol/routes.ts";
import type { NodeView, PollReply, RegistrationReply, Renewal } from "../../model/replies/agent.ts";
import { backoffMs, pause } from "../pause.ts";
import type { UsageMeter } from "../usage/usage-meter.ts";
import { UsageReporter } from "../usage/usage-reporter.ts";
import { type ControlClient, ControlError } from "./client.ts";
import type { Link } from "./link.ts";
import { Watches } from "./watches.ts";

/** Watches come in bursts, as templates render. */
const GATHER_WATCHES_MS = 20;
/** A region that keeps repeating a relay id answers every poll at once, and must not be asked in a tight loop. */
const IDLE_POLL_GAP_MS = 100;

export interface SessionListener {
  /** The node registers again whenever this gives another object. */
  readonly fingerprint: NodeFingerprint;
  /** The longest that the session may wait after a failure, if the node is in a hurry. */
  readonly retryWithinMs?: number;
  /** The cluster that the node has joined, if it has. */
  readonly clusterId?: string;
  readonly lastOrders?: Position;
  /** A node without one is never asked for usage. */
  readonly usageMeter?: UsageMeter;
  registered?(reply: RegistrationReply): void;
  /** The region has been restored, and asks what has happened since. */
  declare?(view: NodeView): Promise<void>;
  polled(reply: PollReply): void;
  /** The region has heard the node, and has no news for its poll, which stays open. */
  renewed?(position: Position): void;
  /** `failures` counts those in a row, from 1. */
  failed(error: unknown, failures: number): void;
}

/** The first third is left to the region, whose time to load also grows with its size. */
export function reconnectDelayMs(withinMs: number): number {
  return (withinMs * (1 + 2 * Math.random())) / 3;
}

/** Keeps one node registered and one poll open, whatever becomes of the connection. */
export class Session {
  readonly watches = new Watches(() => this.#watchesGrew());
  readonly #link: Link;
  readonly #client: ControlClient;
  readonly #listener: SessionListener;
  readonly #usage: UsageReporter | undefined;
  #registered: NodeFingerprint | null = null;
  #request: PollRequest = { known: {}, nodeRevision: 0, watches: {} };
  #reconnectWithinMs = 0;
  #poll: AbortController | null = null;
  #lastRelays: readonly string[] = [];
  #watchTimer: NodeJS.Timeout | null = null;

  constructor(link: Link, listener: SessionListener) {
    this.#link = link;
    this.#client = link.client;
    this.#listener = listener;
    this.#usage = listener.usageMeter && new UsageReporter(link, listener.usageMeter);
  }

  /** Gives up the open poll, and so takes note of a new fingerprint or new watches. */
  refresh(): void {
    this.#poll?.abort();
  }

  async register(): Promise<void> {
    const { fingerprint, clusterId } = this.#listener;
    const reply = await this.#client.post<RegistrationReply>(agentRoute.register(fingerprint.id), fingerprint, {
      headers: { ...this.#client.joinHeaders(), ...(clusterId !== undefined && { [CLUSTER_HEADER]: clusterId }) },
    });
    this.#registered = fingerprint;
    this.#link.heartbeatTtlMs = reply.heartbeatTtlMs;
    this.#request = { known: {}, nodeRevision: 0, watches: {} };
    this.#listener.registered?.(reply);
  }

  /** Ends only if the listener throws from `failed`. */
  async run(): Promise<never> {
    for (let failures = 0; ; ) {
      try {
        while (this.#registered !== this.#listener.fingerprint) await this.register();
        await this.#pollOnce();
        failures = 0;
      } catch (error) {
        if (error instanceof ControlError && [403, 404].includes(error.status)) this.#registered = null;
        this.#usage?.obey(0);
        this.#listener.failed(error, failures + 1);
        const backedOffMs = backoffMs(failures++, longestRetryMs(this.#link.heartbeatTtlMs));
        const waitMs = Math.max(backedOffMs, reconnectDelayMs(this.#reconnectWithinMs));
        await pause(Math.min(waitMs, this.#listener.retryWithinMs ?? Infinity));
        // Ask for an answer at once, to learn that the connection is back.
        this.#request = { ...this.#request, nodeRevision: 0 };
      }
    }
  }

  async #pollOnce(): Promise<void> {
    const poll = new AbortController();
    this.#poll = poll;
    this.#request = { ...this.#request, watches: this.watches.indexes() };
    const { fingerprint, lastOrders, retryWithinMs } = this.#listener;
    const sent = { ...this.#request, boot: fingerprint.machine?.boot, lastOrders, usageEveryMs: this.#usage?.everyMs };
    const renewed = (renewal: Renewal): void => this.#renewed(renewal);
    let reply: PollReply;
    try {
      reply = await this.#link.poll(sent, { signal: poll.signal, openWithinMs: retryWithinMs, renewed });
    } catch (error) {
      if (poll.signal.aborted) return;
      throw error;
    } finally {
      this.#poll = null;
    }
    this.#link.heartbeatTtlMs = reply.heartbeatTtlMs;
    this.#reconnectWithinMs = reply.reconnectWithinMs;
    if (reply.node.declare) return this.#followRestore(reply.node);
    this.#listener.polled(reply);
    this.#usage?.obey(reply.usageEveryMs ?? 0);
    this.#request = { known: reply.allocations, nodeRevision: reply.node.revision, watches: {} };
    this.watches.fire(reply.changed);
    const onlyRelays = reply.relays.length > 0 && reply.assignments.length === 0 && reply.changed.length === 0;
    if (onlyRelays && reply.relays.every((id) => this.#lastRelays.includes(id))) await pause(IDLE_POLL_GAP_MS);
    this.#lastRelays = reply.relays;
  }

  #renewed({ position, reconnectWithinMs }: Renewal): void {
    this.#reconnectWithinMs = reconnectWithinMs;
    this.#listener.renewed?.(position);
  }

  /** A restored region has an old fingerprint, and may use revisions and indexes again. So everything is said anew. */
  async #followRestore(view: NodeView): Promise<void> {
    this.#registered = null;
    this.watches.fire(Object.keys(this.watches.indexes()));
    await this.#listener.declare?.(view);
    const last: Declaration = { allocations: [], restoreId: view.restoreId, isLast: true };
    await this.#client.post(agentRoute.declare(this.#listener.fingerprint.id), last);
  }

  #watchesGrew(): void {
    this.#watchTimer ??= setTimeout(() => {
      this.#watchTimer = null;
      const sent = new Map(Object.entries(this.#request.watches));
      const isCovered = ([key, index]: [string, number]): boolean =>
        (sent.get(key) ?? Number.POSITIVE_INFINITY) <= index;
      if (!Object.entries(this.watches.indexes()).every(isCovered)) this.refresh();
    }, GATHER_WATCHES_MS);
  }
}
