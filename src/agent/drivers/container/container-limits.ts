import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import { BYTES_PER_MB } from "../../../model/units.ts";
import type { TaskSpec } from "../driver.ts";
import type { ContainerSettings } from "./settings.ts";

const MIN_CPU_SHARES = 2;
const MAX_CPU_SHARES = 262_144;
const SHARES_PER_CORE = 1024;
const USUAL_CPU_PERIOD_US = 100_000;
const MIN_CPU_QUOTA_US = 1000;
/** Podman's API takes -1 for no answer, and then allows as much swap as memory. */
const BOUNDLESS_SWAP_BYTES = 2 ** 52;

/** The fields of a container's `HostConfig` that bound what it uses. */
export function limits(spec: TaskSpec, config: ContainerConfig, settings: ContainerSettings): object {
  return {
    ...memoryLimits(spec, config),
    ...cpuLimits(spec, config),
    OomScoreAdj: config.oom_score_adj || undefined,
    ShmSize: config.shm_size || undefined,
    PidsLimit: config.pids_limit || settings.pidsLimit || undefined,
    StorageOpt: Object.keys(config.storage_opt).length > 0 ? config.storage_opt : undefined,
    Ulimits: Object.entries(config.ulimit).map(([Name, limit]) => {
      const [Soft, Hard = Soft] = limit.split(":").map(Number);
      return { Name, Soft, Hard };
    }),
  };
}

function memoryLimits({ task, memoryLimitMb }: TaskSpec, config: ContainerConfig): object {
  const { MemoryMB } = task.Resources;
  const { memory_hard_limit: hardMb, memory_swap: swapBytes } = config;
  if (hardMb > 0 && hardMb < MemoryMB) {
    throw new Refusal(400, `memory_hard_limit, ${hardMb} MB, is below the task's memory, ${MemoryMB} MB`);
  }
  const limitMb = hardMb > 0 ? Math.max(hardMb, memoryLimitMb ?? 0) : memoryLimitMb;
  const limitBytes = (limitMb ?? 0) * BYTES_PER_MB;
  if (swapBytes > 0 && swapBytes < limitBytes) {
    throw new Refusal(400, `memory_swap counts memory too, so it must be at least the task's limit of ${limitMb} MB`);
  }
  const withSwapBytes = swapBytes < 0 ? BOUNDLESS_SWAP_BYTES : swapBytes;
  return {
    Memory: limitBytes,
    // It counts memory and swap together, so by default this leaves no swap.
    MemorySwap: limitBytes && (withSwapBytes || limitBytes),
    MemoryReservation: config.memory_reservation || (limitMb === MemoryMB ? 0 : MemoryMB * BYTES_PER_MB),
    MemorySwappiness: config.memory_swappiness ?? undefined,
  };
}

function cpuLimits({ task, cores, mhzPerCore }: TaskSpec, config: ContainerConfig): object {
  const { CPU } = task.Resources;
  const shares = cores.length > 0 ? cores.length * SHARES_PER_CORE : CPU;
  const periodUs = config.cpu_cfs_period || USUAL_CPU_PERIOD_US;
  const quotaUs = Math.round(periodUs * (cores.length || CPU / mhzPerCore));
  return {
    CpuShares: Math.min(Math.max(shares, MIN_CPU_SHARES), MAX_CPU_SHARES),
    ...(config.cpu_hard_limit && { CpuPeriod: periodUs, CpuQuota: Math.max(quotaUs, MIN_CPU_QUOTA_US) }),
  };
}
