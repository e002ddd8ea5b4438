import type { ComponentChildren, TargetedEvent, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { asApiError } from "../data/client.ts";
import type { Need } from "../data/rights.tsx";
import { Dialog } from "./dialog.tsx";
import { GuardedButton } from "./guarded-button.tsx";
import { inPageWords } from "./refusal.ts";
import { announce } from "./toast.tsx";
import { FormMemory, useOpenForm } from "./unsaved.ts";

interface QuestionProps {
  title: string;
  /** The label of the button that goes ahead. */
  verb: string;
  tone?: "primary" | "danger";
  /** Does the deed with the form's fields, and says what was done. */
  run(fields: FormData): Promise<string>;
  children: ComponentChildren;
}

/** By the field's name. */
type Answers = ReadonlyMap<string, string>;

/** Those for free text. A password or a count is given for one occasion. */
function textFields(form: HTMLFormElement | null): HTMLInputElement[] {
  return [...(form?.querySelectorAll<HTMLInputElement>("input:not([type]), textarea") ?? [])];
}

/** A dialog that asks before it acts, and stays open with the cause if the server refuses. */
export function Question({ onClose, ...question }: QuestionProps & { onClose(): void }): VNode {
  const [busy, setBusy] = useState(false);
  const [refusal, setRefusal] = useState("");
  const [memory] = useState(() => new FormMemory<Answers>(question.title));
  const element = useRef<HTMLFormElement>(null);
  useOpenForm(memory);
  useLayoutEffect(() => {
    for (const field of textFields(element.current)) field.value = memory.typed?.get(field.name) ?? field.value;
  }, []);

  const remember = (): void => {
    const filled = textFields(element.current).filter(({ value }) => value !== "");
    if (filled.length > 0) memory.keep(new Map(filled.map(({ name, value }) => [name, value])));
    else memory.forget();
  };
  const close = (): void => {
    memory.forget();
    onClose();
  };
  const submit = async (event: TargetedEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    // Its button may be in a form of the page's.
    event.stopPropagation();
    const form = event.currentTarget;
    setBusy(true);
    try {
      announce(await question.run(new FormData(form)));
      close();
    } catch (error) {
      const words = inPageWords(asApiError(error), form);
      if (!form.isConnected) announce(`${question.verb} failed. ${words}`);
      setRefusal(words);
      setBusy(false);
    }
  };
  return (
    <Dialog title={question.title} onClose={close}>
      <form ref={element} class="stack" onSubmit={submit} onInput={remember}>
        {question.children}
        {refusal && (
          <p class="notice bad" role="alert">
            {refusal}
          </p>
        )}
        <div class="actions end">
          <button type="button" onClick={close}>
            {busy ? "Close" : "Cancel"}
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
  needs: readonly Need[];
  label?: string;
  prominent?: boolean;
  disabled?: boolean;
}

/** A button that opens a question. One that was taken away half answered opens again by itself. */
export function Action({ needs, label, prominent, disabled, ...question }: ActionProps): VNode {
  const [asking, setAsking] = useState(() => new FormMemory(question.title).typed !== undefined);
  return (
    <>
      <GuardedButton
        needs={needs}
        class={prominent ? "primary" : ""}
        disabled={disabled}
        onClick={() => setAsking(true)}
      >
        {label ?? question.verb}
      </GuardedButton>
      {asking && <Question {...question} onClose={() => setAsking(false)} />}
    </>
  );
}
