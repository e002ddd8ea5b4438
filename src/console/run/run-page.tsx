import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { jobRoute } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { parameter, useParameter } from "../navigation/location.ts";
import { type JobName, pages, parseJobLabel } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { PageHeading } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { ChangedMeanwhile } from "./changed-meanwhile.tsx";
import type { Candidate } from "./draft.ts";
import { focusEditor } from "./editor.tsx";
import { type Edit, forgetEdit, type KeptEdit, keepEdit, keptEdits, openEdit } from "./edits.ts";
import { isEditOf, isOutdated } from "./origin.ts";
import { PlanStep } from "./plan-step.tsx";
import { Workbench } from "./workbench.tsx";

interface EditingProps {
  name: JobName | null;
  opened: Edit;
  /** Opens the kept edit with this id or, given none, the job as it is now. */
  reopen(id: string): void;
}

function EarlierEdit({ edit, onOpen }: { edit: KeptEdit; onOpen(): void }): VNode {
  return (
    <p class="notice">
      You have other text that was never submitted{edit.origin && `, begun from version ${edit.origin.job.Version}`}.
      You last changed it <When time={new Date(edit.keptAtMs).toISOString()} />.{" "}
      <button type="button" class="plain" onClick={onOpen}>
        Open that text
      </button>
    </p>
  );
}

function Editing({ name, opened, reopen }: EditingProps): VNode {
  const [edit, setEdit] = useState(opened);
  const [isSafe, setSafe] = useState(true);
  const [, nameInAddress] = useParameter("draft");
  const kept = keptEdits();
  const { origin } = edit;
  const live = useLive(name && jobRoute("/v1/job/:id", name), "blocking");
  const now = live.error?.status === 404 ? null : (live.data ?? origin?.job ?? null);
  const outdated = origin !== null && isOutdated(origin, now);
  const originNow = origin && now && { ...origin, job: now };

  const change = (changed: Edit): void => {
    setEdit(changed);
    setSafe(keepEdit(changed));
    if (parameter("draft") !== changed.id) nameInAddress(changed.id);
  };
  const goOn = (): void => {
    change({ ...edit, origin: originNow });
    focusEditor("source");
  };
  const discard = (): void => {
    forgetEdit(edit);
    reopen("");
  };
  const discardAndSay = async (): Promise<string> => {
    discard();
    return "Discarded";
  };
  const actions = kept.some(({ id }) => id === edit.id) && (
    <Action
      label="Discard changes"
      title="Discard what you have typed?"
      verb="Discard"
      needs={[]}
      tone="danger"
      run={discardAndSay}
    >
      <p>It has not been submitted, and cannot be brought back.</p>
    </Action>
  );
  const planStep = (candidate: Candidate): VNode => {
    const isEdit = origin !== null && isEditOf(origin, candidate);
    if (isEdit && outdated)
      return <p class="notice warn">The job has changed meanwhile. First choose above how to go on.</p>;
    return <PlanStep written={candidate} origin={isEdit ? originNow : null} onSubmitted={() => forgetEdit(edit)} />;
  };
  return (
    <>
      {kept.map(
        (other) => other.id !== edit.id && <EarlierEdit key={other.id} edit={other} onOpen={() => reopen(other.id)} />,
      )}
      {!isSafe && <p class="notice warn">The browser has no room to keep this text, so a reload may lose it.</p>}
      {outdated && <ChangedMeanwhile opened={origin.job} now={now} onKeep={goOn} onDiscard={discard} />}
      <Workbench
        draft={edit.draft}
        namespace={name?.Namespace ?? (parameter("namespace") || "default")}
        actions={actions}
        onChange={(draft) => change({ ...edit, draft })}
      >
        {planStep}
      </Workbench>
    </>
  );
}

/** `editing` is the label of the job to start from, or empty. */
export function RunPage({ editing }: { editing: string }): VNode {
  const name = editing === "" ? null : parseJobLabel(editing);
  const [round, setRound] = useState(0);
  const [, nameInAddress] = useParameter("draft");
  const edit = useAnswer(`${round}`, (signal) => openEdit(name, signal));
  const reopen = (id: string): void => {
    nameInAddress(id);
    setRound(round + 1);
  };
  const above = name && <Link href={pages.job(name)}>{name.JobID}</Link>;
  return (
    <>
      <PageHeading title={name ? `Edit ${name.JobID}` : "Run a job"} above={above} />
      <Await value={edit} what="job file">
        {(opened) => <Editing name={name} opened={opened} reopen={reopen} />}
      </Await>
    </>
  );
}
