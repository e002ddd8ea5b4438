import type { TargetedEvent, TargetedKeyboardEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { useAnswer } from "../data/use-answer.ts";
import type { Loaded } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { navigate, parameter } from "../navigation/location.ts";
import { type JobName, pages, parseJobLabel } from "../navigation/pages.ts";
import { PageHeading, Panel } from "../parts/layout.tsx";
import { Await, Empty, Failure } from "../parts/states.tsx";
import { announce } from "../parts/toast.tsx";
import { type Candidate, type Draft, draftOf, judge, plan, submit, type Verdict } from "./draft.ts";
import { Editor, goToLine } from "./editor.tsx";
import type { Pane } from "./faults.ts";
import { PlanView } from "./plan.tsx";

const PLACEHOLDER = `job "web" {
  group "web" {
    task "server" {
      driver = "docker"
      ...`;

/** By address. Following a link and coming back loses no typing. */
const unsubmitted = new Map<string, Draft>();

function Plan({ candidate, onSubmitted }: { candidate: Candidate; onSubmitted(): void }): VNode {
  const planned = useAnswer("plan", (signal) => plan(candidate, signal));
  return (
    <Await value={planned} what="plan">
      {(data) => (
        <PlanView
          plan={data}
          onSubmit={async () => {
            const region = await submit(candidate, data);
            onSubmitted();
            announce(`Submitted ${candidate.name.JobID}`);
            navigate(pages.job(candidate.name, { region }));
          }}
        />
      )}
    </Await>
  );
}

function Findings({ verdict: { data, error }, blank }: { verdict: Loaded<Verdict>; blank: boolean }): VNode {
  if (blank) return <Empty title="Paste a job file">It is checked as you type. Nothing runs until you submit.</Empty>;
  if (error) return <Failure error={error} />;
  if (!data) return <p class="loading">Checking…</p>;
  if (data.candidate) {
    const { JobID, Namespace } = data.candidate.name;
    return (
      <p class="notice good">
        This is a valid job: {JobID}, in the namespace {Namespace}. Plan it to see what it would do.
      </p>
    );
  }
  return (
    <div class="stack" role="alert">
      {data.faults.map(({ message, pane, line }) => (
        <p key={message} class="notice bad">
          {line !== null && (
            <button type="button" class="plain" onClick={() => goToLine(pane, line)}>
              {pane === "variables" ? "Variables, line" : "Line"} {line}
            </button>
          )}{" "}
          {message}
        </p>
      ))}
    </div>
  );
}

function Workbench({ initial, job }: { initial: Draft; job: JobName | null }): VNode {
  const home = `${parameter("region")} ${parameter("job")}`;
  const [draft, setDraft] = useState(unsubmitted.get(home) ?? initial);
  const [planning, setPlanning] = useState({ question: "", round: 0 });
  const namespace = job?.Namespace ?? (parameter("namespace") || "default");
  const question = JSON.stringify([draft, namespace]);
  const blank = draft.source.trim() === "";
  const verdict = useAnswer(blank ? null : question, (signal) => judge(draft, namespace, signal));
  const candidate = planning.question === question ? verdict.data?.candidate : undefined;

  const editor = (pane: Pane, label: string, placeholder: string, leastLines: number): VNode => {
    const faults = verdict.data?.faults.filter((fault) => fault.pane === pane) ?? [];
    const onChange = (text: string): void => {
      unsubmitted.set(home, { ...draft, [pane]: text });
      setDraft({ ...draft, [pane]: text });
    };
    return <Editor id={pane} value={draft[pane]} {...{ label, placeholder, leastLines, faults, onChange }} />;
  };
  const askForPlan = (event: TargetedEvent<HTMLFormElement>): void => {
    event.preventDefault();
    setPlanning({ question, round: planning.round + 1 });
  };
  const onKey = (event: TargetedKeyboardEvent<HTMLFormElement>): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) askForPlan(event);
  };
  const planButton = (
    <button type="submit" class={candidate ? "" : "primary"} disabled={blank}>
      {candidate ? "Plan again" : "Plan"}
    </button>
  );
  return (
    <form class="columns" onSubmit={askForPlan} onKeyDown={onKey}>
      <Panel title="Job file" beside={<span class="muted">HCL or JSON</span>}>
        {editor("source", "Job file", PLACEHOLDER, 20)}
        <h3>Variables</h3>
        {editor("variables", "Variables", 'name = "value"', 2)}
      </Panel>
      <Panel title="Plan" actions={planButton}>
        {candidate ? (
          <Plan key={planning.round} candidate={candidate} onSubmitted={() => unsubmitted.delete(home)} />
        ) : (
          <Findings verdict={verdict} blank={blank} />
        )}
      </Panel>
    </form>
  );
}

/** `editing` is the label of the job to start from, or empty. */
export function RunPage({ editing }: { editing: string }): VNode {
  const job = editing === "" ? null : parseJobLabel(editing);
  const stored = useAnswer(job && editing, (signal) => draftOf(parseJobLabel(editing), signal));
  const above = job && <Link href={pages.job(job)}>{job.JobID}</Link>;
  return (
    <>
      <PageHeading title={job ? `Edit ${job.JobID}` : "Run a job"} above={above} />
      <Await value={job ? stored : { data: { source: "", variables: "" } }} what="job file">
        {(initial) => <Workbench initial={initial} job={job} />}
      </Await>
    </>
  );
}
