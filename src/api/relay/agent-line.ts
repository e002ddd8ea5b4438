import {
  type AgentMessage,
  agentMessageSchema,
  isBare,
  RELAY_SILENCE_MS,
  RELAY_WINDOW_BYTES,
  type RelayMessage,
  type RelayRequest,
} from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";

/**
 * The runtime notices that a client has left only when it next writes to it. Framed streams have a heartbeat for that.
 * Plain ones cannot, so this bounds how long a node follows a quiet file for nobody.
 */
const QUIET_ANSWER_MS = 15 * 60_000;

export interface LineEvents {
  accepted(body: ReadableStream): void;
  /** Told once, however the line ends. The refusal is for a client that has had no answer yet. */
  closed(refusal: Refusal, isComplete: boolean): void;
}

/** The server's end of an agent's control socket. It holds at most one window of the answer. */
export class AgentLine {
  readonly #socket: WebSocket;
  readonly #events: LineEvents;
  readonly #request: RelayRequest;
  #body: WritableStreamDefaultWriter | null = null;
  #heldBytes = 0;
  #lastTakenAt = Date.now();
  #silence: number | null = null;
  #state: "open" | "complete" | "closed" = "open";

  constructor(socket: WebSocket, request: RelayRequest, events: LineEvents) {
    this.#socket = socket;
    this.#events = events;
    this.#request = request;
    socket.binaryType = "arraybuffer";
    socket.accept();
    socket.addEventListener("message", ({ data }) => this.#receive(data));
    socket.addEventListener("close", () => this.close(new Refusal(503, "the node hung up without answering")));
    socket.addEventListener("error", () => this.close(new Refusal(503, "the connection to the node was lost")));
    this.#heard();
    this.#send({ type: "request", request });
  }

  /** Ends the agent's work. */
  close(refusal: Refusal): void {
    if (this.#state === "closed") return;
    const isComplete = this.#state === "complete";
    // This fails only if the client has left, or the body is short of its length, which the client sees for itself.
    this.#endBody(isComplete ? null : refusal).catch(() => {});
    this.#state = "closed";
    clearTimeout(this.#silence);
    if (this.#socket.readyState !== WebSocket.CLOSED) this.#socket.close(1000);
    this.#events.closed(refusal, isComplete);
  }

  /**
   * workerd ends a chunked body as if it were whole even when its stream has failed. So bare answers state their
   * length where they have one, and JSON that breaks off is followed by a line that no decoder accepts.
   */
  async #endBody(failure: Refusal | null): Promise<void> {
    if (failure && isBare(this.#request)) return this.#body?.abort(failure);
    if (failure) await this.#body?.write(new TextEncoder().encode(`\nerror: ${failure.message}\n`));
    await this.#body?.close();
  }

  #receive(data: string | ArrayBuffer): void {
    if (this.#state === "closed") return;
    this.#heard();
    try {
      if (typeof data === "string") this.#obey(agentMessageSchema.parse(JSON.parse(data)));
      else this.#forward(data);
    } catch {
      this.close(new Refusal(503, "the node broke the relay's protocol"));
    }
  }

  #obey(message: AgentMessage): void {
    switch (message.type) {
      case "accept": {
        if (this.#body) throw new Error("accepted twice");
        const { totalBytes } = message;
        const { readable, writable } =
          totalBytes === undefined ? new IdentityTransformStream() : new FixedLengthStream(totalBytes);
        this.#body = writable.getWriter();
        this.#events.accepted(readable);
        break;
      }
      case "refuse":
        this.close(new Refusal(message.status, message.message));
        break;
      case "end":
        this.#end();
        break;
      case "alive":
        if (this.#request.kind !== "exec" && Date.now() - this.#lastTakenAt > QUIET_ANSWER_MS) this.#giveUp();
        else this.#send({ type: "alive" });
        break;
    }
  }

  #end(): void {
    this.#state = "complete";
    this.close(new Refusal(503, "the node ended without answering"));
  }

  #giveUp(): void {
    this.close(new Refusal(503, `nothing passed through the relay for ${QUIET_ANSWER_MS / 60_000} minutes`));
  }

  /** A write settles when the client has taken the bytes, and only then may the agent send more. */
  #forward(chunk: ArrayBuffer): void {
    const bytes = chunk.byteLength;
    this.#heldBytes += bytes;
    if (!this.#body || bytes === 0 || this.#heldBytes > RELAY_WINDOW_BYTES) throw new Error("sent without credit");
    this.#body.write(chunk).then(
      () => {
        this.#heldBytes -= bytes;
        this.#lastTakenAt = Date.now();
        this.#send({ type: "credit", bytes });
      },
      () => this.close(new Refusal(503, "the client left")),
    );
  }

  #heard(): void {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(
      () => this.close(new Refusal(503, `the node was silent for ${RELAY_SILENCE_MS / 1000} s`)),
      RELAY_SILENCE_MS,
    );
  }

  #send(message: RelayMessage): void {
    if (this.#state === "open" && this.#socket.readyState === WebSocket.OPEN) {
      this.#socket.send(JSON.stringify(message));
    }
  }
}
