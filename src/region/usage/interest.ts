import { type Allocation, hasExited } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import { USAGE_LIMITS } from "../../model/region-limits.ts";
import type { State } from "../state/state.ts";

/** Who wants usage, and so how often each node is to report it. Interest lapses unless it is shown again. */
export class Interest {
  /** How long it lasts by default. */
  readonly lastsMs: number;
  readonly #state: State;
  readonly #shortestMs: number;
  /** Each gives the time at which it lapses. */
  readonly #jobs = new Map<string, number>();
  readonly #nodes = new Map<string, number>();
  #scrape: { readonly sinceMs: number; readonly untilMs: number } | null = null;
  /** At most this many nodes report for the watched jobs and nodes. */
  #watchedCount = 0;
  readonly #newNodeIds = new Set<string>();

  constructor(state: State, heartbeatTtlMs: number) {
    this.#state = state;
    this.#shortestMs = Math.max(
      USAGE_LIMITS.shortestIntervalMs,
      Math.ceil(heartbeatTtlMs / USAGE_LIMITS.reportsPerTtl),
    );
    this.lastsMs = heartbeatTtlMs * USAGE_LIMITS.wantedForTtls;
  }

  get watchedEveryMs(): number {
    return this.#pacedMs(Math.min(this.#watchedCount, this.#state.indexes.readyNodes));
  }

  watchJob(job: JobRef, untilMs: number): void {
    const key = jobKey(job);
    const known = this.#jobs.get(key);
    this.#jobs.set(key, Math.max(untilMs, known ?? 0));
    if (known !== undefined) return;
    const allocs = this.#state.indexes.allocationsOfJob.get(key);
    this.#watchedCount += allocs.size;
    for (const { nodeId } of allocs.values()) this.#newNodeIds.add(nodeId);
  }

  watchNode(nodeId: string, untilMs: number): void {
    if (!this.#nodes.has(nodeId)) {
      this.#watchedCount++;
      this.#newNodeIds.add(nodeId);
    }
    this.#nodes.set(nodeId, untilMs);
  }

  /** Gives the time since which every node has been wanted. */
  noteScrape(nowMs: number): number {
    if (!this.#scrape) for (const { id } of this.#state.all("node")) this.#newNodeIds.add(id);
    this.#scrape = { sinceMs: this.#scrape?.sinceMs ?? nowMs, untilMs: nowMs + this.lastsMs };
    return this.#scrape.sinceMs;
  }

  watchesNode(nodeId: string): boolean {
    return this.#nodes.has(nodeId);
  }

  watchesJobOf(alloc: Allocation): boolean {
    return !hasExited(alloc) && this.#jobs.has(jobKey(alloc));
  }

  /** 0 if nobody wants the node's usage. */
  everyMsOf(nodeId: string): number {
    if (this.watchesNode(nodeId) || this.#hasWatchedWork(nodeId)) return this.watchedEveryMs;
    return this.#scrape ? this.#pacedMs(this.#state.indexes.readyNodes) : 0;
  }

  /** The nodes that may have become wanted since the last call. Those that no longer are learn it in their own time. */
  takeNewNodeIds(): string[] {
    const nodeIds = [...this.#newNodeIds];
    if (nodeIds.length > 0) this.#newNodeIds.clear();
    return nodeIds;
  }

  dropLapsed(nowMs: number): void {
    if (this.#scrape && this.#scrape.untilMs <= nowMs) this.#scrape = null;
    for (const watched of [this.#jobs, this.#nodes]) {
      for (const [key, untilMs] of watched) if (untilMs <= nowMs) watched.delete(key);
    }
    const sizes = Array.from(this.#jobs.keys(), (key) => this.#state.indexes.allocationsOfJob.get(key).size);
    this.#watchedCount = this.#nodes.size + sum(sizes);
  }

  #hasWatchedWork(nodeId: string): boolean {
    if (this.#jobs.size === 0) return false;
    for (const alloc of this.#state.allocationsOnNode(nodeId)) if (this.watchesJobOf(alloc)) return true;
    return false;
  }

  /** It doubles, as each change has to be told to every node. */
  #pacedMs(nodes: number): number {
    let everyMs = this.#shortestMs;
    while (nodes * 1000 > everyMs * USAGE_LIMITS.reportsPerSecond) everyMs *= 2;
    return everyMs;
  }
}
