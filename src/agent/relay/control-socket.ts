import { once } from "node:events";
import { WebSocket } from "ws";
import {
  type AgentMessage,
  RELAY_CHUNK_BYTES,
  RELAY_PULSE_MS,
  RELAY_SILENCE_MS,
  RELAY_WINDOW_BYTES,
  type RelayMessage,
  type RelayRequest,
} from "../../model/protocol/relay.ts";
import type { Refusal } from "../../model/refusal.ts";

/** The agent's end of a relay's control socket. */
export class ControlSocket {
  readonly #socket: WebSocket;
  readonly #hangUp = new AbortController();
  readonly #arrivals = new EventTarget();
  #request: RelayRequest | null = null;
  #accepted = false;
  #creditBytes = RELAY_WINDOW_BYTES;

  /** Takes a socket that is still connecting, so that no message is missed. */
  constructor(socket: WebSocket) {
    this.#socket = socket;
    const pulse = setInterval(() => this.#send({ type: "alive" }), RELAY_PULSE_MS);
    const silence = setTimeout(() => socket.terminate(), RELAY_SILENCE_MS);
    socket.on("message", (data) => {
      silence.refresh();
      this.#receive(data.toString());
    });
    socket.on("error", (error) => this.#hangUp.abort(error));
    socket.on("close", () => {
      clearInterval(pulse);
      clearTimeout(silence);
      this.#hangUp.abort(new Error("the relay hung up"));
    });
  }

  /** Aborts once nobody is listening any more. */
  get signal(): AbortSignal {
    return this.#hangUp.signal;
  }

  async request(): Promise<RelayRequest> {
    while (!this.#request) await this.#nextMessage();
    return this.#request;
  }

  /** Idempotent. */
  accept(totalBytes?: number): void {
    if (!this.#accepted) this.#send({ type: "accept", totalBytes });
    this.#accepted = true;
  }

  /** Waits while the client has a whole window still to take. */
  async write(bytes: Uint8Array): Promise<void> {
    for (let start = 0; start < bytes.length; start += RELAY_CHUNK_BYTES) {
      const chunk = bytes.subarray(start, start + RELAY_CHUNK_BYTES);
      while (this.#creditBytes < chunk.length) await this.#nextMessage();
      this.signal.throwIfAborted();
      this.#creditBytes -= chunk.length;
      this.#socket.send(chunk);
    }
  }

  /** The relay hangs up when it has this. Closing first would put a deadline on what is still being sent. */
  end(): void {
    this.#send({ type: "end" });
  }

  /** After `accept`, this breaks off the answer. */
  refuse({ status, message }: Refusal): void {
    this.#send({ type: "refuse", status, message });
  }

  #receive(text: string): void {
    try {
      const message: RelayMessage = JSON.parse(text);
      if (message.type === "request") this.#request = message.request;
      if (message.type === "credit") this.#creditBytes += message.bytes;
      this.#arrivals.dispatchEvent(new Event("message"));
    } catch {
      this.#socket.terminate();
    }
  }

  async #nextMessage(): Promise<void> {
    await once(this.#arrivals, "message", { signal: this.signal });
  }

  #send(message: AgentMessage): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}
