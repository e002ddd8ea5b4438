// What an answer of `nvidia-smi` says of the GPUs that a node offers.
import type { DeviceGroup, DeviceInstance, DeviceKind } from "../../model/device.ts";
import { type Answer, type GpuRow, isPartitioned, type MigInstance, numberOf, textOf } from "./nvidia-smi.ts";

const MAX_TEXT_LENGTH = 128;
/** For each lane, by generation, as Nomad's plugin counts it. */
const PCI_MB_PER_S = new Map([3, 4, 5, 6].map((generation) => [generation, 1024 * (generation - 2)]));

export const NVIDIA_GPU = { vendor: "nvidia", type: "gpu" } as const;

/** One GPU, or one MIG instance. */
export interface Gpu extends DeviceInstance {
  readonly model: string;
  readonly attributes: Readonly<Record<string, string>>;
  /** Of a MIG instance. */
  readonly parentId?: string;
}

export function isNvidiaGpu({ vendor, type }: DeviceKind): boolean {
  return vendor === NVIDIA_GPU.vendor && type === NVIDIA_GPU.type;
}

/** Only what holds steady, as a node that changes has its jobs evaluated. So these are limits, and not readings. */
function attributesOf(row: GpuRow): Record<string, string> {
  const amount = (value: number | undefined, unit: string): string | undefined =>
    value ? `${Math.round(value)} ${unit}` : undefined;
  const perLane = PCI_MB_PER_S.get(numberOf(row, "pcie.link.gen.max") ?? 0) ?? 0;
  const attributes = {
    memory: amount(numberOf(row, "memory.total"), "MiB"),
    power: amount(numberOf(row, "power.limit"), "W"),
    cores_clock: amount(numberOf(row, "clocks.max.graphics"), "MHz"),
    memory_clock: amount(numberOf(row, "clocks.max.memory"), "MHz"),
    pci_bandwidth: amount(perLane * (numberOf(row, "pcie.link.width.max") ?? 0), "MB/s"),
    driver_version: textOf(row, "driver_version"),
    compute_capability: textOf(row, "compute_cap"),
    display_state: textOf(row, "display_mode"),
    persistence_mode: textOf(row, "persistence_mode"),
  };
  const known = Object.entries(attributes).flatMap(([key, text]) =>
    text ? [[key, text.slice(0, MAX_TEXT_LENGTH)]] : [],
  );
  return Object.fromEntries(known);
}

/** "[N/A]" and "[Not Supported]" are what a well GPU says of what it lacks. */
function faultOf(row: GpuRow): string | undefined {
  const remark = [...row.values()].find((text) => /^\[?GPU (requires reset|is lost)\]?$/i.test(text));
  if (remark) return remark.replace(/^\[|\]$/g, "");
  if (row.get("memory.total") === "[Unknown Error]") return "its memory cannot be read";
  if (numberOf(row, "ecc.errors.uncorrected.volatile.total"))
    return "it has had uncorrected ECC errors, and needs a reset";
  return undefined;
}

function gpuOf(row: GpuRow): Gpu {
  return {
    id: row.get("uuid") ?? "",
    fault: faultOf(row),
    pciBusId: textOf(row, "pci.bus_id")?.slice(0, 64),
    model: (textOf(row, "name") ?? "unknown").slice(0, MAX_TEXT_LENGTH),
    attributes: attributesOf(row),
  };
}

/** Its profile gives its memory, rounded down to whole gigabytes. */
function migGpuOf({ uuid, profile }: MigInstance, parent: Gpu): Gpu {
  const attributes: Record<string, string> = { ...parent.attributes };
  delete attributes.memory;
  const gigabytes = Number(/(\d+)gb/.exec(profile)?.[1]);
  if (gigabytes) attributes.memory = `${Math.floor((gigabytes * 1e9) / 2 ** 20)} MiB`;
  const model = `${parent.model} MIG ${profile}`.slice(-MAX_TEXT_LENGTH);
  return { ...parent, id: uuid, model, attributes, parentId: parent.id };
}

/**
 * A GPU is forgotten only when a clean answer lacks it. Until then it stays as it was known, but unhealthy, so that its
 * node still fits the work that runs there.
 */
export function gpusAfter({ rows, migInstances, complaint }: Answer, known: readonly Gpu[]): Gpu[] {
  const found = rows.flatMap((row) => {
    const gpu = gpuOf(row);
    if (!isPartitioned(row)) return [gpu];
    return migInstances.filter(({ parentUuid }) => parentUuid === gpu.id).map((each) => migGpuOf(each, gpu));
  });
  const fault = complaint && `nvidia-smi: ${complaint}`.slice(0, 256);
  const gpus = new Map(fault ? known.map((gpu): [string, Gpu] => [gpu.id, { ...gpu, fault }]) : []);
  for (const gpu of found) {
    const earlier = known.find(({ id }) => id === gpu.id);
    gpus.set(gpu.id, gpu.fault && earlier ? { ...earlier, fault: gpu.fault } : gpu);
  }
  return [...gpus.values()];
}

/** Cards of one name may differ, as in their memory. A group promises only what the least of them has. */
function sharedAttributes(gpus: readonly Gpu[]): Record<string, string> {
  const shared: Record<string, string> = {};
  for (const [key, text] of gpus.flatMap(({ attributes }) => Object.entries(attributes))) {
    const least = shared[key];
    if (least === undefined || Number.parseFloat(text) < Number.parseFloat(least)) shared[key] = text;
  }
  return shared;
}

export function groupsOf(gpus: readonly Gpu[]): DeviceGroup[] {
  return [...new Set(gpus.map(({ model }) => model))].sort().map((model) => {
    const alike = gpus.filter((gpu) => gpu.model === model);
    const instances = alike.map(({ id, fault, pciBusId }) => ({ id, fault, pciBusId }));
    return { ...NVIDIA_GPU, model, attributes: sharedAttributes(alike), instances };
  });
}
