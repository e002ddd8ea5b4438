import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Job } from "../../model/job/job.ts";
import { own } from "../../model/own.ts";
import type { PlanReply } from "../../model/replies/plan.ts";
import type { PlannedVerdict } from "../../model/replies/previews.ts";
import { asApiError } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { Diff } from "../job/diff.tsx";
import { LaunchTime } from "../job/schedule.tsx";
import { Badge } from "../parts/badge.tsx";
import { counted, dateOf, figure } from "../parts/format.ts";
import { GuardedButton } from "../parts/guarded-button.tsx";
import { useFirst } from "../parts/table.tsx";
import type { Candidate } from "./draft.ts";
import { inFileWords } from "./file-words.ts";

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

/** The allocations below it are listed as they will be once the whole update is through. */
function Canaries({ plan, job }: { plan: PlanReply; job: Job }): VNode | null {
  const groups = job.TaskGroups.flatMap(({ Name, Update }) => {
    const count = own(plan.Annotations.DesiredTGUpdates, Name)?.Canary ?? 0;
    const words = `${figure(count)} ${count === 1 ? "canary" : "canaries"} of ${Name}`;
    return count > 0 ? [{ words, isAutomatic: Update?.AutoPromote }] : [];
  });
  if (groups.length === 0) return null;
  return (
    <p class="notice">
      The update begins with {groups.map(({ words }) => words).join(" and ")}.{" "}
      {groups.every(({ isAutomatic }) => isAutomatic)
        ? "Promotion is automatic: the rest follows once every canary is healthy."
        : "It then waits for promotion: the rest follows only when you press Promote on the job's page."}
    </p>
  );
}

function Submit({ plan, candidate, onSubmit }: PlanProps): VNode {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState("");
  const go = (): void => {
    setBusy(true);
    setRefusal("");
    onSubmit()
      .catch((error: unknown) =>
        setRefusal(inFileWords(asApiError(error).message, candidate.draft.source, candidate.job)),
      )
      .finally(() => setBusy(false));
  };
  return (
    <>
      {refusal && (
        <p class="notice bad" role="alert">
          {refusal.replace(/\.?$/, ".")} Plan again to see what it would do now.
        </p>
      )}
      <div class="actions">
        <GuardedButton
          needs={[need.inNamespace(candidate.name.Namespace, "register-job")]}
          class="primary"
          disabled={busy}
          onClick={go}
        >
          Submit
        </GuardedButton>
        <span class="muted">
          {plan.JobModifyIndex === 0
            ? "Only if there is still no job of this name."
            : "Only if the job has not changed since this plan."}
        </span>
      </div>
    </>
  );
}

interface PlanProps {
  plan: PlanReply;
  candidate: Candidate;
  onSubmit(): Promise<void>;
}

export function PlanView({ plan, candidate, onSubmit }: PlanProps): VNode {
  const { draft, job, canonical } = candidate;
  const preempted = plan.Annotations.PreemptedAllocs ?? [];
  return (
    <>
      {plan.Diff?.Type === "None" && (
        <p class="notice">
          The job is like this already. Submitting makes no new version, so it keeps no change to comments or layout.
        </p>
      )}
      {Object.entries(plan.FailedTGAllocs ?? {}).map(([group, { Summary, CoalescedFailures }]) => (
        <p key={group} class="notice bad">
          No place for {counted(CoalescedFailures + 1, "allocation")} of {group}: {Summary}
        </p>
      ))}
      {preempted.length > 0 && (
        <p class="notice warn">It preempts {preempted.map((each) => `${each.Name} on ${each.NodeName}`).join(", ")}.</p>
      )}
      {plan.Warnings && <p class="notice warn">{inFileWords(plan.Warnings.trim(), draft.source, job)}</p>}
      {canonical.Periodic && plan.NextPeriodicLaunch && dateOf(plan.NextPeriodicLaunch).getTime() > 0 && (
        <p class="notice">
          Its next launch is on{" "}
          <LaunchTime date={dateOf(plan.NextPeriodicLaunch)} timeZone={canonical.Periodic.TimeZone} />.
        </p>
      )}
      <Canaries plan={plan} job={canonical} />
      <Verdicts verdicts={plan.Verdicts} />
      {plan.Diff && plan.Diff.Type === "Edited" && (
        <>
          <h3>Changes</h3>
          <Diff diff={plan.Diff} />
        </>
      )}
      <Submit plan={plan} candidate={candidate} onSubmit={onSubmit} />
    </>
  );
}
