import type { Allocation } from "../../model/allocation.ts";
import { type RecentUse, recentUseKey } from "../../model/recent-use.ts";
import type { Context } from "./context.ts";

/** Charges batch work that has ended to its namespace. */
export function countUse({ state, nowMs }: Context, before: Allocation, after: Allocation): void {
  const use = state.shares.recentUseAfter(before, after, nowMs);
  if (use && state.namespace(use.namespace) && state.pool(use.pool)) state.put("recentUse", use);
}

export function forgetUse({ state }: Context, isGone: (use: RecentUse) => boolean): void {
  for (const use of [...state.all("recentUse")].filter(isGone)) state.delete("recentUse", recentUseKey(use));
}
