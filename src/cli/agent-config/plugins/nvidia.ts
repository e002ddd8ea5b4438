import { asBool, mismatch, type Value } from "../../../hcl/values/value.ts";
import { SECOND_NS } from "../../../model/job/duration.ts";
import { option, type Settings } from "../settings.ts";
import { asDurationNs, asNames } from "../values.ts";

/** An index would match no GPU, and so leave the one that it means on offer. */
function asGpuIds(value: Value): string[] {
  const ids = asNames(value);
  const odd = ids.find((id) => !/^(GPU|MIG)-/i.test(id));
  if (odd !== undefined) throw mismatch('a UUID from "nvidia-smi -L", such as "GPU-fef8089b-..."', odd);
  return ids;
}

function asPeriodNs(value: Value): number {
  if (asDurationNs(value) < SECOND_NS) throw mismatch("a second or more", value);
  return asDurationNs(value);
}

export const NVIDIA: Settings = {
  enabled: option("nvidiaEnabled", asBool),
  ignored_gpu_ids: option("ignoredGpuIds", asGpuIds),
  fingerprint_period: option("gpuFingerprintPeriod", asPeriodNs),
};
