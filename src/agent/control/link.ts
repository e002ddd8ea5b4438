import { type PollRequest, pollTimeoutMs } from "../../model/protocol/poll.ts";
import { agentRoute } from "../../model/protocol/routes.ts";
import type { HeartbeatReply, PollReply } from "../../model/replies/agent.ts";
import type { ControlClient } from "./client.ts";
import { type Loss, RegionSocket, type Standing } from "./region-socket.ts";

/** `auto` uses a WebSocket wherever the path allows one. */
export const TRANSPORTS = ["auto", "http"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** A deploy cuts every socket once, so only this many losses in a row say something about the path. */
const LOSSES_BEFORE_HTTP = 3;
/** A socket that has lasted this long ends the row. */
const LASTING_TTLS = 5;
const LONGEST_REST_TTLS = 16;
/** A socket that is slow to open must not make the node miss its heartbeat. */
const OPENING_SHARE_OF_TTL = 1 / 12;
/** Until the region says. */
const ASSUMED_TTL_MS = 60_000;

export interface LinkSettings {
  readonly nodeId: string;
  readonly transport: Transport;
  /** For registration and polls, which need a connection each. */
  readonly client: ControlClient;
  /** For reports and heartbeats, which a fleet's nodes send over a few shared connections. */
  readonly briefClient?: ControlClient;
  /** Told when HTTP works and sockets do not. */
  fellBack(cause: Error): void;
}

export interface Wait extends Omit<Standing, "heartbeatTtlMs"> {
  /** The longest to wait for a socket to open, if the node is in a hurry. */
  readonly openWithinMs?: number;
}

/** Carries a node's polls, heartbeats and reports: over a socket while that works, and over plain HTTP otherwise. */
export class Link {
  readonly client: ControlClient;
  heartbeatTtlMs = ASSUMED_TTL_MS;
  readonly #settings: LinkSettings;
  readonly #briefClient: ControlClient;
  #socket: RegionSocket | null = null;
  #losses = 0;
  #restsUntilMs = 0;
  /** The last loss, until HTTP shows whether it was the socket's fault. */
  #doubt: { readonly cause: Error; readonly lossesBefore: number } | null = null;

  constructor(settings: LinkSettings) {
    this.#settings = settings;
    this.client = settings.client;
    this.#briefClient = settings.briefClient ?? settings.client;
  }

  /** Opens a socket if one is due. If that takes long, it goes on opening, and a later call has the use of it. */
  async connect(withinMs: number = Infinity): Promise<void> {
    if (this.#settings.transport === "http" || this.#socket !== null || performance.now() < this.#restsUntilMs) return;
    const beganMs = performance.now();
    const opening = this.client.openSocket(agentRoute.socket(this.#settings.nodeId));
    // With less patience than HTTP has, a slow region would drive its nodes to HTTP, which costs it far more.
    const patienceMs = pollTimeoutMs(this.heartbeatTtlMs);
    const socket = new RegionSocket(opening, patienceMs, (cause, loss) => this.#lost(cause, loss, beganMs));
    this.#socket = socket;
    this.#doubt = null;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, Math.min(withinMs, this.heartbeatTtlMs * OPENING_SHARE_OF_TTL));
      void socket.settled.then(resolve).then(() => clearTimeout(timer));
    });
  }

  async poll(request: PollRequest, wait: Wait): Promise<PollReply> {
    const beganMs = performance.now();
    await this.connect(wait.openWithinMs);
    const { signal } = wait;
    signal?.throwIfAborted();
    if (this.#socket?.isOpen) return this.#stand(this.#socket, "poll", request, wait);
    // `stop_on_client_after` counts on a node that is cut off knowing it within one timeout, this wait included.
    const waitedMs = Math.min(performance.now() - beganMs, this.heartbeatTtlMs * OPENING_SHARE_OF_TTL);
    const options = { signal, timeoutMs: Math.round(pollTimeoutMs(this.heartbeatTtlMs) - waitedMs) };
    return this.#judgeBy(this.client.post(agentRoute.poll(this.#settings.nodeId), request, options), signal);
  }

  /** Over a socket, this stays open as a poll does. */
  async heartbeat(wait: Wait): Promise<HeartbeatReply> {
    await this.connect(wait.openWithinMs);
    const { heartbeatTtlMs } = this;
    if (this.#socket?.isOpen) return this.#stand(this.#socket, "heartbeat", { heartbeatTtlMs }, wait);
    return this.#judgeBy(this.#briefClient.post(agentRoute.heartbeat(this.#settings.nodeId), {}));
  }

  /** Takes a `ReportRequest` as JSON. */
  report(body: string): Promise<void> {
    return this.#tell("report", body);
  }

  /** Takes a `UsageReport` as JSON. */
  reportUsage(body: string): Promise<void> {
    return this.#tell("usage", body);
  }

  async #tell(kind: "report" | "usage", body: string): Promise<void> {
    if (this.#socket?.isOpen) {
      await this.#socket.call(kind, body);
      return;
    }
    const options = { body, headers: { "Content-Type": "application/json" } };
    (await this.#briefClient.request("POST", agentRoute[kind](this.#settings.nodeId), options)).resume();
  }

  async #stand<Reply>(socket: RegionSocket, kind: "poll" | "heartbeat", body: object, wait: Wait): Promise<Reply> {
    const standing = { ...wait, heartbeatTtlMs: this.heartbeatTtlMs };
    return JSON.parse(await socket.stand(kind, JSON.stringify(body), standing));
  }

  #lost(cause: Error, loss: Loss, beganMs: number): void {
    this.#socket = null;
    if (loss === "slow-region") return;

    const nowMs = performance.now();
    const wasOpen = loss !== "never-open";
    const hasLasted = wasOpen && nowMs - beganMs >= LASTING_TTLS * this.heartbeatTtlMs;
    const lossesBefore = hasLasted ? 0 : this.#losses;
    this.#losses = Math.max(lossesBefore + 1, wasOpen ? 0 : LOSSES_BEFORE_HTTP);
    if (this.#losses < LOSSES_BEFORE_HTTP) return;

    const restTtls = Math.min(LONGEST_REST_TTLS, 2 ** (this.#losses - LOSSES_BEFORE_HTTP));
    this.#restsUntilMs = nowMs + restTtls * this.heartbeatTtlMs * (0.5 + Math.random() / 2);
    this.#doubt = { cause, lossesBefore };
  }

  /** If HTTP fails too, it is the region that is away, and the node returns to it by socket. */
  async #judgeBy<Reply>(overHttp: Promise<Reply>, signal?: AbortSignal): Promise<Reply> {
    try {
      const reply = await overHttp;
      if (this.#doubt && this.#losses === LOSSES_BEFORE_HTTP) this.#settings.fellBack(this.#doubt.cause);
      this.#doubt = null;
      return reply;
    } catch (error) {
      if (this.#doubt && !signal?.aborted) {
        this.#losses = this.#doubt.lossesBefore;
        this.#restsUntilMs = 0;
        this.#doubt = null;
      }
      throw error;
    }
  }
}
