import type { Client } from "./client.ts";

/** A real agent that runs `raw_exec` tasks. */
export interface AgentSketch {
  readonly name: string;
  readonly memory?: number;
}

/** A fresh cluster of either product, with its state on disk. */
export interface Contender extends Pick<Client, "api" | "place">, AsyncDisposable {
  /** A folder that goes when the cluster does. */
  readonly dir: string;
  /** Adds hollow nodes that never fetch their allocations. */
  addNodes(count: number, manner: "idle"): Promise<unknown>;
  seconds(name: string, work: () => Promise<unknown>): Promise<number>;
}

/** Work that both products can be timed on. */
export interface Race {
  readonly summary: string;
  readonly agents?: readonly AgentSketch[];
  /** How many times as fast as Nomad Drover should be. */
  readonly lead: number;
  /** Checks the result too, outside the time that it gives. */
  seconds(contender: Contender): Promise<number>;
}
