import { type ComponentChildren, Fragment, type TargetedEvent, type TargetedKeyboardEvent, type VNode } from "preact";
import { useState } from "preact/hooks";
import { need } from "../data/rights.tsx";
import { useAnswer } from "../data/use-answer.ts";
import type { Loaded } from "../data/use-live.ts";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { GuardedButton } from "../parts/guarded-button.tsx";
import { Panel } from "../parts/layout.tsx";
import { Empty, Failure } from "../parts/states.tsx";
import { type Candidate, type Draft, judge, type Verdict } from "./draft.ts";
import { Editor, goToLine } from "./editor.tsx";
import type { Pane } from "./faults.ts";

const PLACEHOLDER = `job "web" {
  group "web" {
    task "server" {
      driver = "docker"
      ...`;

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

interface WorkbenchProps {
  draft: Draft;
  /** For a job whose file names none. */
  namespace: string;
  /** Those of the file. */
  actions: ComponentChildren;
  onChange(draft: Draft): void;
  /** Shows the plan of a valid draft, once that is asked for. */
  children(candidate: Candidate): VNode;
}

export function Workbench({ draft, namespace, actions, onChange: setDraft, children }: WorkbenchProps): VNode {
  const [planning, setPlanning] = useState({ question: "", round: 0 });
  const question = JSON.stringify([draft, namespace]);
  const blank = draft.source.trim() === "";
  const verdict = useAnswer(blank ? null : question, (signal) => judge(draft, namespace, signal));
  const candidate = planning.question === question ? verdict.data?.candidate : undefined;

  const editor = (pane: Pane, label: string, placeholder: string, leastLines: number): VNode => {
    const faults = verdict.data?.faults.filter((fault) => fault.pane === pane) ?? [];
    const onChange = (text: string): void => setDraft({ ...draft, [pane]: text });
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
    <GuardedButton
      needs={[need.inNamespace(verdict.data?.candidate?.name.Namespace ?? EVERY_NAMESPACE, "plan-job")]}
      type="submit"
      class={candidate ? "" : "primary"}
      disabled={blank}
    >
      {candidate ? "Plan again" : "Plan"}
    </GuardedButton>
  );
  return (
    <form class="columns" onSubmit={askForPlan} onKeyDown={onKey}>
      <Panel title="Job file" beside={<span class="muted">HCL or JSON</span>} actions={actions}>
        {editor("source", "Job file", PLACEHOLDER, 20)}
        <h3>Variables</h3>
        {editor("variables", "Variables", 'name = "value"', 2)}
      </Panel>
      <Panel title="Plan" actions={planButton}>
        {candidate ? (
          <Fragment key={planning.round}>{children(candidate)}</Fragment>
        ) : (
          <Findings verdict={verdict} blank={blank} />
        )}
      </Panel>
    </form>
  );
}
