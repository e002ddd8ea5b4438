import * as z from "zod";
import { namedMap } from "./protocol/named-map.ts";

/** In one node. */
const MAX_DEVICE_GROUPS = 64;
const MAX_INSTANCES_PER_GROUP = 1024;

const namePart = z.string().regex(/^[^/\s]{1,64}$/, "must be 1 to 64 characters, without spaces or /");
const model = z.string().min(1).max(128);
/** Tasks get ids in lists with commas. */
const deviceIdSchema = z.string().regex(/^[!-+\--~]{1,128}$/, "must be 1 to 128 of ASCII, without spaces or commas");

const kind = { vendor: namePart, type: namePart, model };

const instanceSchema = z.object({
  id: deviceIdSchema,
  /** Why it is not given out. Absent while it is healthy. */
  fault: z.string().min(1).max(256).optional(),
  pciBusId: z.string().max(64).optional(),
});

/** Devices that are alike. A request is met from one group. */
export const deviceGroupSchema = z.object({
  ...kind,
  /** A value may end in a unit, as "16384 MiB" does. */
  attributes: namedMap(z.string().min(1).max(128), z.string().max(256)),
  instances: z.array(instanceSchema).min(1).max(MAX_INSTANCES_PER_GROUP),
});

export type DeviceInstance = z.infer<typeof instanceSchema>;
export type DeviceGroup = z.infer<typeof deviceGroupSchema>;
export type DeviceKind = Pick<DeviceGroup, "vendor" | "type" | "model">;

export const deviceGroupsSchema = z
  .array(deviceGroupSchema)
  .max(MAX_DEVICE_GROUPS)
  .superRefine((groups, context) => {
    const seen = new Set<string>();
    for (const group of groups) {
      for (const name of [deviceName(group), ...group.instances.map(({ id }) => deviceKey(group, id))]) {
        if (seen.has(name)) context.addIssue({ code: "custom", message: `has ${name} twice` });
        seen.add(name);
      }
    }
  });

/** What one `device` block of a task was given. */
export const allocatedDevicesSchema = z.object({
  task: z.string().min(1).max(512),
  ...kind,
  ids: z.array(deviceIdSchema).max(MAX_INSTANCES_PER_GROUP),
});

export type AllocatedDevices = z.infer<typeof allocatedDevicesSchema>;

export function deviceName({ vendor, type, model }: DeviceKind): string {
  return `${vendor}/${type}/${model}`;
}

/** Tells one device from all others on its node. It leaves the model out, which a new driver may name otherwise. */
export function deviceKey({ vendor, type }: DeviceKind, id: string): string {
  return `${vendor}/${type} ${id}`;
}

/** The names by which a job or a quota may speak of it. */
export function namesOf(kind: DeviceKind): string[] {
  return [kind.type, `${kind.vendor}/${kind.type}`, deviceName(kind)];
}

export function isDeviceName(name: string): boolean {
  return /^[^/\s]+(\/[^/\s]+(\/.+)?)?$/.test(name);
}

export const DEVICE_NAME_FORMS = 'must be TYPE, VENDOR/TYPE or VENDOR/TYPE/MODEL, as "nvidia/gpu" is';

/** The node's record of a device that an allocation holds. Undefined if it has vanished. */
export function findInstance(
  groups: readonly DeviceGroup[] | undefined,
  { vendor, type }: DeviceKind,
  id: string,
): DeviceInstance | undefined {
  const ofType = groups?.filter((group) => group.vendor === vendor && group.type === type);
  return ofType?.flatMap(({ instances }) => instances).find((instance) => instance.id === id);
}
