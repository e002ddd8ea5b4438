import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { policyOf } from "../../model/autoscaling.ts";
import type { JobRecord, JobVersion } from "../../model/job-record.ts";
import type { ScalingPolicy } from "../../model/replies/scaling.ts";

/** A policy is not stored, so its id comes from what stays the same across its job's versions. */
function idOf(job: JobRecord, group: string): string {
  const digits = bytesToHex(sha256(utf8ToBytes(JSON.stringify([job.namespace, job.jobId, job.createIndex, group]))));
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** One for each group that has a `scaling` block. */
export function scalingPoliciesToWire(job: JobRecord, version: JobVersion | undefined): ScalingPolicy[] {
  if (!version) return [];
  return version.spec.TaskGroups.flatMap((group) => {
    const { Name, Scaling } = group;
    if (Scaling === null) return [];
    const isOwn = policyOf(job, version.spec, group)?.policy !== undefined;
    return {
      ...Scaling,
      ID: idOf(job, Name),
      Type: "horizontal",
      Target: { Namespace: job.namespace, Job: job.jobId, Group: Name },
      Enabled: Scaling.Enabled && !job.stop && !isOwn,
      EvaluatedBy: isOwn ? "drover" : "outside",
      CreateIndex: job.createIndex,
      // An autoscaler reads a policy again whenever this grows, which scaling alone is no reason for.
      ModifyIndex: job.currentSinceId,
    };
  });
}
