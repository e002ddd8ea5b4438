import { join, resolve } from "node:path";
import { mhzPerCore } from "../../model/cpu.ts";
import type { AllocatedDevices } from "../../model/device.ts";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { VolumeMount } from "../../model/job/job.ts";
import { volumeName } from "../../model/job/volume-requests.ts";
import { Refusal } from "../../model/refusal.ts";
import type { TaskDevices } from "../devices/node-devices.ts";
import type { AllocSpec, HostMount, TaskPaths, TaskSpec } from "../drivers/driver.ts";
import { interpolateDeep, interpolateOption } from "../environment/interpolate.ts";
import type { TaskDir } from "../files/alloc-dir.ts";
import { isInside, joinInside } from "../files/confine.ts";
import { allowedCores } from "../machine/cores.ts";
import type { AllocHandle, TaskHandle } from "./handles.ts";
import { isMeantToLast } from "./lifecycle.ts";

export function devicesOf({ alloc, name }: Pick<TaskHandle, "alloc" | "name">): AllocatedDevices[] {
  return alloc.assignment.devices?.filter(({ task }) => task === name) ?? [];
}

export function allocSpecOf(alloc: AllocHandle): AllocSpec {
  const { assignment, group, dir } = alloc;
  return {
    assignment,
    group,
    dir,
    interpolate: (text) => alloc.interpolate(text),
    nameserver: (network) => alloc.node.dns.nameserverFor(assignment, network),
  };
}

export function coresOf({ alloc, name }: Pick<TaskHandle, "alloc" | "name">): number[] {
  const { cores } = alloc.assignment;
  const reserved = Object.hasOwn(cores, name) ? (cores[name] ?? []) : [];
  return reserved.map((core) => allowedCores()[core] ?? core);
}

function resolveMount(handle: TaskHandle, mount: VolumeMount): HostMount {
  const { group, assignment, node } = handle.alloc;
  const request = new Map(Object.entries(group.Volumes)).get(mount.Volume);
  const source = request ? volumeName(request, assignment.index) : mount.Volume;
  const dynamic = node.volumes.find(assignment.namespace, source);
  const configured = request?.Sticky ? undefined : new Map(Object.entries(node.fingerprint.hostVolumes)).get(source);
  const volume = dynamic ? { path: dynamic.hostPath, readOnly: false } : configured;
  if (!request || !volume) throw new Refusal(400, `this node has no host volume "${source}"`);
  return {
    hostPath: volume.path,
    taskPath: handle.interpolate(mount.Destination),
    readOnly: volume.readOnly || request.ReadOnly || mount.ReadOnly,
    propagation: mount.PropagationMode,
    selinuxLabel: mount.SELinuxLabel,
  };
}

function memoryLimitOf({ task, alloc }: TaskHandle): number | null {
  const { MemoryMB, MemoryMaxMB } = task.Resources;
  if (MemoryMaxMB < 0 && capabilitiesOf(task.Driver).mayWaiveMemoryLimit) return null;
  if (!alloc.assignment.memoryOversubscription || MemoryMaxMB === 0) return MemoryMB;
  return MemoryMaxMB < 0 ? null : MemoryMaxMB;
}

export function taskSpecOf(handle: TaskHandle): TaskSpec {
  const { task, dir, alloc } = handle;
  const env = handle.env();
  const lookup = handle.lookup();
  return {
    alloc: allocSpecOf(alloc),
    task,
    dir,
    env,
    config: interpolateDeep(task.Config, (text) => interpolateOption(text, lookup)),
    // Resolved only when asked for: a volume or a device that has gone must not keep a running task from recovery.
    get mounts(): HostMount[] {
      return task.VolumeMounts.map((mount) => resolveMount(handle, mount));
    },
    get devices(): TaskDevices {
      return alloc.node.devices.resolve(devicesOf(handle));
    },
    network: alloc.network,
    memoryLimitMb: memoryLimitOf(handle),
    cores: coresOf(handle),
    mhzPerCore: mhzPerCore(alloc.node.fingerprint),
    finishes: !isMeantToLast(handle, alloc.job),
    emit: (event) => handle.emit(event),
  };
}

/** An absolute path means what it would mean to the task; any other starts from the task's folder. */
export function hostPathOf(dir: TaskDir, seen: TaskPaths, path: string): string {
  if (!path.startsWith("/")) return joinInside(dir.alloc.root, resolve(dir.root, path));
  const views = [
    { inside: seen.alloc, outside: dir.alloc.shared },
    { inside: seen.local, outside: dir.local },
    { inside: seen.secrets, outside: dir.secrets },
    { inside: dir.alloc.root, outside: dir.alloc.root },
  ];
  const view = views.find(({ inside }) => isInside(inside, path));
  return joinInside(dir.alloc.root, view ? join(view.outside, path.slice(view.inside.length)) : join(dir.root, path));
}
