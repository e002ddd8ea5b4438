import type { Allocation } from "../../model/allocation.ts";
import type { Reason } from "../../model/reasons.ts";

/** What one pass decides about one allocation, or about a slot that has none. */
export type Verdict = { readonly reason: Reason } & (
  | { readonly kind: "keep" | "in-place" | "stop"; readonly alloc: Allocation }
  | { readonly kind: "place"; readonly next: Allocation }
  | {
      /** An `update` changes the slot's version; a `migrate` and a `repair` keep it. */
      readonly kind: "update" | "migrate" | "repair";
      readonly alloc: Allocation;
      readonly next: Allocation;
      readonly diskLeftBehind: boolean;
    }
  /** What should happen to it cannot happen yet. If `blocked`, that is because its successor has no place. */
  | { readonly kind: "wait" | "blocked"; readonly alloc: Allocation }
  | { readonly kind: "unplaced"; readonly group: string; readonly index: number; readonly nodeId: string | null }
);
