import type * as z from "zod";
import { bodyTooLarge, checked, parseBody } from "../model/checked-input.ts";
import { nodeAuthor } from "../model/history.ts";
import { type PollRequest, pollRequestSchema } from "../model/protocol/poll.ts";
import { reportRequestSchema } from "../model/protocol/report.ts";
import { MAX_AGENT_BODY_BYTES } from "../model/protocol/routes.ts";
import {
  CALL_KINDS,
  EVERY_CALL,
  MAX_MESSAGES_PER_SECOND,
  MAX_OPEN_REPORTS,
  pingEveryMs,
  RENEWED,
  readMessage,
  type SocketMessage,
  writeMessage,
} from "../model/protocol/socket.ts";
import { usageReportSchema } from "../model/protocol/usage.ts";
import { textBytes } from "../model/record-bytes.ts";
import { Refusal } from "../model/refusal.ts";
import { heartbeatReplySchema } from "../model/replies/agent.ts";
import { PULSES_PER_TTL } from "./core/heartbeats.ts";
import type { RegionEngine } from "./engine/engine.ts";
import { PollReplyText } from "./poll-reply-text.ts";
import type { Outcome } from "./port.ts";

/** An object that has had no event for 10 s loses its memory, and a ping is no event. */
const LONGEST_SWEEP_GAP_MS = 5000;
/** Its node has been down for a while by then, or has another way to the region. */
const ABANDONED_AFTER_TTLS = 2;
const MOST_BYTES_PER_CHARACTER = 3;
const CLOSE_REFUSED = 1008;

export interface NodeSocket {
  send(text: string): void;
  close(code: number, reason: string): void;
}

/** What the sockets need of the object that holds them. */
export interface SocketHost<Socket> {
  readonly heartbeatTtlMs: number;
  now(): number;
  socketsOf(nodeId: string): Socket[];
  /** When the runtime last answered a ping. */
  pingedAtMs(socket: Socket): number | null;
  /** Asks for `sweep` to be called from the alarm, by then. */
  sweepBy(atMs: number): void;
  fault(error: unknown): void;
}

interface Line<Socket> {
  readonly socket: Socket;
  readonly nodeId: string;
  /** The open poll or heartbeat, which pings stand for. */
  standingId: number | null;
  isPolling: boolean;
  /** When that call, or the last ping that was seen, arrived. */
  heardAtMs: number;
  openReports: number;
  /** Since `countedFromMs`. */
  messages: number;
  countedFromMs: number;
}

function bodyOf<T>(schema: z.ZodType<T>, text: string): T {
  const mayBeTooLarge = text.length * MOST_BYTES_PER_CHARACTER > MAX_AGENT_BODY_BYTES;
  if (mayBeTooLarge && textBytes(text) > MAX_AGENT_BODY_BYTES) {
    throw bodyTooLarge(MAX_AGENT_BODY_BYTES);
  }
  return checked(schema, parseBody(text), "request");
}

/** Turns the messages of nodes' sockets into the engine's calls, and their pings into signs of life. */
export class NodeSockets<Socket extends NodeSocket> {
  readonly #engine: RegionEngine;
  readonly #host: SocketHost<Socket>;
  readonly #lines = new Map<Socket, Line<Socket>>();
  readonly #replyText = new PollReplyText();
  readonly counts = { messages: 0, pings: 0 };

  constructor(engine: RegionEngine, host: SocketHost<Socket>) {
    this.#engine = engine;
    this.#host = host;
  }

  get size(): number {
    return this.#lines.size;
  }

  /** The node keeps the socket that it was last heard on too, as the newcomer may be a machine that will be refused. */
  opened(socket: Socket, nodeId: string): void {
    const others = this.#host.socketsOf(nodeId).flatMap((other) => this.#lines.get(other) ?? []);
    others.sort((a, b) => Number(b.standingId !== null) - Number(a.standingId !== null) || b.heardAtMs - a.heardAtMs);
    for (const line of others.slice(1)) this.#close(line, "the node has a newer socket");
    this.#add(socket, nodeId);
  }

  /** The socket has outlived the instance that knew of its calls. */
  inherited(socket: Socket, nodeId: string): void {
    this.#send(this.#add(socket, nodeId), EVERY_CALL, 503, "the region has restarted");
  }

  closed(socket: Socket): void {
    const line = this.#lines.get(socket);
    this.#lines.delete(socket);
    if (line && line.standingId !== null) this.#engine.loop?.polls.release(line.nodeId);
  }

  /** Calls reach the engine in the order of their arrival, as nothing is awaited on the way there. */
  received(socket: Socket, data: string | ArrayBuffer): void {
    const line = this.#lines.get(socket);
    if (!line) return;
    this.counts.messages++;
    const message = typeof data === "string" ? readMessage(data) : null;
    if (!message || message.id === EVERY_CALL) {
      this.#close(line, 'a message must be text, and begin with a line such as "1 poll"');
    } else if (this.#isFlooding(line)) {
      this.#close(line, `over the limit of ${MAX_MESSAGES_PER_SECOND} messages a second`);
    } else {
      try {
        this.#serve(line, message);
      } catch (error) {
        this.#answer(line, message.id, this.#failure(error));
      }
    }
  }

