import type { WebSocket } from "ws";
import { answerPatienceMs } from "../../model/protocol/poll.ts";
import {
  type CallKind,
  EVERY_CALL,
  PING,
  PONG,
  pingEveryMs,
  RENEWED,
  readMessage,
  writeMessage,
} from "../../model/protocol/socket.ts";
import type { Renewal } from "../../model/replies/agent.ts";
import { ControlError, DEFAULT_TIMEOUT_MS } from "./client.ts";

interface OpenCall {
  renewed?(body: string): void;
  /** With the answer's body, or why there is none. */
  end(result: string | Error): void;
}

/** A call that stays open until the region has something to say. */
export interface Standing {
  readonly heartbeatTtlMs: number;
  readonly signal?: AbortSignal;
  renewed(renewal: Renewal): void;
}

/** `slow-region` says nothing against the path: the region has answered on the socket before, and pongs still come. */
export type Loss = "never-open" | "broken" | "slow-region";

/** One WebSocket to the region, and the calls that are open on it. */
export class RegionSocket {
  /** Resolves once it is open, or has failed to open. */
  readonly settled: Promise<void>;
  readonly #socket: WebSocket;
  readonly #onLost: (error: Error, loss: Loss) => void;
  readonly #calls = new Map<number, OpenCall>();
  #settle: () => void = () => {};
  #state: "opening" | "open" | "lost" = "opening";
  #lastId = EVERY_CALL;
  #hasCarriedAnswer = false;
  #pongs = 0;

  /** Takes a socket that is still connecting. It counts as open only once a message has passed in each direction. */
  constructor(socket: WebSocket, patienceMs: number, onLost: (error: Error, loss: Loss) => void) {
    this.#socket = socket;
    this.#onLost = onLost;
    this.settled = new Promise((resolve) => {
      const timer = setTimeout(() => this.#lose(silence(patienceMs)), patienceMs);
      this.#settle = (): void => {
        clearTimeout(timer);
        resolve();
      };
    });
    socket.on("open", () => socket.send(PING));
    socket.on("message", (data) => this.#receive(data.toString()));
    socket.on("error", (error) => this.#lose(error));
    socket.on("close", (code, reason) => this.#lose(new Error(`the socket closed: ${reason.toString() || code}`)));
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** Gives the answer's body. Any other status than 200 is a `ControlError`. */
  call(kind: CallKind, body: string): Promise<string> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#end(id, silence(DEFAULT_TIMEOUT_MS)), DEFAULT_TIMEOUT_MS);
      const id = this.#open(kind, body, {
        end(result): void {
          clearTimeout(timer);
          if (result instanceof Error) reject(result);
          else resolve(result);
        },
      });
    });
  }

  /** As `call`, and pings meanwhile. A pong comes even from a region that is not working, so only a renewal counts. */
  stand(kind: CallKind, body: string, { heartbeatTtlMs, signal, renewed }: Standing): Promise<string> {
    const patienceMs = answerPatienceMs(heartbeatTtlMs);
    return new Promise((resolve, reject) => {
      let deadline: NodeJS.Timeout | undefined;
      const pings = setInterval(() => {
        deadline ??= this.#expectAnswer(patienceMs);
        this.#socket.send(PING);
      }, pingEveryMs(heartbeatTtlMs));
      const id = this.#open(kind, body, {
        renewed(text): void {
          clearTimeout(deadline);
          deadline = undefined;
          renewed(JSON.parse(text));
        },
        end(result): void {
          clearInterval(pings);
          clearTimeout(deadline);
          if (result instanceof Error) reject(result);
          else resolve(result);
        },
      });
      signal?.addEventListener("abort", () => this.#end(id, new Error("the call was given up")));
    });
  }

  #expectAnswer(patienceMs: number): NodeJS.Timeout {
    const pongsBefore = this.#pongs;
    return setTimeout(() => {
      const isPathSound = this.#hasCarriedAnswer && this.#pongs > pongsBefore;
      this.#lose(silence(patienceMs), isPathSound ? "slow-region" : "broken");
    }, patienceMs);
  }

  #open(kind: CallKind, body: string, call: OpenCall): number {
    const id = ++this.#lastId;
    this.#calls.set(id, call);
    this.#socket.send(writeMessage(id, kind, body));
    return id;
  }

  #receive(text: string): void {
    if (text === PONG) {
      this.#pongs++;
      if (this.#state === "opening") this.#state = "open";
      this.#settle();
      return;
    }
    try {
      this.#takeAnswer(text);
    } catch (error) {
      this.#lose(error as Error);
    }
  }

  #takeAnswer(text: string): void {
    const message = readMessage(text);
    if (message === null) throw new Error("the socket carried a message that is not the region's");
    const { id, subject, body } = message;
    const status = Number(subject);
    this.#hasCarriedAnswer = true;
    if (status === RENEWED) this.#calls.get(id)?.renewed?.(body);
    else if (id === EVERY_CALL) this.#endAll(new ControlError(status, body));
    else this.#end(id, status === 200 ? body : new ControlError(status, body));
  }

  #end(id: number, result: string | Error): void {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.end(result);
  }

  #endAll(error: Error): void {
    for (const id of this.#calls.keys()) this.#end(id, error);
  }

  #lose(error: Error, loss: Loss = this.isOpen ? "broken" : "never-open"): void {
    if (this.#state === "lost") return;
    this.#state = "lost";
    this.#socket.terminate();
    this.#onLost(error, loss);
    this.#endAll(error);
    this.#settle();
  }
}

function silence(ms: number): Error {
  return new Error(`no answer within ${ms / 1000} s`);
}
