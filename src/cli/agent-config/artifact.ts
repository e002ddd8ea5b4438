import { asString, mismatch, type Value } from "../../hcl/values/value.ts";
import { parseDuration, toMs } from "../../model/job/duration.ts";
import type { Getter } from "../../model/job/getters.ts";
import { allUnused, type Convert, type Setting, type Settings, unused, using } from "./settings.ts";
import { asAmount, asDurationNs } from "./values.ts";

const UNIT_PREFIXES = ["", "k", "m", "g", "t", "p"];

/** Such as "100GB" or "1.5 GiB". */
function asBytes(value: Value): number {
  const [, amount, prefix = "", binary] =
    /^(\d+(?:\.\d+)?) *(?:([kmgtp])(i)?)?b?$/.exec(asString(value).toLowerCase()) ?? [];
  if (amount === undefined) throw mismatch('a size such as "100GB"', value);
  return Math.ceil(Number(amount) * (binary ? 1024 : 1000) ** UNIT_PREFIXES.indexOf(prefix));
}

// As in Nomad, 0 lifts a limit.

function limit(name: "maxDownloadBytes" | "maxBytes" | "maxEntries", convert: Convert<number>): Setting {
  return using(convert, (amount, options) => {
    options.artifactLimits = { ...options.artifactLimits, [name]: amount || Number.POSITIVE_INFINITY };
  });
}

function timeout(getter: Getter): Setting {
  const asMs = (value: Value): number =>
    parseDuration(asString(value)) === 0 ? Number.POSITIVE_INFINITY : toMs(asDurationNs(value));
  return using(asMs, (ms, options) => {
    options.artifactTimeoutsMs = { ...options.artifactTimeoutsMs, [getter]: ms };
  });
}

/** The block `client.artifact`. */
export const ARTIFACT: Settings = {
  http_max_size: limit("maxDownloadBytes", asBytes),
  decompression_size_limit: limit("maxBytes", asBytes),
  decompression_file_count_limit: limit("maxEntries", asAmount),
  http_read_timeout: timeout("http"),
  git_timeout: timeout("git"),
  s3_timeout: timeout("s3"),
  ...allUnused(["gcs_timeout", "hg_timeout"], "Drover fetches only over HTTP, git and S3."),
  ...allUnused(["disable_filesystem_isolation", "filesystem_isolation_extra_paths"], "Downloads run in no sandbox."),
  disable_artifact_inspection: unused("A link that leads out of an artifact is always refused."),
  set_environment_variables: unused("A download takes its credentials from its job alone."),
};
