import { Refusal } from "../../model/refusal.ts";
import { causeInWords, refusalOf } from "../kit/failures.ts";
import { HANDSHAKE_TIMEOUT_MS, MAX_EARLY_INPUT_LENGTH, MAX_HANDSHAKE_SESSION_LENGTH } from "../limits.ts";

const CLOSE_NORMAL = 1000;
const CLOSE_REFUSED = 1008;
const CLOSE_FAILED = 1011;
const MAX_REASON_BYTES = 123;
const BROKE_OFF = "the session broke off";
/** An empty message takes memory too. */
const LEAST_MESSAGE_LENGTH = 32;

type Message = string | ArrayBuffer;

/** Judges the client's first message, and gives the reply that holds the node's socket. */
type Connect = (handshake: Message) => Promise<Response>;

/**
 * An exec session whose first message must be read here. The runtime cannot join a socket that has been read from, so
 * this copies each message. It cannot tell how many are still unread, and so bounds all that a session may carry.
 */
export class HandshakeSession {
  readonly #client: WebSocket;
  readonly #connect: Connect;
  readonly #timer: number;
  /** What the client sends while its token is judged and its node dials in. */
  readonly #early: Message[] = [];
  #node: WebSocket | null = null;
  #carriedLength = 0;
  #state: "waiting" | "open" | "closed" = "waiting";

  static accept(connect: Connect): Response {
    const { 0: theirs, 1: ours } = new WebSocketPair();
    new HandshakeSession(ours, connect);
    return new Response(null, { status: 101, webSocket: theirs });
  }

  private constructor(client: WebSocket, connect: Connect) {
    this.#client = client;
    this.#connect = connect;
    const late = `no handshake came within ${HANDSHAKE_TIMEOUT_MS / 1000} s`;
    this.#timer = setTimeout(() => this.#close(CLOSE_REFUSED, late), HANDSHAKE_TIMEOUT_MS);
    this.#listen(client, (message) => this.#takeInput(message));
  }

  #listen(socket: WebSocket, take: (message: Message) => void): void {
    socket.binaryType = "arraybuffer";
    socket.accept();
    socket.addEventListener("message", ({ data }) => take(data));
    socket.addEventListener("error", () => this.#close(CLOSE_FAILED, BROKE_OFF));
    socket.addEventListener("close", ({ code, reason }) => {
      if (code === CLOSE_NORMAL) this.#close(code, reason);
      else this.#close(CLOSE_FAILED, reason || BROKE_OFF);
    });
  }

  #takeInput(message: Message): void {
    if (this.#state === "waiting") {
      this.#state = "open";
      clearTimeout(this.#timer);
      this.#join(message).catch((error) => this.#refuse(error));
    } else if (this.#node !== null) {
      this.#pass(message, this.#node);
    } else if (this.#hasRoomFor(message, MAX_EARLY_INPUT_LENGTH)) {
      this.#early.push(message);
    }
  }

  async #join(handshake: Message): Promise<void> {
    const { webSocket: node } = await this.#connect(handshake);
    if (node === null) throw new Refusal(503, "the node opened no session");
    this.#node = node;
    this.#listen(node, (message) => this.#pass(message, this.#client));
    if (this.#state === "closed") return node.close(CLOSE_NORMAL);
    for (const message of this.#early.splice(0)) node.send(message);
  }

  #pass(message: Message, receiver: WebSocket): void {
    const mayPass = this.#hasRoomFor(message, MAX_HANDSHAKE_SESSION_LENGTH);
    if (mayPass && receiver.readyState === WebSocket.OPEN) receiver.send(message);
  }

  /** Ends the session if there is none. */
  #hasRoomFor(message: Message, limit: number): boolean {
    const length = typeof message === "string" ? message.length : message.byteLength;
    this.#carriedLength += Math.max(length, LEAST_MESSAGE_LENGTH);
    if (this.#carriedLength > limit) {
      this.#close(CLOSE_REFUSED, `over the limit of ${limit} bytes for ws_handshake; send the token in a header`);
    }
    return this.#state === "open";
  }

  #refuse(error: unknown): void {
    const status = refusalOf(error)?.status ?? 500;
    this.#close(status < 500 ? CLOSE_REFUSED : CLOSE_FAILED, causeInWords(error));
  }

  #close(code: number, reason: string): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    clearTimeout(this.#timer);
    const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
    for (const socket of [this.#client, this.#node]) {
      if (socket && socket.readyState !== WebSocket.CLOSED) socket.close(code, reason.slice(0, read));
    }
  }
}
