import { normalize } from "node:path";
import type { DeclaredDevices } from "../../agent/devices/settings.ts";
import { HclError, quote } from "../../hcl/error.ts";
import { asList, asString, mismatch, type Value } from "../../hcl/values/value.ts";
import { deviceGroupsSchema, deviceName } from "../../model/device.ts";
import { each, fieldsOf, read, type Setting } from "./settings.ts";

/** They need not exist yet. A device is unhealthy while one is missing. */
function asDevicePaths(value: Value): string[] {
  return asList(value).map((item) => {
    const path = normalize(asString(item));
    if (!/^\/dev\/[^/]/.test(path)) throw mismatch("a path under /dev", item);
    return path;
  });
}

/** The block `client.device "VENDOR/TYPE/MODEL"`. A later one of the same name replaces it. */
export const declaredDevices: Setting = (written, reading) => {
  const [, vendor, type, model] = /^([^/]+)\/([^/]+)\/(.+)$/.exec(written.name) ?? [];
  if (!vendor || !type || !model) throw new HclError(written.at, `${quote(written.name)} must be VENDOR/TYPE/MODEL.`);
  const attributes = new Map<string, string>();
  const instances: DeclaredDevices["instances"][number][] = [];
  const blocks = {
    attributes: each((entry) => void attributes.set(entry.name, read(entry, asString))),
    instance: each((entry) => {
      instances.push({ id: entry.name, paths: fieldsOf(entry, reading, { paths: asDevicePaths }).paths ?? [] });
    }),
  };
  const { paths = [] } = fieldsOf(written, reading, { paths: asDevicePaths }, blocks);
  if (instances.length === 0) throw new HclError(written.at, `${written.path} needs a block instance "ID" { }.`);

  const { options } = reading;
  const others = options.declaredDevices?.filter((devices) => deviceName(devices) !== written.name) ?? [];
  const all = [...others, { vendor, type, model, attributes: Object.fromEntries(attributes), paths, instances }];
  const [issue] = deviceGroupsSchema.safeParse(all).error?.issues ?? [];
  if (issue) throw new HclError(written.at, `${[written.path, ...issue.path.slice(1)].join(".")} ${issue.message}.`);
  options.declaredDevices = all;
};
