import type { VNode } from "preact";
import { OUTCOME_KINDS } from "../../model/outcome.ts";
import { outcomeCountsInWords } from "../../model/outcome-in-words.ts";
import type { JobReply, JobStub } from "../../model/replies/job.ts";
import type { OutcomeCountsReply } from "../../model/replies/outcome.ts";
import { Badge } from "../parts/badge.tsx";
import { Choice, type Option } from "../parts/fields.tsx";

const CHOICES: Option[] = [["", "Any outcome"], ...OUTCOME_KINDS.map((kind): Option => [kind, kind])];

/** How a job ended says more than that it is dead. */
export function JobBadge({ job }: { job: JobReply | JobStub }): VNode {
  return <Badge word={job.Outcome?.Kind ?? (job.Stop ? "stopped" : job.Status)} />;
}

/** Of a parent's children. They stand out if any has failed. */
export function OutcomeCounts({ counts }: { counts: OutcomeCountsReply }): VNode {
  const words = outcomeCountsInWords(counts);
  return counts.Failed + counts.TimedOut > 0 ? <Badge word={words} tone="bad" /> : <span class="muted">{words}</span>;
}

export function OutcomeChoice({ value, onChange }: { value: string; onChange(value: string): void }): VNode {
  return <Choice label="Outcome" value={value} onChange={onChange} options={CHOICES} />;
}
