import { existsSync } from "node:fs";
import { type AllocatedDevices, type DeviceGroup, deviceName } from "../../model/device.ts";
import type { DeviceStats } from "../../model/replies/device.ts";
import { safeName } from "../environment/interpolate.ts";
import { pause, untilAborted } from "../pause.ts";
import { gpuFiles } from "./nvidia-files.ts";
import { type Gpu, groupsOf, isNvidiaGpu } from "./nvidia-gpus.ts";
import type { GpuRow } from "./nvidia-smi.ts";
import { gpuStats } from "./nvidia-stats.ts";
import { NvidiaWatch } from "./nvidia-watch.ts";
import type { DeclaredDevices, DeviceSettings } from "./settings.ts";

/** Neither the agent's start nor a request for statistics waits longer for `nvidia-smi`. */
const PATIENCE_MS = 3000;

/** What a task is to be given. */
export interface TaskDevices {
  /** The device files of declared devices. */
  readonly files: readonly string[];
  /** The ids of its NVIDIA GPUs, for a container's runtime, which finds their files and libraries itself. */
  readonly gpuIds: readonly string[];
  /** Their device files, for a sandbox. */
  gpuFiles(): string[];
}

/** The devices that a node offers: those that its operator has declared, and the NVIDIA GPUs that it finds. */
export class NodeDevices {
  readonly #settings: DeviceSettings;
  readonly #nvidia: NvidiaWatch | null;

  constructor(settings: DeviceSettings, dataDir: string) {
    this.#settings = settings;
    this.#nvidia = settings.nvidia && new NvidiaWatch(settings.nvidia, dataDir);
  }

  /** As they are now. Undefined if there are none. */
  groups(): DeviceGroup[] | undefined {
    const groups = [...this.#settings.declared.map(groupOfDeclared), ...groupsOf(this.#gpus())];
    return groups.length > 0 ? groups : undefined;
  }

  /** Resolves after a first look, or without one if that is slow. `looked` is called after every look. */
  watch(looked: () => void): Promise<void> {
    const [nvidia, everyMs] = [this.#nvidia, this.#settings.nvidia?.fingerprintEveryMs];
    if (!nvidia || !everyMs) return Promise.resolve();
    const keepLooking = async (): Promise<never> => {
      for (;;) {
        await nvidia.look();
        looked();
        await pause(everyMs);
      }
    };
    void keepLooking();
    return untilAborted(nvidia.look(), AbortSignal.timeout(PATIENCE_MS));
  }

  /** Of these devices, or of all. Only NVIDIA GPUs have any. */
  async stats(held?: readonly AllocatedDevices[]): Promise<DeviceStats[]> {
    const gpus = this.#gpus().filter(({ id }) => !held || gpuIdsOf(held).includes(id));
    if (gpus.length === 0) return [];
    let rows: readonly GpuRow[] = [];
    const looking = this.#nvidia?.look().then((found) => {
      rows = found;
    });
    await untilAborted(looking, AbortSignal.timeout(PATIENCE_MS));
    return gpuStats(gpus, rows);
  }

  /** They win over the job's own, so that no job and no image helps itself to a GPU. */
  variablesFor(held: readonly AllocatedDevices[], isContainer: boolean): Map<string, string> {
    const variables = new Map<string, string>();
    for (const { type } of held) {
      const ids = held.flatMap((devices) => (devices.type === type ? devices.ids : []));
      variables.set(`NOMAD_DEVICE_${safeName(type)}`, ids.join());
    }
    const gpuIds = gpuIdsOf(held).join();
    if (gpuIds === "" && !this.#nvidia?.mayHaveGpus && !this.#settings.declared.some(isNvidiaGpu)) return variables;
    variables.set("NVIDIA_VISIBLE_DEVICES", gpuIds || "void");
    // A container sees only its own, and may choose among those as it likes.
    if (!isContainer) variables.set("CUDA_VISIBLE_DEVICES", gpuIds);
    return variables;
  }

  /** Throws if the node no longer has one of them. */
  resolve(held: readonly AllocatedDevices[]): TaskDevices {
    const files = new Set<string>();
    const gpus: Gpu[] = [];
    for (const { vendor, type, model, ids } of held) {
      const declared = this.#settings.declared.filter((each) => each.vendor === vendor && each.type === type);
      for (const id of ids) {
        const paths = declaredPaths(declared, id);
        const gpu = isNvidiaGpu({ vendor, type, model }) && this.#gpus().find((each) => each.id === id);
        if (gpu) gpus.push(gpu);
        else if (paths) for (const path of paths) files.add(path);
        else throw new Error(`this node no longer has the device ${deviceName({ vendor, type, model })} ${id}`);
      }
    }
    return {
      files: [...files],
      gpuIds: gpuIdsOf(held),
      gpuFiles: () => [...new Set(gpus.flatMap((gpu) => gpuFiles(gpu)))],
    };
  }

  /** What the operator has declared stands in place of what is found. */
  #gpus(): Gpu[] {
    const declared = this.#settings.declared.filter(isNvidiaGpu);
    const isDeclared = ({ id, model }: Gpu): boolean =>
      declared.some((group) => group.model === model) || declaredPaths(declared, id) !== undefined;
    return this.#nvidia?.gpus.filter((gpu) => !isDeclared(gpu)) ?? [];
  }
}

function gpuIdsOf(held: readonly AllocatedDevices[]): string[] {
  return held.filter(isNvidiaGpu).flatMap(({ ids }) => ids);
}

function declaredPaths(groups: readonly DeclaredDevices[], id: string): string[] | undefined {
  for (const { instances, paths } of groups) {
    const instance = instances.find((each) => each.id === id);
    if (instance) return [...instance.paths, ...paths];
  }
  return undefined;
}

function groupOfDeclared({ vendor, type, model, attributes, paths, instances }: DeclaredDevices): DeviceGroup {
  const checked = instances.map((instance) => {
    const missing = [...instance.paths, ...paths].find((path) => !existsSync(path));
    return { id: instance.id, fault: missing && `${missing.slice(0, 200)} is missing` };
  });
  return { vendor, type, model, attributes, instances: checked };
}
