import type { ComponentChildren, TargetedEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { asApiError } from "../data/client.ts";
import { Dialog } from "./dialog.tsx";
import { inPageWords } from "./refusal.ts";
import { announce } from "./toast.tsx";

interface QuestionProps {
  title: string;
  /** The label of the button that goes ahead. */
  verb: string;
  tone?: "primary" | "danger";
  /** Does the deed with the form's fields, and says what was done. */
  run(fields: FormData): Promise<string>;
  children: ComponentChildren;
}

/** A dialog that asks before it acts, and stays open with the cause if the server refuses. */
export function Question({ onClose, ...question }: QuestionProps & { onClose(): void }): VNode {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState("");
  const submit = async (event: TargetedEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const form = event.currentTarget;
    setBusy(true);
    try {
      announce(await question.run(new FormData(form)));
      onClose();
    } catch (error) {
      setRefusal(inPageWords(asApiError(error), form));
      setBusy(false);
    }
  };
  return (
    <Dialog title={question.title} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        {question.children}
        {refusal && (
          <p class="notice bad" role="alert">
            {refusal}
          </p>
        )}
        <div class="actions end">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" class={question.tone ?? "primary"} disabled={busy}>
            {question.verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface ActionProps extends QuestionProps {
  label?: string;
  prominent?: boolean;
  disabled?: boolean;
}

/** A button that opens a question. */
export function Action({ label, prominent, disabled, ...question }: ActionProps): VNode {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button type="button" class={prominent ? "primary" : ""} disabled={disabled} onClick={() => setAsking(true)}>
        {label ?? question.verb}
      </button>
      {asking && <Question {...question} onClose={() => setAsking(false)} />}
    </>
  );
}
