import {
  type LookupReply,
  type LookupRequest,
  lookupRoute,
  MAX_QUERIES_PER_LOOKUP,
  type Query,
} from "../../model/protocol/lookup.ts";
import { messageOf } from "../log.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { type Fact, keyOfNeed, type Need } from "./render.ts";
import { digestOf, readTaskFile } from "./task-files.ts";

const LOOKUP_TIMEOUT_MS = 15_000;

interface Entry {
  readonly need: Need;
  readonly fact: Fact;
  readonly digest: string;
  /** It may have changed. It is still used until it can be fetched again. */
  stale: boolean;
  cancelWatch?: () => void;
}

/** What one task's templates have read. Each answer is watched through the node's poll. */
export class Facts {
  readonly #task: TaskHandle;
  readonly #onStale: () => void;
  readonly #entries = new Map<string, Entry>();

  constructor(task: TaskHandle, onStale: () => void) {
    this.#task = task;
    this.#onStale = onStale;
  }

  /** Nothing tells of a change to a file, so they have to be read again from time to time. */
  get includesFiles(): boolean {
    return [...this.#entries.values()].some(({ need }) => need.kind === "file");
  }

  get(need: Need): Fact | undefined {
    return this.#entries.get(keyOfNeed(need))?.fact;
  }

  /** The same as long as all these facts are. */
  digest(needs: readonly Need[]): string {
    return digestOf(needs.map(keyOfNeed).map((key) => [key, this.#entries.get(key)?.digest]));
  }

  /** Fetches those that are unknown or stale. Throws if the control plane does not answer. */
  async fetch(needs: readonly Need[], signal: AbortSignal): Promise<void> {
    const queries: Query[] = [];
    for (const [key, need] of new Map(needs.map((each) => [keyOfNeed(each), each]))) {
      if (this.#entries.get(key)?.stale === false) continue;
      if (need.kind === "file") this.#keep(need, await this.#read(need.path)).stale = true;
      else queries.push(need);
    }
    while (queries.length > 0) await this.#lookUp(queries.splice(0, MAX_QUERIES_PER_LOOKUP), signal);
  }

  /** Forgets all other facts, and stops watching them. */
  retain(needs: readonly Need[]): void {
    const wanted = new Set(needs.map(keyOfNeed));
    for (const [key, entry] of this.#entries) {
      if (wanted.has(key)) continue;
      entry.cancelWatch?.();
      this.#entries.delete(key);
    }
  }

  #keep(need: Need, fact: Fact): Entry {
    const entry = { need, fact, digest: digestOf(fact), stale: false };
    this.#entries.set(keyOfNeed(need), entry);
    return entry;
  }

  async #read(path: string): Promise<Fact> {
    try {
      return { content: await readTaskFile(this.#task, path) };
    } catch (error) {
      return { fault: messageOf(error) };
    }
  }

  async #lookUp(queries: Query[], signal: AbortSignal): Promise<void> {
    const { node, id: allocId } = this.#task.alloc;
    const request: LookupRequest = { allocId, task: this.#task.name, queries };
    const options = { signal, timeoutMs: LOOKUP_TIMEOUT_MS };
    const { index, answers } = await node.client.post<LookupReply>(lookupRoute(node.fingerprint.id), request, options);
    for (const [position, query] of queries.entries()) {
      const answer = answers[position];
      if (answer === undefined) throw new Error("the server left a query unanswered");
      const { watchKey, ...fact } = answer;
      const entry = this.#keep(query, fact);
      entry.cancelWatch = node.watches.add(watchKey, index, () => {
        entry.stale = true;
        this.#onStale();
      });
    }
  }
}
