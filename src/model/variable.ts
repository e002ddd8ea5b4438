import type { Stamped } from "./stamped.ts";

/** A variable without its items, which are sealed, stored beside it, and never held in memory. */
export interface Variable extends Stamped {
  readonly namespace: string;
  readonly path: string;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
}
