import { Agent, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import type { Json } from "../../test/support/cluster.ts";
import type { Job } from "./workloads.ts";

const CLIENTS = 16;
/** workerd closes an idle connection after 5 s, so ours goes first. */
const IDLE_CONNECTION_MS = 2000;

export async function inParallel<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  const waiting = items.values();
  async function takeTurns(): Promise<void> {
    for (const item of waiting) await work(item);
  }
  await Promise.all(Array.from({ length: CLIENTS }, takeTurns));
}

async function jsonOf(reply: IncomingMessage): Promise<Json> {
  const content = await text(reply);
  if (reply.statusCode !== 200) throw new Error(`the server answered ${reply.statusCode}: ${content}`);
  return JSON.parse(content);
}

/** Speaks Nomad's API, to either product. */
export class Client {
  readonly #url: string;
  readonly #pool = new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS });

  constructor(url: string) {
    this.#url = url;
  }

  open(path: string, body?: unknown): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const options = { method: body === undefined ? "GET" : "PUT", agent: this.#pool };
      const sent = request(this.#url + path, options, resolve);
      // The server closed an idle connection just as it was used again.
      sent.on("error", (error) => (sent.reusedSocket ? resolve(this.open(path, body)) : reject(error)));
      sent.end(JSON.stringify(body));
    });
  }

  async api(path: string, body?: unknown): Promise<Json> {
    return jsonOf(await this.open(path, body));
  }

  /** Submits jobs, and returns once the evaluation of each is complete, and so its placements are committed. */
  async place(jobs: readonly Job[]): Promise<void> {
    const evaluations: string[] = [];
    await inParallel(jobs, async (Job) => evaluations.push((await this.api("/v1/jobs", { Job })).EvalID));
    await inParallel(evaluations, async (id) => {
      for (let index = 0; ; ) {
        const reply = await this.open(`/v1/evaluation/${id}?index=${index}&wait=30s`);
        if ((await jsonOf(reply)).Status === "complete") return;
        index = Number(reply.headers["x-nomad-index"]);
      }
    });
  }

  protected disconnect(): void {
    this.#pool.destroy();
  }
}
