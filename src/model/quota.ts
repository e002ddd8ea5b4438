import { own } from "./own.ts";
import type { Stamped } from "./stamped.ts";

/** What a quota can limit of allocations, each with its name in a quota's file and its unit. */
export const QUOTA_DIMENSIONS = {
  cores: { label: "cores", unit: "" },
  cpu: { label: "cpu", unit: "MHz" },
  memory: { label: "memory", unit: "MB" },
  memoryMax: { label: "memory_max", unit: "MB" },
  secrets: { label: "secrets", unit: "MB" },
} as const;

export type QuotaDimension = keyof typeof QUOTA_DIMENSIONS;
/** By a device's type, its vendor and type, or its whole name. */
export type DeviceCounts = Readonly<Record<string, number>>;

export interface QuotaAmounts extends Readonly<Record<QuotaDimension, number>> {
  /** Unlike the other limits, one that is 0 forbids any use. */
  readonly devices?: DeviceCounts;
}

export const QUOTA_DIMENSION_NAMES = Object.keys(QUOTA_DIMENSIONS) as readonly QuotaDimension[];

export interface PoolAmounts {
  readonly pool: string;
  readonly amounts: QuotaAmounts;
}

/** The amounts of a quota's limits, or of its usage. */
export interface QuotaFigures {
  /** In the whole region. */
  readonly amounts: QuotaAmounts;
  readonly pools: readonly PoolAmounts[];
  readonly variablesMb: number;
  readonly hostVolumesMb?: number;
}

/** What the namespaces that name it may hold together. A limit of 0 is none, and a negative one forbids any use. */
export interface Quota extends Stamped, QuotaFigures {
  readonly name: string;
  readonly description: string;
}

export function quotaAmountsBy(amountOf: (name: QuotaDimension) => number): QuotaAmounts {
  const amounts: Partial<Record<QuotaDimension, number>> = {};
  for (const name of QUOTA_DIMENSION_NAMES) amounts[name] = amountOf(name);
  return amounts as QuotaAmounts;
}

/** Combines each amount of one with the same amount of the other. */
export function combineAmounts(
  a: QuotaAmounts,
  b: QuotaAmounts,
  combine: (ofA: number, ofB: number) => number,
): QuotaAmounts {
  const amounts = quotaAmountsBy((name) => combine(a[name], b[name]));
  if (!a.devices && !b.devices) return amounts;
  const names = Object.keys({ ...a.devices, ...b.devices });
  const counts = names.map((name) => [name, combine(deviceCount(a, name), deviceCount(b, name))] as const);
  return { ...amounts, devices: Object.fromEntries(counts.filter(([, count]) => count !== 0)) };
}

export function deviceCount({ devices }: QuotaAmounts, name: string): number {
  return (devices && own(devices, name)) ?? 0;
}

/** How much a limit allows. */
export function allowedBy(limit: number): number {
  return limit === 0 ? Infinity : Math.max(0, limit);
}
