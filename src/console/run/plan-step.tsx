import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { PlanReply } from "../../model/replies/plan.ts";
import { useAnswer } from "../data/use-answer.ts";
import { navigate, parameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Check } from "../parts/fields.tsx";
import { Await } from "../parts/states.tsx";
import { announce } from "../parts/toast.tsx";
import { type Candidate, plan, submit } from "./draft.ts";
import { inFileWords } from "./file-words.ts";
import { keptCounts, type Origin, withCounts } from "./origin.ts";
import { PlanView } from "./plan.tsx";

interface PlanStepProps {
  written: Candidate;
  /** For an edit, with the job as it was last seen. */
  origin: Origin | null;
  onSubmitted(): void;
}

export function PlanStep({ written, origin: latest, onSubmitted }: PlanStepProps): VNode {
  // What is submitted is what was planned, however the job moves on.
  const [origin] = useState(latest);
  const [keepsCounts, setKeepsCounts] = useState(true);
  const kept = origin ? keptCounts(origin, written) : [];
  const scaled = kept.filter((count) => count.written !== null);
  const isRecounted = keepsCounts && scaled.length > 0;
  const candidate = isRecounted ? { ...written, job: withCounts(written.canonical, kept) } : written;
  const planned = useAnswer(`${isRecounted}`, (signal) => plan(candidate, signal));

  const submitAfter = async ({ JobModifyIndex: plannedIndex }: PlanReply): Promise<void> => {
    const { name, region } = candidate;
    // The plan may have met a change that this page has not yet shown.
    const index = origin?.job.JobModifyIndex ?? plannedIndex;
    const { JobModifyIndex } = await submit(candidate, index);
    if (JobModifyIndex === index) return announce(`No new version: ${name.JobID} was like this already`);
    onSubmitted();
    announce(`Submitted ${name.JobID}`);
    navigate(pages.job(name, { region: region || parameter("region") }));
  };
  if (planned.error?.status === 400) {
    return (
      <p class="notice bad" role="alert">
        {inFileWords(planned.error.message, written.draft.source, written.job)}
      </p>
    );
  }
  const counts = scaled.map((count) => `${count.group} at ${count.kept}, where the file says ${count.written}`);
  return (
    <>
      {scaled.length > 0 && (
        <Check label={`Keep the scaled count: ${counts.join("; ")}`} on={keepsCounts} onChange={setKeepsCounts} />
      )}
      <Await value={planned} what="plan">
        {(data) => <PlanView plan={data} candidate={candidate} onSubmit={() => submitAfter(data)} />}
      </Await>
    </>
  );
}
