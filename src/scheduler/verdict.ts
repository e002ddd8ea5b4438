import type { Allocation } from "../model/allocation.ts";

/** Why something that should happen to a slot cannot happen yet. */
export type Obstacle = "room" | "budget" | "turn" | "rollout" | "retry" | "node" | "own-end" | "handover";

/** What one pass decides about one allocation, or about a slot that has none. */
export type Verdict = { readonly reason: string } & (
  | { readonly kind: "keep" | "in-place" | "stop"; readonly alloc: Allocation }
  | { readonly kind: "place"; readonly next: Allocation }
  | {
      /** An `update` changes the slot's version; a `migrate` and a `repair` keep it. */
      readonly kind: "update" | "migrate" | "repair";
      readonly alloc: Allocation;
      readonly next: Allocation;
      readonly diskLeftBehind: boolean;
    }
  | { readonly kind: "wait"; readonly alloc: Allocation; readonly obstacle: Obstacle }
  | { readonly kind: "unplaced"; readonly group: string; readonly index: number; readonly nodeId: string | null }
);
