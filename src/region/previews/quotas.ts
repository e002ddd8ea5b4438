import { ALL_POOLS } from "../../model/configuration.ts";
import { BYTES_PER_MB, type Quota } from "../../model/quota.ts";
import type { Context } from "../core/context.ts";

/** Each quota, with what is in use in place of its limits. */
export function quotaUsages({ state }: Context, { names }: { names: readonly string[] }): Quota[] {
  return names
    .flatMap((name) => state.get("quota", name) ?? [])
    .map((quota) => {
      const used = state.quotaUsage.of(quota.name);
      return {
        ...quota,
        amounts: used.in(ALL_POOLS),
        pools: quota.pools.map(({ pool }) => ({ pool, amounts: used.in(pool) })),
        variablesMb: Math.ceil(state.variableBytesUnder(quota.name) / BYTES_PER_MB),
        modifyIndex: state.index,
      };
    });
}
