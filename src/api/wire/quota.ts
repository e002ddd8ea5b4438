import type { Quota, QuotaAmounts, QuotaFigures } from "../../model/quota.ts";
import type { QuotaAmountsReply, QuotaLimitReply, QuotaReply, QuotaUsageReply } from "../../model/replies/quota.ts";

function amountsToWire({ cores, cpu, memory, memoryMax, secrets, devices }: QuotaAmounts): QuotaAmountsReply {
  const Devices = devices ? Object.entries(devices).map(([Name, Count]) => ({ Name, Count })) : null;
  return { Cores: cores, CPU: cpu, MemoryMB: memory, MemoryMaxMB: memoryMax, SecretsMB: secrets, Devices };
}

export function amountsFromWire(limits: QuotaAmountsReply): QuotaAmounts {
  const { Cores, CPU, MemoryMB, MemoryMaxMB, SecretsMB, Devices } = limits;
  const amounts = { cores: Cores, cpu: CPU, memory: MemoryMB, memoryMax: MemoryMaxMB, secrets: SecretsMB };
  if (!Devices?.length) return amounts;
  return { ...amounts, devices: Object.fromEntries(Devices.map(({ Name, Count }) => [Name, Count])) };
}

function limitToWire(
  { amounts, pools, variablesMb, hostVolumesMb = 0 }: QuotaFigures,
  region: string,
): QuotaLimitReply {
  const ofPools = pools.map((each) => ({ NodePool: each.pool, ...amountsToWire(each.amounts) }));
  return {
    Region: region,
    RegionLimit: {
      ...amountsToWire(amounts),
      Storage: { VariablesMB: variablesMb, HostVolumesMB: hostVolumesMb },
      NodePools: ofPools.length > 0 ? ofPools : null,
    },
    // Clients decode it from base64, and encode it again to look its usage up.
    Hash: btoa(encodeURIComponent(region)),
  };
}

export function quotaToWire(quota: Quota, region: string): QuotaReply {
  return {
    Name: quota.name,
    Description: quota.description,
    Limits: [limitToWire(quota, region)],
    CreateIndex: quota.createIndex,
    ModifyIndex: quota.modifyIndex,
  };
}

export function usageToWire(usage: Quota, region: string): QuotaUsageReply {
  const used = limitToWire(usage, region);
  return {
    Name: usage.name,
    Used: { [used.Hash]: used },
    CreateIndex: usage.createIndex,
    ModifyIndex: usage.modifyIndex,
  };
}
