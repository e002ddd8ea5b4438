import { Refusal } from "../../model/refusal.ts";
import type { NamedQuery, ShelvedRecords } from "../../store/contract.ts";
import type { RegionCore } from "../core/core.ts";
import { awaitsCommit, NOTHING_SHELVED, queryFor, type Subjects } from "../core/shelf-reads.ts";
import type { Environment } from "./environment.ts";

/** One read takes no further request once it names this many tokens or jobs. A job comes with its specification. */
const MOST_PER_READ = { tokens: 2000, keys: 100 };

/** What a reader needs of the loop that it runs in. */
interface Host {
  readonly core: RegionCore;
  readonly ended: Refusal | null;
  noteActivity(): void;
}

interface Request {
  readonly subjects: Subjects;
  readonly run: (found: ShelvedRecords) => void;
  readonly reject: (refusal: Refusal) => void;
}

/** Reads shelved children for the core, between one commit and the next. */
export class ShelfReader {
  readonly #host: Host;
  readonly #environment: Environment;
  readonly #requests: Request[] = [];
  readonly #awaitingCollection: (() => void)[] = [];

  constructor(host: Host, environment: Environment) {
    this.#host = host;
    this.#environment = environment;
  }

  get hasWork(): boolean {
    return this.#requests.length > 0 || this.#host.core.frontsToRead().length > 0;
  }

  /** Calls `step` with what the shelves have of the subjects. Call it only if `queryFor` finds that they may have some. */
  withRead<T>(subjects: Subjects, step: (found: ShelvedRecords) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      const run = (found: ShelvedRecords): void => {
        try {
          resolve(step(found));
        } catch (error) {
          reject(error);
        }
      };
      this.#requests.push({ subjects, run, reject });
      this.#host.noteActivity();
    });
  }

  /** Resolves once no finished child that is due for collection is left, or the loop has ended. */
  async collected(): Promise<void> {
    if (this.#host.ended || !this.#host.core.isCollectingShelves) return;
    await new Promise<void>((resolve) => this.#awaitingCollection.push(resolve));
  }

  /** No commit may be in flight, or be cut, until this is over. */
  async read(): Promise<void> {
    const { core } = this.#host;
    const environment = this.#environment;
    if (this.#requests.length > 0) await this.#serveRequests();
    for (const query of core.frontsToRead()) {
      if (this.#host.ended) return;
      const front = await environment.store.readFront(query).catch((error: unknown) => environment.fault(error));
      if (this.#host.ended) return;
      if (front) core.takeFront(query, front, environment.now());
      else core.postponeFront(query, environment.now());
    }
    if (this.#awaitingCollection.length > 0 && !core.isCollectingShelves) this.#releaseCollectors();
  }

  end(refusal: Refusal): void {
    for (const { reject } of this.#requests.splice(0)) reject(refusal);
    this.#releaseCollectors();
  }

  #releaseCollectors(): void {
    for (const resolve of this.#awaitingCollection.splice(0)) resolve();
  }

  async #serveRequests(): Promise<void> {
    const { state } = this.#host.core;
    const [count, query] = this.#nextQuery();
    const isEmpty = query.keys.length + query.tokens.length === 0;
    const found = isEmpty
      ? NOTHING_SHELVED
      : await this.#environment.store.readNamed(query).catch((error: unknown) => this.#environment.fault(error));

    // They stay listed during the read, so that the loop's end reaches them.
    const later: Request[] = [];
    for (const request of this.#requests.splice(0, count)) {
      if (!found) request.reject(new Refusal(503, "the region could not read its storage, and changed nothing"));
      else if (awaitsCommit(state, request.subjects)) later.push(request);
      else request.run(found);
    }
    this.#requests.unshift(...later);
  }

  /** With the number of requests, from the first, that it is for. */
  #nextQuery(): [number, NamedQuery] {
    const keys: string[] = [];
    const tokens: string[] = [];
    let count = 0;
    for (const { subjects } of this.#requests) {
      if (keys.length >= MOST_PER_READ.keys || tokens.length >= MOST_PER_READ.tokens) break;
      const query = queryFor(this.#host.core.state, subjects);
      keys.push(...(query?.keys ?? []));
      tokens.push(...(query?.tokens ?? []));
      count++;
    }
    return [count, { keys, tokens }];
  }
}
