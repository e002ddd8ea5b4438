import { DurableObject } from "cloudflare:workers";
import type { RelayRequest } from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";
import { databaseOf } from "../../store/databases.ts";
import { type BoundQuery, readRows } from "../../store/statements.ts";
import { watchStreamRights } from "../auth/stream-rights.ts";
import type { Env } from "../env.ts";
import { RegionClient } from "../kit/region-client.ts";
import { endOfSession } from "./acts.ts";
import { AgentLine } from "./agent-line.ts";
import { isFollower } from "./follow.ts";
import type { RelayPort, SessionRecord, StreamRights } from "./port.ts";

/** How long a node has to dial in once it is asked to. */
const DIAL_TIMEOUT_MS = 10_000;
/** How long a session that must be broken off waits for the history to have its end. */
const RECORDING_WAIT_MS = 1000;

/** Who is calling a relay's `fetch`, which unlike RPC can return a WebSocket. */
export type RelayCaller = "client" | "control" | "session";

export function relayUrl(caller: RelayCaller, nodeId: string): string {
  return `https://relay/${caller}?${new URLSearchParams({ nodeId })}`;
}

interface Held {
  readonly nodeId: string;
  readonly request: RelayRequest;
  readonly answer: Promise<Response>;
  readonly session?: SessionRecord;
}

/** Where one client's request meets the one node that may answer it, or gets more queries. It stores nothing. */
export class Relay extends DurableObject<Env> implements RelayPort {
  #held: Held | null = null;
  #answer: (response: Response) => void = () => {};
  #line: AgentLine | null = null;
  #dialTimer: number | null = null;
  #joinedAtMs: number | null = null;
  #isOver = false;
  #awaited: "control" | "session" | null = null;

  hold(
    nodeId: string,
    nodeName: string,
    request: RelayRequest,
    granted: StreamRights | null,
    session?: SessionRecord,
  ): void {
    const answer = new Promise<Response>((resolve) => {
      this.#answer = resolve;
    });
    this.#held = { nodeId, request, answer, session };
    this.#awaited = "control";
    const silent = `node ${nodeName} did not answer within ${DIAL_TIMEOUT_MS / 1000} s`;
    this.#dialTimer = setTimeout(() => this.cancel(silent), DIAL_TIMEOUT_MS);
    if (granted !== null) void this.#enforce(granted);
  }

  /** The Worker that checked the token may be gone long before its stream ends. */
  async #enforce(granted: StreamRights): Promise<void> {
    const reason = await watchStreamRights(this.env, granted, () => !this.#isOver);
    if (reason !== null) this.#finish(new Refusal(403, reason));
  }

  cancel(reason: string): void {
    this.#finish(new Refusal(503, reason));
  }

  read(regionName: string, queries: readonly BoundQuery[]): Promise<object[][]> {
    return readRows(databaseOf(this.env, regionName), queries);
  }

  override fetch(request: Request): Response | Promise<Response> {
    const url = new URL(request.url);
    const caller = url.pathname.slice(1);
    const held = this.#held;
    if (held && held.nodeId === url.searchParams.get("nodeId")) {
      if (caller === "client") return held.answer;
      if (caller === this.#awaited) {
        clearTimeout(this.#dialTimer);
        this.#awaited = caller === "control" && held.request.kind === "exec" ? "session" : null;
        if (caller === "session") return this.#joinSession();
        return isFollower(held.request) ? this.#joinFollower() : this.#openLine(held.request);
      }
    }
    return new Response("relay request not found", { status: 404 });
  }

  /** These three serve a follower, and need no memory: the object may have hibernated since it joined the two. */
  override webSocketMessage(from: WebSocket, data: string | ArrayBuffer): void {
    for (const socket of this.ctx.getWebSockets()) {
      if (socket !== from && socket.readyState === WebSocket.OPEN) socket.send(data);
    }
  }

  override webSocketClose(): void {
    for (const socket of this.ctx.getWebSockets()) if (socket.readyState === WebSocket.OPEN) socket.close(1000);
  }

  override webSocketError(): void {
    this.webSocketClose();
  }

  #joinFollower(): Response {
    const accept = (): Response => {
      const { 0: theirs, 1: ours } = new WebSocketPair();
      this.ctx.acceptWebSocket(ours);
      return new Response(null, { status: 101, webSocket: theirs });
    };
    this.#answer(accept());
    return accept();
  }

  #openLine(request: RelayRequest): Response {
    const { 0: theirs, 1: ours } = new WebSocketPair();
    this.#line = new AgentLine(ours, request, {
      accepted: (body) => this.#answer(new Response(body)),
      closed: (refusal, isComplete) => {
        this.#finish(refusal);
        void this.#endSession(isComplete ? undefined : refusal.message);
      },
    });
    return new Response(null, { status: 101, webSocket: theirs });
  }

  /**
   * A script cannot tell how much of what it sent on a WebSocket is still queued, and Nomad's exec protocol has no
   * acknowledgements. So neither end is accepted here: the runtime pumps between the two, and reads from one only as
   * fast as the other takes it.
   */
  #joinSession(): Response {
    this.#joinedAtMs = Date.now();
    const { 0: clients, 1: agents } = new WebSocketPair();
    this.#answer(new Response(null, { status: 101, webSocket: clients }));
    return new Response(null, { status: 101, webSocket: agents });
  }

  async #endSession(cause: string | undefined): Promise<void> {
    const session = this.#held?.session;
    if (!session || this.#joinedAtMs === null) return;
    const note = endOfSession(session.note, Date.now() - this.#joinedAtMs, cause);
    const recorded = new RegionClient(this.env, session.region)
      .execute("recordAct", { note })
      .catch((error) => console.error("cannot record the end of an exec session", error));
    if (cause === undefined) return;
    await Promise.race([recorded, scheduler.wait(RECORDING_WAIT_MS)]);
    // Nothing else breaks a joined session, whose client would wait for ever on a node that has frozen.
    this.ctx.abort(cause);
  }

  #finish(refusal: Refusal): void {
    this.#isOver = true;
    this.#awaited = null;
    clearTimeout(this.#dialTimer);
    this.#answer(new Response(refusal.message, { status: refusal.status }));
    this.#line?.close(refusal);
  }
}
