import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import {
  type DiscoveryReply,
  type DiscoveryRequest,
  discoveryRoute,
  type Part,
  type Parts,
  type Topic,
} from "../../model/protocol/discovery.ts";
import type { ControlClient } from "../control/client.ts";
import type { Watches } from "../control/watches.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import { backoffMs, pause, untilAborted } from "../pause.ts";

const TIMEOUT_MS = 15_000;
const LONGEST_RETRY_MS = 30_000;
/** A burst of changes is read together. */
const GAP_MS = 100;
/** A node that comes back is ready a moment before it has reported its services again. */
const DOUBT_LINGERS_MS = 10_000;

/** However many want a topic confirmed, the region is asked no more often than this. */
const CONFIRMED_FOR_MS = 1000;

export interface DiscoverySource {
  readonly config: { readonly dataDir: string };
  readonly client: Pick<ControlClient, "post">;
  readonly watches: Pick<Watches, "add">;
  readonly fingerprint: { readonly id: string };
  readonly clusterId: string | undefined;
}

export interface Heard<Kind extends Topic["kind"] = Topic["kind"]> {
  /** It rises with each change, and never falls, though the region be restored. */
  readonly index: number;
  /** A part that has not changed stays the same object. */
  readonly parts: ReadonlyMap<string, Parts[Kind]>;
  /** The region does not let this node read the topic, and so there are no parts. */
  readonly denied: boolean;
}

interface Saved {
  readonly clusterId: string;
  readonly index: number;
  readonly parts: readonly Part[];
  readonly denied: boolean;
}

/** Keeps one topic up to date, in memory and on disk. Only an answer of the node's own cluster changes it. */
export class FollowedTopic {
  readonly followers = new Set<{ readonly onChange: () => void }>();
  heard: Heard | null = null;
  readonly #source: DiscoverySource;
  readonly #topic: Topic;
  readonly #path: string;
  readonly #closed = new AbortController();
  readonly #waiting = new Set<AbortController>();
  #parts = new Map<string, Part>();
  #retry: AbortController | null = null;
  #changed: AbortController | null = null;
  #doubtEndsAtMs = 0;
  /** When the question went out that was last answered. */
  #askedAtMs = Number.NEGATIVE_INFINITY;

  constructor(source: DiscoverySource, topic: Topic, key: string) {
    this.#source = source;
    this.#topic = topic;
    this.#path = join(source.config.dataDir, "discovery", `${createHash("sha256").update(key).digest("hex")}.json`);
    this.#load();
    void this.#run();
  }

  async untilHeard(signal: AbortSignal): Promise<void> {
    while (this.heard === null && !signal.aborted) await this.#untilAnswered(signal);
  }

  async confirm(signal: AbortSignal): Promise<boolean> {
    const sinceMs = performance.now() - CONFIRMED_FOR_MS;
    while (this.#askedAtMs < sinceMs && !signal.aborted) {
      this.#changed?.abort();
      await this.#untilAnswered(signal);
    }
    return this.#askedAtMs >= sinceMs;
  }

  retryNow(): void {
    this.#retry?.abort();
  }

  close(): void {
    this.#closed.abort();
    this.retryNow();
    rmSync(this.#path, { force: true });
  }

  async #untilAnswered(signal: AbortSignal): Promise<void> {
    const answered = new AbortController();
    this.#waiting.add(answered);
    await untilAborted(pause(Number.POSITIVE_INFINITY, answered.signal), signal);
    answered.abort();
    this.#waiting.delete(answered);
  }

  async #run(): Promise<void> {
    const { signal } = this.#closed;
    for (let failures = 0; !signal.aborted; ) {
      try {
        const askedAtMs = performance.now();
        const reply = await this.#ask();
        if (signal.aborted) return;
        failures = 0;
        const keepsRemoved = this.#isInDoubt(reply);
        this.#take(reply, keepsRemoved);
        this.#askedAtMs = askedAtMs;
        for (const waiting of this.#waiting) waiting.abort();
        const endsByItself = keepsRemoved && !reply.inDoubt && reply.removed.length > 0;
        await Promise.all([this.#untilChanged(reply, endsByItself), pause(GAP_MS, signal)]);
      } catch (error) {
        if (signal.aborted) return;
        if (++failures === 3) log(`cannot read the region's ${this.#topic.kind}; going on with the last heard`, error);
        this.#retry = new AbortController();
        await pause(backoffMs(failures, LONGEST_RETRY_MS), this.#retry.signal);
      }
    }
  }

  async #ask(): Promise<DiscoveryReply> {
    const { client, fingerprint } = this.#source;
    const known = [...this.#parts.values()].map(({ name, revision }): [string, string] => [name, revision]);
    const request: DiscoveryRequest = { topic: this.#topic, known };
    const options = { signal: this.#closed.signal, timeoutMs: TIMEOUT_MS };
    const reply = await client.post<DiscoveryReply>(discoveryRoute(fingerprint.id), request, options);
    if (reply.clusterId !== this.#source.clusterId) throw new Error("the answer is not from the node's cluster");
    return reply;
  }

  #isInDoubt({ inDoubt }: DiscoveryReply): boolean {
    if (inDoubt) this.#doubtEndsAtMs = Number.POSITIVE_INFINITY;
    else this.#doubtEndsAtMs = Math.min(this.#doubtEndsAtMs, performance.now() + DOUBT_LINGERS_MS);
    return performance.now() < this.#doubtEndsAtMs;
  }

  #take({ clusterId, index, changed, removed, denied }: DiscoveryReply, keepsRemoved: boolean): void {
    const gone = keepsRemoved ? [] : denied ? [...this.#parts.keys()] : removed;
    const isDenied = denied === true && gone.length === this.#parts.size;
    if (changed.length === 0 && gone.length === 0 && this.heard?.denied === isDenied) return;
    for (const name of gone) this.#parts.delete(name);
    for (const part of changed) this.#parts.set(part.name, part);

    const risen = Math.max(index, (this.heard?.index ?? 0) + 1);
    const saved: Saved = { clusterId, index: risen, parts: [...this.#parts.values()], denied: isDenied };
    this.#show(saved);
    try {
      writeState(this.#path, saved);
    } catch (error) {
      log(`cannot save the region's ${this.#topic.kind}`, error);
    }
    for (const { onChange } of [...this.followers]) {
      try {
        onChange();
      } catch (error) {
        log(`cannot act on a change of the region's ${this.#topic.kind}`, error);
      }
    }
  }

  async #untilChanged({ watchKeys, index }: DiscoveryReply, untilDoubtEnds: boolean): Promise<void> {
    const changed = new AbortController();
    this.#changed = changed;
    const cancels = watchKeys.map((key) => this.#source.watches.add(key, index, () => changed.abort()));
    const timeoutMs = untilDoubtEnds ? this.#doubtEndsAtMs - performance.now() : Number.POSITIVE_INFINITY;
    await untilAborted(pause(timeoutMs, changed.signal), this.#closed.signal);
    changed.abort();
    for (const cancel of cancels) cancel();
  }

  #show({ index, parts, denied }: Saved): void {
    this.heard = { index, denied, parts: new Map(parts.map(({ name, value }) => [name, value])) };
  }

  #load(): void {
    try {
      const saved = readState<Saved>(this.#path);
      if (saved === null || saved.clusterId !== this.#source.clusterId) return;
      this.#parts = new Map(saved.parts.map((part) => [part.name, part]));
      this.#show(saved);
    } catch (error) {
      log(`cannot load what the node last heard of the region's ${this.#topic.kind}`, error);
    }
  }
}
