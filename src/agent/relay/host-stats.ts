import { readFile, statfs } from "node:fs/promises";
import { type CpuInfo, cpus, uptime } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { MeasuredHost } from "../../model/protocol/usage.ts";
import type { CoreStats, DiskStats, HostStats, MemoryStats } from "../../model/replies/relayed.ts";
import type { NodeHandle } from "../runner/handles.ts";

/** CPU use is the difference between two readings this far apart. */
export const CPU_SAMPLE_MS = 250;

export async function hostStats({ config, devices }: NodeHandle, mhzPerCore: number): Promise<HostStats> {
  const [cores, memory, disks, allocDir, deviceStats] = await Promise.all([
    coreStats(mhzPerCore),
    memoryStats(),
    mountedDisks(),
    diskStats(config.dataDir, "", ""),
    devices.stats(),
  ]);
  return {
    Memory: memory,
    CPU: cores,
    CPUTicksConsumed: cores.reduce((sum, core) => sum + core.TotalTicks, 0),
    DiskStats: disks,
    AllocDirStats: allocDir,
    DeviceStats: deviceStats.length > 0 ? deviceStats : null,
    Uptime: Math.floor(uptime()),
    Timestamp: Date.now() * 1e6,
  };
}

function percent(part: number, whole: number): number {
  return whole > 0 ? (100 * part) / whole : 0;
}

/** What each core did between two readings. */
export function coreShares(before: readonly CpuInfo[], after: readonly CpuInfo[]): MeasuredHost["cores"] {
  const busyMs = ({ user, nice, sys, irq }: CpuInfo["times"]): number => user + nice + sys + irq;
  return after.map(({ times }, index) => {
    const earlier = before[index]?.times ?? times;
    const spent = (mode: keyof CpuInfo["times"]): number => Math.max(0, times[mode] - earlier[mode]);
    const busy = Math.max(0, busyMs(times) - busyMs(earlier));
    const total = busy + spent("idle");
    return {
      userPercent: percent(spent("user"), total),
      systemPercent: percent(spent("sys"), total),
      totalPercent: percent(busy, total),
      busyMs: busyMs(times),
    };
  });
}

async function coreStats(mhzPerCore: number): Promise<CoreStats[]> {
  const before = cpus();
  await sleep(CPU_SAMPLE_MS);
  return coreShares(before, cpus()).map(({ userPercent, systemPercent, totalPercent }, index) => ({
    CPU: `cpu${index}`,
    User: userPercent,
    System: systemPercent,
    Idle: 100 - totalPercent,
    TotalPercent: totalPercent,
    TotalTicks: (totalPercent / 100) * mhzPerCore,
  }));
}

export async function memoryStats(): Promise<MemoryStats> {
  const meminfo = await readFile("/proc/meminfo", "utf8");
  const bytes = (name: string): number =>
    1024 * Number(meminfo.match(new RegExp(`^${name}:\\s*(\\d+)`, "m"))?.[1] ?? 0);
  const reclaimable = bytes("Buffers") + bytes("Cached") + bytes("SReclaimable");
  return {
    Total: bytes("MemTotal"),
    Available: bytes("MemAvailable"),
    Used: bytes("MemTotal") - bytes("MemFree") - reclaimable,
    Free: bytes("MemFree"),
  };
}

/** The first mount of each block device. Network file systems are left out, as asking a dead one never returns. */
export async function mountedDisks(): Promise<DiskStats[]> {
  const mountpoints = new Map<string, string>();
  for (const line of (await readFile("/proc/mounts", "utf8")).split("\n")) {
    const [device = "", mountpoint = ""] = line.split(" ").map(unescapeOctal);
    if (device.startsWith("/dev/") && !mountpoints.has(device)) mountpoints.set(device, mountpoint);
  }
  const disks = await Promise.allSettled([...mountpoints].map(([device, path]) => diskStats(path, device, path)));
  return disks.flatMap((disk) => (disk.status === "fulfilled" ? [disk.value] : []));
}

function unescapeOctal(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(Number.parseInt(digits, 8)));
}

async function diskStats(path: string, device: string, mountpoint: string): Promise<DiskStats> {
  const { bsize, blocks, bfree, bavail, files, ffree } = await statfs(path);
  const usedBlocks = blocks - bfree;
  return {
    Device: device,
    Mountpoint: mountpoint,
    Size: blocks * bsize,
    Used: usedBlocks * bsize,
    Available: bavail * bsize,
    UsedPercent: percent(usedBlocks, usedBlocks + bavail),
    InodesUsedPercent: percent(files - ffree, files),
  };
}
