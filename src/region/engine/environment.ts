import type { Change } from "../../model/records.ts";
import type { RecordStore } from "../../store/contract.ts";

/** All that the engine knows of the world. A Durable Object provides one, and the simulator another. */
export interface Environment {
  readonly store: RecordStore;
  readonly heartbeatTtlMs: number;
  readonly memoryBudgetBytes: number;
  now(): number;
  newId(): string;
  /** From 0 up to 1. It only spreads retries out. */
  random(): number;
  /** Even a short pause lets waiting requests in. */
  sleep(ms: number): Promise<void>;
  /**
   * Asks for `tick` to be called. `timerAtMs` need only hold while this instance lives, and replaces the last one asked
   * for. `alarmAtMs` must hold even if the instance is evicted; an earlier call than asked for does no harm.
   */
  wake(timerAtMs: number | null, alarmAtMs: number | null): void;
  /** Nodes are about to be judged silent. Passes on, at once, any sign of life that has come and was not delivered. */
  collectSignsOfLife?(): void;
  committed(changes: readonly Change[]): void;
  /** Something went wrong that no caller is there to hear of. */
  fault(error: unknown): void;
}
