import type { DeviceStats, InstanceStats, StatValue } from "../../model/replies/device.ts";
import { type Gpu, NVIDIA_GPU } from "./nvidia-gpus.ts";
import { type Field, type GpuRow, numberOf } from "./nvidia-smi.ts";

interface Figure {
  readonly of: Field;
  readonly outOf?: Field;
  readonly unit: string;
  readonly description: string;
}

/** Under the names that Nomad's plugin gives them. */
const FIGURES: Readonly<Record<string, Figure>> = {
  "Memory state": { of: "memory.used", outOf: "memory.total", unit: "MiB", description: "Memory in use, and in all" },
  "Power usage": { of: "power.draw", outOf: "power.limit", unit: "W", description: "Power drawn, and its limit" },
  "GPU utilization": { of: "utilization.gpu", unit: "%", description: "Time in which a kernel ran" },
  "Memory utilization": {
    of: "utilization.memory",
    unit: "%",
    description: "Time in which memory was read or written",
  },
  "Encoder utilization": { of: "utilization.encoder", unit: "%", description: "Time in which the encoder worked" },
  "Decoder utilization": { of: "utilization.decoder", unit: "%", description: "Time in which the decoder worked" },
  Temperature: { of: "temperature.gpu", unit: "C", description: "Of the GPU's core" },
  "ECC L1 errors": { of: "ecc.errors.corrected.volatile.l1_cache", unit: "#", description: "Corrected errors" },
  "ECC L2 errors": { of: "ecc.errors.corrected.volatile.l2_cache", unit: "#", description: "Corrected errors" },
  "ECC memory errors": {
    of: "ecc.errors.corrected.volatile.device_memory",
    unit: "#",
    description: "Corrected errors",
  },
};

function statsOf(row: GpuRow): InstanceStats {
  const Attributes: Record<string, StatValue> = {};
  for (const [name, { of, outOf, unit, description }] of Object.entries(FIGURES)) {
    const [part, whole] = [numberOf(row, of), outOf && numberOf(row, outOf)];
    if (part === undefined) continue;
    const IntDenominatorVal = whole ? Math.round(whole) : undefined;
    Attributes[name] = { IntNumeratorVal: Math.round(part), IntDenominatorVal, Unit: unit, Desc: description };
  }
  return { Summary: Attributes["Memory state"] ?? null, Stats: { Attributes }, Timestamp: new Date().toISOString() };
}

/** A GPU without a row is left out, as a MIG instance always is. */
export function gpuStats(gpus: readonly Gpu[], rows: readonly GpuRow[]): DeviceStats[] {
  const byModel = new Map<string, Record<string, InstanceStats>>();
  for (const { id, model } of gpus) {
    const row = rows.find((each) => each.get("uuid") === id);
    if (row) byModel.set(model, { ...byModel.get(model), [id]: statsOf(row) });
  }
  return Array.from(byModel, ([Name, InstanceStats]) => {
    return { Vendor: NVIDIA_GPU.vendor, Type: NVIDIA_GPU.type, Name, InstanceStats };
  });
}
