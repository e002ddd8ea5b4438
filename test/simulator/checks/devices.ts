// The checks' own reading of devices. A simulated group has one `device` block at most.
import type { Allocation } from "../../../src/model/allocation.ts";
import type { DeviceGroup } from "../../../src/model/device.ts";
import type { TaskGroup } from "../../../src/model/job/job.ts";

interface Holder {
  readonly group: TaskGroup;
  readonly devices?: Allocation["devices"];
}

const requestOf = (group: TaskGroup) => group.Tasks[0]?.Resources.Devices[0];
export const deviceIdsOf = ({ devices = [] }: Pick<Holder, "devices">) => devices.flatMap(({ ids }) => ids);

/** The only constraint in use asks for the memory of the large model. */
function modelsFor(group: TaskGroup, offered: readonly DeviceGroup[] = []) {
  const { Name = "", Constraints = [] } = requestOf(group) ?? {};
  const wanted = Constraints.length > 0 ? "large" : Name.split("/")[2];
  return offered.filter(({ model }) => wanted === undefined || model === wanted);
}

/** Whether a node has enough, healthy or not. */
export function hasDevicesFor(group: TaskGroup, offered: readonly DeviceGroup[] | undefined) {
  const count = requestOf(group)?.Count;
  return count === undefined || modelsFor(group, offered).some(({ instances }) => instances.length >= count);
}

/** Whether those that have been given no devices yet could all have healthy ones that the others do not hold. */
export function hasDevicesLeft(tenants: readonly Holder[], offered: readonly DeviceGroup[] | undefined) {
  const taken = new Set(tenants.flatMap(deviceIdsOf));
  return tenants.every(({ group, devices }) => {
    const count = requestOf(group)?.Count;
    if (devices || count === undefined) return true;
    const free = modelsFor(group, offered)
      .map(({ instances }) => instances.filter(({ id, fault }) => !fault && !taken.has(id)))
      .find((instances) => instances.length >= count);
    for (const { id } of free?.slice(0, count) ?? []) taken.add(id);
    return free !== undefined;
  });
}

/** Whether it was given as many as it asked for, all healthy and of one model that will do. */
export function isEquipped(holder: Holder, offered: readonly DeviceGroup[] | undefined) {
  const ids = deviceIdsOf(holder);
  if (ids.length !== (requestOf(holder.group)?.Count ?? 0)) return false;
  const hasAll = ({ instances }: DeviceGroup) => ids.every((id) => instances.some((it) => it.id === id && !it.fault));
  return ids.length === 0 || modelsFor(holder.group, offered).some(hasAll);
}
