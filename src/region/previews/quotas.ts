import { ALL_POOLS } from "../../model/configuration.ts";
import { deviceCount, type Quota, type QuotaAmounts } from "../../model/quota.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { Context } from "../core/context.ts";

function ofLimitedDevices(used: QuotaAmounts, { devices }: QuotaAmounts): QuotaAmounts {
  const counts = devices && Object.keys(devices).map((name) => [name, deviceCount(used, name)] as const);
  return { ...used, devices: counts && Object.fromEntries(counts) };
}

/** Each quota, with what is in use in place of its limits. */
export function quotaUsages({ state }: Context, { names }: { names: readonly string[] }): Quota[] {
  return names
    .flatMap((name) => state.get("quota", name) ?? [])
    .map((quota) => {
      const used = state.quotaUsage.of(quota.name);
      return {
        ...quota,
        amounts: ofLimitedDevices(used.in(ALL_POOLS), quota.amounts),
        pools: quota.pools.map(({ pool, amounts }) => ({ pool, amounts: ofLimitedDevices(used.in(pool), amounts) })),
        variablesMb: Math.ceil(state.variableBytesUnder(quota.name) / BYTES_PER_MB),
        hostVolumesMb: Math.ceil(state.volumeBytesUnder(quota.name) / BYTES_PER_MB),
        modifyIndex: state.index,
      };
    });
}
