import type { VNode } from "preact";
import type { PipelineStep } from "../../model/replies/pipeline.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import type { Tone } from "../parts/badge.tsx";

export const STEP_TONES: Record<PipelineStep["State"], Tone> = {
  succeeded: "good",
  running: "busy",
  pending: "busy",
  waiting: "quiet",
  stopped: "quiet",
  absent: "warn",
  skipped: "warn",
  endless: "warn",
  failed: "bad",
  "timed-out": "bad",
};

export function StepName({ namespace, step }: { namespace: string; step: PipelineStep }): VNode {
  if (!step.Exists) return <strong>{step.JobID}</strong>;
  return <Link href={pages.job({ Namespace: namespace, JobID: step.JobID })}>{step.JobID}</Link>;
}
