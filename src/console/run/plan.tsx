import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { PlanReply } from "../../model/replies/plan.ts";
import type { PlannedVerdict } from "../../model/replies/previews.ts";
import { asApiError } from "../data/client.ts";
import { Diff } from "../job/diff.tsx";
import { Badge } from "../parts/badge.tsx";
import { counted, dateOf, figure } from "../parts/format.ts";
import { useFirst } from "../parts/table.tsx";

function route({ From, To }: PlannedVerdict): string {
  return From && To && From !== To ? `${From} → ${To}` : From || To;
}

function Verdicts({ verdicts }: { verdicts: readonly PlannedVerdict[] }): VNode {
  const [shown, more] = useFirst(
    verdicts.toSorted((a, b) => Number(a.Verdict === "keep") - Number(b.Verdict === "keep")),
    20,
  );
  const tally = [...Map.groupBy(verdicts, (each) => each.Verdict)].map(
    ([word, all]) => `${figure(all.length)} ${word}`,
  );
  return (
    <>
      <h3>Allocations: {tally.join(", ") || "none are affected"}</h3>
      <ul class="entries">
        {shown.map((verdict, position) => (
          <li key={position}>
            <div>
              <Badge word={verdict.Verdict} /> <strong>{verdict.Name}</strong> <span>{route(verdict)}</span>
              {verdict.DiskLeftBehind && <Badge word="its disk is left behind" tone="warn" />}
            </div>
            <span class="muted">{verdict.Reason}</span>
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

function Submit({ plan, onSubmit }: PlanProps): VNode {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState("");
  const go = (): void => {
    setBusy(true);
    onSubmit().catch((error: unknown) => {
      setRefusal(asApiError(error).message);
      setBusy(false);
    });
  };
  return (
    <>
      {refusal && (
        <p class="notice bad" role="alert">
          {refusal}. Plan again to see what it would do now.
        </p>
      )}
      <div class="actions">
        <button type="button" class="primary" disabled={busy} onClick={go}>
          Submit
        </button>
        <span class="muted">
          {plan.JobModifyIndex === 0
            ? "Only if there is still no job of this name."
            : `Only if the job is still at index ${plan.JobModifyIndex}.`}
        </span>
      </div>
    </>
  );
}

interface PlanProps {
  plan: PlanReply;
  onSubmit(): Promise<void>;
}

export function PlanView({ plan, onSubmit }: PlanProps): VNode {
  const preempted = plan.Annotations.PreemptedAllocs ?? [];
  return (
    <>
      {Object.entries(plan.FailedTGAllocs ?? {}).map(([group, { Summary, CoalescedFailures }]) => (
        <p key={group} class="notice bad">
          No place for {counted(CoalescedFailures + 1, "allocation")} of {group}: {Summary}
        </p>
      ))}
      {preempted.length > 0 && (
        <p class="notice warn">It preempts {preempted.map((each) => `${each.Name} on ${each.NodeName}`).join(", ")}.</p>
      )}
      {plan.Warnings && <p class="notice warn">{plan.Warnings.trim()}</p>}
      {plan.NextPeriodicLaunch && dateOf(plan.NextPeriodicLaunch).getTime() > 0 && (
        <p class="notice">Its next launch is at {dateOf(plan.NextPeriodicLaunch).toLocaleString()}.</p>
      )}
      <Verdicts verdicts={plan.Verdicts} />
      {plan.Diff && plan.Diff.Type !== "Added" && (
        <>
          <h3>Changes</h3>
          <Diff diff={plan.Diff} />
        </>
      )}
      <Submit plan={plan} onSubmit={onSubmit} />
    </>
  );
}
