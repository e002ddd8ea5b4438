import { messageOf } from "../../model/error-message.ts";
import {
  type Answer,
  type LookupReply,
  type LookupRequest,
  lookupRoute,
  MAX_QUERIES_PER_LOOKUP,
  type Query,
} from "../../model/protocol/lookup.ts";
import type { TaskHandle } from "../runner/handles.ts";
import { type Dependency, type DependencyValue, keyOfDependency } from "./render.ts";
import { digestOf, readTaskFile } from "./task-files.ts";

const LOOKUP_TIMEOUT_MS = 15_000;

interface Entry {
  readonly dependency: Dependency;
  readonly value: DependencyValue;
  readonly digest: string;
  /** It may have changed. It is still used until it can be fetched again. */
  stale: boolean;
  cancelWatch?: () => void;
}

function variableValuesIn({ found }: Answer): string[] {
  return [found ?? []].flat().flatMap((each) => ("items" in each ? each.items.map(([, value]) => value) : []));
}

/** What one task's templates have read. Each answer is watched through the node's poll. */
export class DependencyCache {
  readonly #task: TaskHandle;
  readonly #onStale: () => void;
  readonly #entries = new Map<string, Entry>();

  constructor(task: TaskHandle, onStale: () => void) {
    this.#task = task;
    this.#onStale = onStale;
  }

  /** Nothing tells of a change to a file, so they have to be read again from time to time. */
  get includesFiles(): boolean {
    return [...this.#entries.values()].some(({ dependency }) => dependency.kind === "file");
  }

  get(dependency: Dependency): DependencyValue | undefined {
    return this.#entries.get(keyOfDependency(dependency))?.value;
  }

  /** The same as long as all these values are. */
  digest(dependencies: readonly Dependency[]): string {
    return digestOf(dependencies.map(keyOfDependency).map((key) => [key, this.#entries.get(key)?.digest]));
  }

  /** Fetches those that are unknown or stale. Throws if the control plane does not answer. */
  async fetch(dependencies: readonly Dependency[], signal: AbortSignal): Promise<void> {
    const queries: Query[] = [];
    for (const [key, dependency] of new Map(dependencies.map((each) => [keyOfDependency(each), each]))) {
      if (this.#entries.get(key)?.stale === false) continue;
      if (dependency.kind === "file") this.#keep(dependency, await this.#read(dependency.path)).stale = true;
      else queries.push(dependency);
    }
    while (queries.length > 0) await this.#lookUp(queries.splice(0, MAX_QUERIES_PER_LOOKUP), signal);
  }

  /** Forgets all other values, and stops watching them. */
  retain(dependencies: readonly Dependency[]): void {
    const wanted = new Set(dependencies.map(keyOfDependency));
    for (const [key, entry] of this.#entries) {
      if (wanted.has(key)) continue;
      entry.cancelWatch?.();
      this.#entries.delete(key);
    }
  }

  #keep(dependency: Dependency, value: DependencyValue): Entry {
    const entry = { dependency, value, digest: digestOf(value), stale: false };
    this.#entries.set(keyOfDependency(dependency), entry);
    return entry;
  }

  async #read(path: string): Promise<DependencyValue> {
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
      const { watchKey, ...value } = answer;
      this.#task.concealed.add(variableValuesIn(answer));
      const entry = this.#keep(query, value);
      entry.cancelWatch = node.watches.add(watchKey, index, () => {
        entry.stale = true;
        this.#onStale();
      });
    }
  }
}
