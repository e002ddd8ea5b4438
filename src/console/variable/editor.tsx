import type { TargetedEvent, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { asApiError, post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { GuardedButton } from "../parts/guarded-button.tsx";
import { Panel } from "../parts/layout.tsx";
import { inPageWords } from "../parts/refusal.ts";
import { Table } from "../parts/table.tsx";
import { announce } from "../parts/toast.tsx";
import { type FormMemory, useOpenForm } from "../parts/unsaved.ts";
import {
  changedNames,
  conflictIn,
  type Draft,
  draftOf,
  faultOf,
  filledItems,
  type Item,
  isChanged,
  rebased,
  variableRoute,
} from "./draft.ts";

/** Keeps a secret from the browser's spelling service and its memory of forms. */
const PRIVATE = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

interface ItemsProps {
  items: readonly Item[];
  /** While they are being saved, as what was typed then would be in neither the save nor the draft. */
  readOnly: boolean;
  onChange(items: readonly Item[]): void;
}

function Items({ items, readOnly, onChange }: ItemsProps): VNode {
  return (
    <>
      {items.map(([name, value], position) => (
        <div key={position} class="variable-item">
          <input
            {...PRIVATE}
            aria-label={`Name of item ${position + 1}`}
            placeholder="Name"
            readOnly={readOnly}
            value={name}
            onInput={(event) => onChange(items.with(position, [event.currentTarget.value, value]))}
          />
          <textarea
            {...PRIVATE}
            aria-label={`Value of item ${position + 1}`}
            placeholder="Value"
            readOnly={readOnly}
            rows={Math.min(value.split("\n").length, 12)}
            value={value}
            onInput={(event) => onChange(items.with(position, [name, event.currentTarget.value]))}
          />
          <button
            type="button"
            aria-label={`Remove item ${position + 1}`}
            onClick={() => onChange(items.toSpliced(position, 1))}
          >
            Remove
          </button>
        </div>
      ))}
    </>
  );
}

function Conflict({ draft, theirs, onMerge }: { draft: Draft; theirs: Draft; onMerge(): void }): VNode {
  const values = new Map(theirs.opened);
  const own = changedNames(draft.opened, filledItems(draft));
  const isDeleted = theirs.index === 0;
  const changes = (
    <Table
      rows={changedNames(draft.opened, theirs.opened)}
      keyOf={(name) => name}
      columns={{
        "They changed": (name) => <code>{name}</code>,
        Value: (name) => (values.has(name) ? <pre class="secret">{values.get(name)}</pre> : <Badge word="removed" />),
        "": (name) => own.includes(name) && <Badge word="yours would replace it" tone="warn" />,
      }}
    />
  );
  return (
    <>
      <p class="notice warn" role="alert">
        Not saved: someone {isDeleted ? "deleted" : "changed"} this variable since you opened it.
      </p>
      {!isDeleted && changes}
      <div class="actions">
        <button type="button" onClick={onMerge}>
          {isDeleted ? "Keep mine as a new variable" : "Make my changes on top of theirs"}
        </button>
      </div>
    </>
  );
}

function Address({ draft, onChange }: { draft: Draft; onChange(draft: Draft): void }): VNode {
  const field = (name: "Path" | "Namespace"): VNode => (
    <label class="field">
      {name}
      <input
        {...PRIVATE}
        required
        value={draft[name]}
        onInput={(event) => onChange({ ...draft, [name]: event.currentTarget.value.trim() })}
      />
    </label>
  );
  return (
    <div class="columns">
      {field("Path")}
      {field("Namespace")}
    </div>
  );
}

function Discard({ asks, onDiscard }: { asks: boolean; onDiscard(): void }): VNode {
  const run = async (): Promise<string> => {
    onDiscard();
    return "Discarded";
  };
  return asks ? (
    <Action title="Discard your changes?" verb="Discard" tone="danger" needs={[]} run={run}>
      <p>They have not been saved, and cannot be brought back.</p>
    </Action>
  ) : (
    <button type="button" onClick={onDiscard}>
      Cancel
    </button>
  );
}

interface EditorProps {
  memory: FormMemory<Draft>;
  opened: Draft;
  /** With what was saved, if anything. */
  onClose(saved?: Draft): void;
}

export function VariableEditor({ memory, opened, onClose }: EditorProps): VNode {
  const [draft, setDraft] = useState(memory.typed ?? opened);
  const [refusal, setRefusal] = useState<{ words?: string; theirs?: Draft }>({});
  const [busy, setBusy] = useState(false);
  const isNew = opened.Path === "";
  const form = useRef<HTMLFormElement>(null);
  useOpenForm(memory);
  // The button that opened it has gone.
  useLayoutEffect(() => form.current?.querySelector("input")?.focus({ preventScroll: true }), []);
  const change = (changed: Draft): void => {
    if (isChanged(changed) || changed.Path !== opened.Path) memory.keep(changed);
    else memory.forget();
    setDraft(changed);
  };
  const close = (saved?: Draft): void => {
    memory.forget();
    onClose(saved);
  };
  const save = async (event: TargetedEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const fault = faultOf(draft);
    if (fault) return setRefusal({ words: fault });
    if (!isChanged(draft)) {
      announce("You changed nothing, so nothing was saved");
      return close();
    }
    setBusy(true);
    try {
      await post(variableRoute(draft, { cas: draft.index }), { Items: Object.fromEntries(filledItems(draft)) });
      announce(`Saved ${draft.Path}`);
      close(draft);
    } catch (cause) {
      const error = asApiError(cause);
      const current = conflictIn(error);
      if (!current) setRefusal({ words: inPageWords(error) });
      else if (isNew) setRefusal({ words: "Not saved: there is a variable at this path already." });
      else if (current.Items === null) setRefusal({ words: "Not saved: it has changed, and you may not read it." });
      else setRefusal({ theirs: draftOf(current) });
      setBusy(false);
    }
  };
  const { words, theirs } = refusal;
  const merge = (onto: Draft): void => {
    change(rebased(draft, onto));
    setRefusal({});
  };
  return (
    <Panel title="Items">
      <form ref={form} class="stack" onSubmit={save}>
        {isNew && <Address draft={draft} onChange={change} />}
        <Items items={draft.items} readOnly={busy} onChange={(items) => change({ ...draft, items })} />
        {words && (
          <p class="notice bad" role="alert">
            {words}
          </p>
        )}
        {theirs && <Conflict draft={draft} theirs={theirs} onMerge={() => merge(theirs)} />}
        <div class="actions">
          <button type="button" onClick={() => change({ ...draft, items: [...draft.items, ["", ""]] })}>
            Add an item
          </button>
          <div class="actions end">
            <Discard asks={isChanged(draft)} onDiscard={() => close()} />
            <GuardedButton needs={[need.variable("write")]} type="submit" class="primary" disabled={busy}>
              Save
            </GuardedButton>
          </div>
        </div>
      </form>
    </Panel>
  );
}
