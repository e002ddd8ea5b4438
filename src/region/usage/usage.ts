import { type Allocation, clientStatus, isActive } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { mhzPerCore } from "../../model/cpu.ts";
import type { Task } from "../../model/job/job.ts";
import type { JobRef } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import type { MeasuredTask, UsageReport } from "../../model/protocol/usage.ts";
import { USAGE_LIMITS } from "../../model/region-limits.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { State } from "../state/state.ts";
import { type Amounts, Charts, type Point } from "./charts.ts";
import { Interest } from "./interest.ts";
import { hostIn, type NodeSample, sampleBytes, sampleOf, tasksIn } from "./node-sample.ts";

/** CPU is the mean over the interval before `atMs`, and memory is resident memory. What is reserved is its tasks'. */
export interface AllocationUsage extends Point {
  /** 100 is one core. */
  readonly cpuPercent: number;
}

/** The amounts are sums over the allocations that are `measured`. */
export interface GroupUsage extends Amounts {
  readonly running: number;
  /** Those of the running that have fresh figures. */
  readonly measured: number;
  readonly oldestAtMs: number | null;
}

const TIDY_EVERY_MS = 1000;

function reservedMhz({ Resources }: Task, node: Node): number {
  return Resources.CPU + Resources.Cores * Math.floor(mhzPerCore(node));
}

/** What nodes and their tasks really use, while somebody wants to know. None of it is stored. */
export class Usage {
  readonly interest: Interest;
  readonly charts: Charts;
  readonly #state: State;
  readonly #samples = new Map<string, NodeSample>();
  #sampleBytes = 0;
  #tidiedAtMs = 0;

  constructor(state: State, heartbeatTtlMs: number) {
    this.#state = state;
    this.interest = new Interest(state, heartbeatTtlMs);
    this.charts = new Charts(state.memory);
  }

  /** How often the nodes of a watched job report. */
  get everyMs(): number {
    return this.interest.watchedEveryMs;
  }

  /** Has the job's nodes report, for a while. */
  watchJob(job: JobRef, nowMs: number, forMs = this.interest.lastsMs): void {
    this.interest.watchJob(job, nowMs + forMs);
  }

