import { once } from "node:events";
import { WebSocket } from "ws";

const BYTES_PER_MB = 2 ** 20;
const RARELY_BYTES = 2 ** 30;

interface Pending {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** A DevTools session with the isolate that runs the Worker and, locally, the region too. */
export class Inspector {
  readonly #socket: WebSocket;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;

  static async connect(origin: string): Promise<Inspector> {
    const targets = (await (await fetch(`${origin.replace("ws", "http")}/json`)).json()) as { id: string }[];
    const worker = targets.find(({ id }) => id.startsWith("core:user:"));
    const socket = new WebSocket(`${origin}/${worker?.id}`, { maxPayload: 0 });
    await once(socket, "open");
    return new Inspector(socket);
  }

  private constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on("message", (data) => {
      const { id, result, error } = JSON.parse(String(data));
      if (error) this.#pending.get(id)?.reject(new Error(error.message));
      else this.#pending.get(id)?.resolve(result);
      this.#pending.delete(id);
    });
    socket.on("error", () => socket.terminate());
    socket.on("close", () => {
      for (const { reject } of this.#pending.values()) reject(new Error("the inspector has closed"));
    });
  }

  send<Result>(method: string, params: object = {}): Promise<Result> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve: (result) => resolve(result as Result), reject });
      this.#socket.send(JSON.stringify({ id, method, params }), (error) => error && reject(error));
    });
  }

  /**
   * What is left after a full collection. `collectGarbage` is put off until the isolate next has work, which then makes
   * new garbage. Reading a sampling profile collects at once, so the two messages are sent together.
   */
  async retainedMb(): Promise<number> {
    const [, , { usedSize }] = await Promise.all([
      this.send("HeapProfiler.startSampling", { samplingInterval: RARELY_BYTES }),
      this.send("HeapProfiler.stopSampling"),
      this.send<{ usedSize: number }>("Runtime.getHeapUsage"),
    ]);
    return usedSize / BYTES_PER_MB;
  }

  close(): void {
    this.#socket.terminate();
  }
}
