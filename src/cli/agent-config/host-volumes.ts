import { existsSync } from "node:fs";
import { HclError, quote, ValueError } from "../../hcl/error.ts";
import { asBool, asString, type Value } from "../../hcl/values/value.ts";
import { each, fieldsOf, option, type Setting, type Settings } from "./settings.ts";

function asExistingPath(value: Value): string {
  const path = asString(value);
  if (!existsSync(path)) throw new ValueError(`${quote(path)} does not exist.`);
  return path;
}

const hostVolume: Setting = (written, reading) => {
  const { options, notes } = reading;
  const notesBefore = notes.length;
  const { path, read_only } = fieldsOf(written, reading, { path: asExistingPath, read_only: asBool });
  if (path === undefined) throw new HclError(written.at, `${written.path} needs a path.`);
  // A misspelt `read_only` must not leave the volume open to writers.
  if (notes.length > notesBefore) throw new HclError(written.at, `${written.path} takes only path and read_only.`);
  options.hostVolume = { ...options.hostVolume, [written.name]: `${path}:${read_only ? "ro" : "rw"}` };
};

/** The settings of `client` that concern volumes. */
export const HOST_VOLUMES: Settings = {
  host_volume: each(hostVolume),
  host_volumes_dir: option("hostVolumesDir", asString),
  host_volume_plugin_dir: option("hostVolumePluginDir", asString),
};