  /** Where memory is short, what is watched comes before what is only scraped. */
  take(nodeId: string, { host, tasks }: UsageReport, nowMs: number): void {
    this.#forget(nodeId);
    const everyMs = this.interest.everyMsOf(nodeId);
    if (everyMs === 0) return;
    const freshUntilMs = nowMs + everyMs * USAGE_LIMITS.freshForIntervals;
    const known = tasks.flatMap((task) => this.#withSharedNames(nodeId, task) ?? []);
    const whole = sampleOf({ host, tasks: known }, nowMs, freshUntilMs);
    if (!this.#keep(nodeId, whole, 0)) {
      const watched = known.filter(({ allocId }) => this.#isWatched(allocId));
      if (watched.length === 0 && !this.interest.watchesNode(nodeId)) return;
      this.#keep(nodeId, sampleOf({ host, tasks: watched }, nowMs, freshUntilMs), this.#roomForWatched());
    }
    this.charts.drawDue(nowMs, this.everyMs);
  }

  /** Null unless it is fresh. */
  freshSample(node: Node, nowMs: number): NodeSample | null {
    const sample = this.#samples.get(node.id);
    return sample && node.status === "ready" && nowMs <= sample.freshUntilMs ? sample : null;
  }

  /** Null unless its main tasks, and all others that run, have fresh figures. A part would pass for the whole. */
  ofAllocation(alloc: Allocation, nowMs: number): AllocationUsage | null {
    const node = this.#state.node(alloc.nodeId);
    const sample = node && this.freshSample(node, nowMs);
    if (!node || !sample) return null;
    const { Tasks } = this.#state.demandOf(alloc).group;
    const isMain = (name: string): boolean => Tasks.some(({ Name, Lifecycle }) => Name === name && !Lifecycle);
    const expected = tasksIn(sample, alloc.id).filter(
      ({ name, condition }) => condition === "running" || (condition === "pending" && isMain(name)),
    );
    const measured = expected.flatMap(({ figures }) => figures ?? []);
    if (measured.length === 0 || measured.length < expected.length) return null;
    const cpuPercent = sum(measured.map(({ userPercent, systemPercent }) => userPercent + systemPercent));
    return {
      atMs: sample.atMs,
      cpuPercent,
      cpuMhz: (cpuPercent / 100) * mhzPerCore(node),
      memoryMb: sum(measured.map(({ rssBytes }) => rssBytes)) / BYTES_PER_MB,
      reservedCpuMhz: sum(Tasks.map((task) => reservedMhz(task, node))),
      reservedMemoryMb: sum(Tasks.map(({ Resources }) => Resources.MemoryMB)),
    };
  }

  ofGroup(job: JobRef, group: string, nowMs: number): GroupUsage {
    const running = [...this.#state.allocationsOfJob(job)].filter(
      (alloc) => alloc.group === group && isActive(alloc) && clientStatus(alloc) === "running",
    );
    const measured = running.flatMap((alloc) => this.ofAllocation(alloc, nowMs) ?? []);
    const total = (amount: keyof Amounts): number => sum(measured.map((usage) => usage[amount]));
    return {
      running: running.length,
      measured: measured.length,
      cpuMhz: total("cpuMhz"),
      memoryMb: total("memoryMb"),
      reservedCpuMhz: total("reservedCpuMhz"),
      reservedMemoryMb: total("reservedMemoryMb"),
      oldestAtMs: measured.length > 0 ? measured.reduce((oldest, { atMs }) => Math.min(oldest, atMs), nowMs) : null,
    };
  }

  /** The whole machine, against what its allocations reserve. Null unless it is fresh. */
  ofNode(nodeId: string, nowMs: number): Point | null {
    const node = this.#state.node(nodeId);
    const sample = node && this.freshSample(node, nowMs);
    if (!node || !sample) return null;
    const { cores, memory } = hostIn(sample);
    const reserved = this.#state.ledger.load(nodeId)?.committed.amounts;
    return {
      atMs: sample.atMs,
      cpuMhz: (sum(cores.map(({ totalPercent }) => totalPercent)) / 100) * mhzPerCore(node),
      memoryMb: memory.usedBytes / BYTES_PER_MB,
      reservedCpuMhz: reserved?.cpu ?? 0,
      reservedMemoryMb: reserved?.memory ?? 0,
    };
  }

  /** Forgets what is stale or no longer wanted. It may be called at any rate. */
  tidy(nowMs: number): void {
    if (Math.abs(nowMs - this.#tidiedAtMs) < TIDY_EVERY_MS) return;
    this.#tidiedAtMs = nowMs;
    this.interest.dropLapsed(nowMs);
    this.charts.dropLapsed(nowMs);
    // They are in the order of their arrival.
    for (const [nodeId, { freshUntilMs }] of this.#samples) {
      if (freshUntilMs >= nowMs) break;
      this.#forget(nodeId);
    }
  }

  /** Null unless the node has such a task, so that it can speak for no other node's. */
  #withSharedNames(nodeId: string, task: MeasuredTask): MeasuredTask | null {
    const alloc = this.#state.allocation(task.allocId);
    if (alloc?.nodeId !== nodeId) return null;
    const written = this.#state.demandOf(alloc).group.Tasks.find(({ Name }) => Name === task.name);
    return written ? { ...task, allocId: alloc.id, name: written.Name } : null;
  }

  #isWatched(allocId: string): boolean {
    const alloc = this.#state.allocation(allocId);
    return alloc !== undefined && this.interest.watchesJobOf(alloc);
  }

  #roomForWatched(): number {
    return this.#state.memory.budgetBytes * USAGE_LIMITS.watchedShareOfMemory;
  }

  #keep(nodeId: string, sample: NodeSample, beyondBudgetBytes: number): boolean {
    const { memory } = this.#state;
    const bytes = sampleBytes(sample);
    const roomBytes = Math.max(memory.freeBytes + beyondBudgetBytes, beyondBudgetBytes - this.#sampleBytes);
    if (bytes > roomBytes) return false;
    this.#samples.set(nodeId, sample);
    this.#sampleBytes += bytes;
    memory.charge("usage", bytes);
    return true;
  }

  #forget(nodeId: string): void {
    const sample = this.#samples.get(nodeId);
    if (!sample) return;
    const bytes = sampleBytes(sample);
    this.#samples.delete(nodeId);
    this.#sampleBytes -= bytes;
    this.#state.memory.charge("usage", -bytes);
  }
}
