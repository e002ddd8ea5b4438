import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { TaskDevices } from "../../devices/node-devices.ts";
import type { EngineVersion } from "./engine.ts";
import type { ContainerSettings } from "./settings.ts";

/** An earlier Podman takes a request for a CDI device through its API, and does nothing with it. */
function takesCdiRequests({ version }: EngineVersion): boolean {
  const [major = 0, minor = 0] = version.split(".").map((part) => Number.parseInt(part, 10));
  return major > 5 || (major === 5 && minor >= 4);
}

/** NVIDIA's runtime reads `NVIDIA_VISIBLE_DEVICES`. Podman cannot choose a runtime, so it is asked through CDI. */
function gpuFields(
  gpuIds: readonly string[],
  { runtime }: ContainerConfig,
  { nvidiaRuntime }: ContainerSettings,
  engine: EngineVersion,
): object {
  if (engine.isPodman) {
    if (!takesCdiRequests(engine))
      throw new Refusal(400, `a GPU needs Podman 5.4 or later, and this is ${engine.version}`);
    return { DeviceRequests: [{ Driver: "cdi", DeviceIDs: gpuIds.map((id) => `nvidia.com/gpu=${id}`) }] };
  }
  if (runtime === "" || runtime === nvidiaRuntime) return { Runtime: nvidiaRuntime };
  throw new Refusal(400, `a task with a GPU runs with the runtime "${nvidiaRuntime}", and cannot have "${runtime}"`);
}

/** The part of `HostConfig` for the devices that the task names, and those that it was allocated. */
export function deviceFields(
  { files, gpuIds }: TaskDevices,
  config: ContainerConfig,
  { settings, engine }: { readonly settings: ContainerSettings; readonly engine: EngineVersion },
): object {
  const named = config.devices.map(({ host_path, container_path, cgroup_permissions }) => ({
    PathOnHost: host_path,
    PathInContainer: container_path || host_path,
    CgroupPermissions: cgroup_permissions,
  }));
  const allocated = files
    .filter((path) => !named.some(({ PathInContainer }) => PathInContainer === path))
    .map((path) => ({ PathOnHost: path, PathInContainer: path, CgroupPermissions: "rw" }));
  return { Devices: [...named, ...allocated], ...(gpuIds.length > 0 && gpuFields(gpuIds, config, settings, engine)) };
}
