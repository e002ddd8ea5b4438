import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { ContainerConfig, ContainerMount } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import { isInside, resolveInside, withFolderInside } from "../../files/confine.ts";
import type { HostMount, TaskSpec } from "../driver.ts";
import { requireHostPaths, requirePrivileged } from "./consent.ts";
import { CONTAINER_PATHS } from "./containers.ts";
import type { ContainerSettings } from "./settings.ts";

/** Where a task finds the program of its `init_path`. */
export const INIT_PROGRAM = "/run/drover-init";

const BIND_OPTION = /^(ro|rw|z|Z|nocopy|noexec|nosuid|nodev|r?private|r?slave|r?shared)$/;
const VOLUME_NAME = /^[a-zA-Z0-9][\w.-]*$/;
const PROPAGATION = { private: "rprivate", "host-to-task": "rslave", bidirectional: "rshared" } as const;

/** Every kind of mount is put in the forms that Docker and Podman read alike. */
export interface MountPlan {
  readonly binds: string[];
  readonly tmpfs: Map<string, string>;
  readonly anonymousVolumes: string[];
  /** Bodies for `POST /volumes/create`. */
  readonly namedVolumes: object[];
}

export async function planMounts(
  spec: TaskSpec,
  config: ContainerConfig,
  settings: ContainerSettings,
): Promise<MountPlan> {
  const plan: MountPlan = { binds: [], tmpfs: new Map(), anonymousVolumes: [], namedVolumes: [] };
  const { alloc, local, secrets } = spec.dir;
  const folders = [
    [alloc.shared, CONTAINER_PATHS.alloc],
    [local, CONTAINER_PATHS.local],
    [secrets, CONTAINER_PATHS.secrets],
  ] as const;
  for (const [folder, target] of folders) {
    plan.binds.push(bind(await resolveInside(alloc.root, folder), target, [settings.selinuxLabel], settings));
  }
  for (const mount of spec.mounts) plan.binds.push(hostVolumeBind(mount, settings));
  for (const volume of config.volumes) await addVolume(plan, volume, spec, config, settings);
  for (const mount of config.mounts) await addMount(plan, mount, spec, settings);
  for (const tmpfs of config.tmpfs) {
    const [target = "", ...options] = tmpfs.split(":");
    plan.tmpfs.set(containerPath(target), options.join(":"));
  }
  if (config.init && config.init_path !== "") {
    const path = await hostPath(config.init_path, spec, settings);
    if (!existsSync(path)) throw new Error(`the init_path "${config.init_path}" does not exist`);
    plan.binds.push(bind(path, INIT_PROGRAM, ["ro"], settings));
  }
  return plan;
}

function hostVolumeBind(mount: HostMount, settings: ContainerSettings): string {
  const options = [mount.readOnly ? "ro" : "rw", PROPAGATION[mount.propagation], mount.selinuxLabel];
  return bind(mount.hostPath, resolve("/", mount.taskPath), options, settings);
}

async function addVolume(
  plan: MountPlan,
  volume: string,
  spec: TaskSpec,
  config: ContainerConfig,
  settings: ContainerSettings,
): Promise<void> {
  const [source, target, options = "", ...excess] = volume.split(":");
  if (!source || !target || excess.length > 0) {
    throw new Refusal(400, `the volume "${volume}" is not of the form source:target or source:target:options`);
  }
  const written = options.split(",");
  const labelled = written.some((option) => /^z$/i.test(option)) ? written : [...written, settings.selinuxLabel];
  if (config.volume_driver !== "" && VOLUME_NAME.test(source)) {
    plan.namedVolumes.push({ Name: source, Driver: config.volume_driver });
    plan.binds.push(bind(source, target, labelled, settings));
    return;
  }
  const path = await hostPath(source, spec, settings);
  const { root } = spec.dir.alloc;
  if (isInside(root, path) && !existsSync(path)) await withFolderInside(root, path, async () => {});
  plan.binds.push(bind(path, target, labelled, settings));
}

async function addMount(
  plan: MountPlan,
  mount: ContainerMount,
  spec: TaskSpec,
  settings: ContainerSettings,
): Promise<void> {
  const access = mount.readonly ? "ro" : "rw";
  if (mount.type === "tmpfs") {
    const { size = 0, mode = 0 } = mount.tmpfs_options ?? {};
    const options = [access, size > 0 && `size=${size}`, mode > 0 && `mode=${mode.toString(8)}`];
    plan.tmpfs.set(containerPath(mount.target), options.filter(Boolean).join(","));
  } else if (mount.type === "bind") {
    const path = await hostPath(mount.source, spec, settings);
    if (!existsSync(path)) throw new Error(`the source of the bind mount "${mount.source}" does not exist`);
    plan.binds.push(bind(path, mount.target, [access, mount.bind_options?.propagation ?? ""], settings));
  } else if (mount.source === "" && !mount.readonly && !mount.volume_options) {
    plan.anonymousVolumes.push(containerPath(mount.target));
  } else {
    const { source, volume_options: options } = mount;
    if (!VOLUME_NAME.test(source)) throw new Refusal(400, `the volume at "${mount.target}" needs a name as its source`);
    // It outlives the allocation, any job can name it, and its driver can mount any path.
    requireHostPaths(settings, `the named volume "${source}"`);
    const { name: Driver, options: DriverOpts } = options?.driver_config ?? {};
    plan.namedVolumes.push({ Name: source, Driver, DriverOpts, Labels: options?.labels });
    plan.binds.push(bind(source, mount.target, [access, options?.no_copy ? "nocopy" : ""], settings));
  }
}

/** A relative path starts in the task's folder and never leaves the allocation's, whatever the node allows. */
async function hostPath(source: string, { dir }: TaskSpec, settings: ContainerSettings): Promise<string> {
  const path = resolve(dir.root, source);
  if (!isAbsolute(source) || isInside(dir.alloc.root, path)) return resolveInside(dir.alloc.root, path);
  requireHostPaths(settings, `the host path "${source}"`);
  return path;
}

function bind(source: string, target: string, written: readonly string[], settings: ContainerSettings): string {
  const options = written.filter((option) => option !== "");
  const unknown = options.find((option) => !BIND_OPTION.test(option));
  if (unknown !== undefined) throw new Refusal(400, `"${unknown}" is not an option of the mount at "${target}"`);
  if (options.some((option) => option.endsWith("shared"))) requirePrivileged(settings, "shared mount propagation");
  if (source.includes(":")) throw new Refusal(400, `"${source}" cannot be mounted, as it has a colon`);
  return [source, containerPath(target), options.join(",")].filter(Boolean).join(":");
}

function containerPath(target: string): string {
  if (isAbsolute(target) && !target.includes(":")) return target;
  throw new Refusal(400, `a mount's target must be an absolute path without a colon, but is "${target}"`);
}
