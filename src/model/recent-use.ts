import type { Stamped } from "./stamped.ts";

/** What one namespace's finished batch work held in one node pool, as an average over time that favours the recent. */
export interface RecentUse extends Stamped {
  readonly namespace: string;
  readonly pool: string;
  /** By the name of each dimension. */
  readonly amounts: Readonly<Record<string, number>>;
  readonly asOfMs: number;
}

/** A namespace's name has no slash. */
export function recentUseKey({ namespace, pool }: Pick<RecentUse, "namespace" | "pool">): string {
  return `${namespace}/${pool}`;
}