  /**
   * Only the alarm calls this. An instance that has been replaced gets no alarms, so its nodes get no renewals and
   * leave it, although their pings are still answered.
   */
  sweep(): void {
    this.readPings();
    const abandonedBeforeMs = this.#host.now() - ABANDONED_AFTER_TTLS * this.#host.heartbeatTtlMs;
    for (const line of this.#lines.values()) {
      if (line.heardAtMs < abandonedBeforeMs) this.#close(line, "the socket has been silent for too long");
    }
    if (this.#lines.size > 0) this.#sweepSoon();
  }

  /** The region has heard the nodes by the time this returns. A timestamp is slow to read, so only those due are. */
  readPings(): void {
    const dueMs = this.#host.now() - pingEveryMs(this.#host.heartbeatTtlMs);
    for (const line of this.#lines.values()) {
      if (line.standingId === null || line.heardAtMs > dueMs) continue;
      const pingedAtMs = this.#host.pingedAtMs(line.socket);
      if (pingedAtMs === null || pingedAtMs <= line.heardAtMs) continue;
      line.heardAtMs = pingedAtMs;
      this.counts.pings++;
      this.#renew(line, line.standingId);
    }
  }

  #add(socket: Socket, nodeId: string): Line<Socket> {
    const heardAtMs = this.#host.now();
    const line: Line<Socket> = {
      socket,
      nodeId,
      standingId: null,
      isPolling: false,
      heardAtMs,
      openReports: 0,
      messages: 0,
      countedFromMs: heardAtMs,
    };
    this.#lines.set(socket, line);
    this.#sweepSoon();
    return line;
  }

  #sweepSoon(): void {
    const gapMs = Math.min(LONGEST_SWEEP_GAP_MS, Math.ceil(this.#host.heartbeatTtlMs / PULSES_PER_TTL));
    this.#host.sweepBy(this.#host.now() + gapMs);
  }

  #isFlooding(line: Line<Socket>): boolean {
    const nowMs = this.#host.now();
    if (Math.abs(nowMs - line.countedFromMs) >= 1000) {
      line.countedFromMs = nowMs;
      line.messages = 0;
    }
    return ++line.messages > MAX_MESSAGES_PER_SECOND;
  }

  #serve(line: Line<Socket>, { id, subject, body }: SocketMessage): void {
    if (subject === "poll") this.#poll(line, id, bodyOf(pollRequestSchema, body));
    else if (subject === "report") this.#report(line, id, body);
    else if (subject === "usage") this.#usage(line, id, body);
    else if (subject === "heartbeat") this.#heartbeat(line, id, bodyOf(heartbeatReplySchema, body).heartbeatTtlMs);
    else throw new Refusal(400, `"${subject}" is not one of ${CALL_KINDS.join(", ")}`);
  }

  #poll(line: Line<Socket>, id: number, request: PollRequest): void {
    this.#stand(line, id, "poll");
    this.#engine.standingPoll(line.nodeId, request, (outcome) =>
      this.#answer(line, id, outcome, (reply) => this.#replyText.of(reply)),
    );
  }

  /** It stays open, unless the node has the wrong idea of the TTL. */
  #heartbeat(line: Line<Socket>, id: number, believedTtlMs: number): void {
    this.#stand(line, id, "heartbeat");
    if (believedTtlMs === this.#host.heartbeatTtlMs) this.#renew(line, id);
    else void this.#settled(this.#engine.heartbeat(line.nodeId)).then((outcome) => this.#answer(line, id, outcome));
  }

  #report(line: Line<Socket>, id: number, body: string): void {
    if (line.openReports >= MAX_OPEN_REPORTS) {
      throw new Refusal(429, `the node has ${MAX_OPEN_REPORTS} reports waiting already`);
    }
    const { reports } = bodyOf(reportRequestSchema, body);
    line.openReports++;
    const { nodeId } = line;
    void this.#settled(this.#engine.execute("reportAllocations", { nodeId, reports }, nodeAuthor(nodeId))).then(
      (outcome) => {
        line.openReports--;
        this.#answer(line, id, outcome);
      },
    );
  }

  #usage(line: Line<Socket>, id: number, body: string): void {
    const taking = this.#engine.reportUsage(line.nodeId, bodyOf(usageReportSchema, body));
    void this.#settled(taking).then((outcome) => this.#answer(line, id, outcome));
  }

  #stand(line: Line<Socket>, id: number, kind: "poll" | "heartbeat"): void {
    line.standingId = id;
    line.isPolling = kind === "poll";
    line.heardAtMs = this.#host.now();
  }

  #renew(line: Line<Socket>, id: number): void {
    void this.#settled(this.#engine.renew(line.nodeId, line.isPolling)).then((outcome) => {
      if (line.standingId !== id) return;
      if (outcome.ok) this.#send(line, id, RENEWED, JSON.stringify(outcome.value));
      else this.#answer(line, id, outcome);
    });
  }

  #settled<T>(outcome: Promise<Outcome<T>>): Promise<Outcome<T>> {
    return outcome.catch((error: unknown) => this.#failure(error));
  }

  #failure(error: unknown): Outcome<never> {
    if (error instanceof Refusal) return { ok: false, status: error.status, message: error.message };
    this.#host.fault(error);
    return { ok: false, status: 503, message: "internal error; the server's log has the cause" };
  }

  #answer<T>(line: Line<Socket>, id: number, outcome: Outcome<T>, write: (value: T) => string = JSON.stringify): void {
    if (line.standingId === id) line.standingId = null;
    if (outcome.ok) this.#send(line, id, 200, write(outcome.value));
    else this.#send(line, id, outcome.status, outcome.message);
    // It has been purged, or another machine is the node now. To come back it must show its credential again.
    if (!outcome.ok && outcome.status === 404) this.#close(line, "node not found");
  }

  #send({ socket }: Line<Socket>, id: number, status: number, body: string): void {
    try {
      if (this.#lines.has(socket)) socket.send(writeMessage(id, status, body));
    } catch {
      this.closed(socket);
    }
  }

  #close({ socket }: Line<Socket>, reason: string): void {
    if (!this.#lines.has(socket)) return;
    this.closed(socket);
    try {
      socket.close(CLOSE_REFUSED, reason);
    } catch {
      // The other end was first.
    }
  }
}
