import type { TargetedEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { asApiError, post } from "../data/client.ts";
import { Badge } from "../parts/badge.tsx";
import { Panel } from "../parts/layout.tsx";
import { inPageWords } from "../parts/refusal.ts";
import { Table } from "../parts/table.tsx";
import { announce } from "../parts/toast.tsx";
import {
  changedNames,
  conflictIn,
  type Draft,
  draftOf,
  drafts,
  faultOf,
  filledItems,
  type Item,
  NEW_VARIABLE,
  rebased,
  variableRoute,
} from "./draft.ts";

/** Keeps a secret from the browser's spelling service and its memory of forms. */
const PRIVATE = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

function Items({ items, onChange }: { items: readonly Item[]; onChange(items: readonly Item[]): void }): VNode {
  return (
    <>
      {items.map(([name, value], position) => (
        <div key={position} class="variable-item">
          <input
            {...PRIVATE}
            aria-label={`Name of item ${position + 1}`}
            placeholder="Name"
            value={name}
            onInput={(event) => onChange(items.with(position, [event.currentTarget.value, value]))}
          />
          <textarea
            {...PRIVATE}
            aria-label={`Value of item ${position + 1}`}
            placeholder="Value"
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

interface EditorProps {
  /** Under which its changes are among the drafts. */
  keptAs: string;
  opened: Draft;
  /** With what was saved, if anything. */
  onClose(saved?: Draft): void;
}

export function VariableEditor({ keptAs, opened, onClose }: EditorProps): VNode {
  const [draft, setDraft] = useState(drafts.get(keptAs) ?? opened);
  const [refusal, setRefusal] = useState<{ words?: string; theirs?: Draft }>({});
  const [busy, setBusy] = useState(false);
  const isNew = keptAs === NEW_VARIABLE;
  const change = (changed: Draft): void => {
    drafts.set(keptAs, changed);
    setDraft(changed);
  };
  const close = (saved?: Draft): void => {
    drafts.delete(keptAs);
    onClose(saved);
  };
  const save = async (event: TargetedEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const fault = faultOf(draft);
    if (fault) return setRefusal({ words: fault });
    if (changedNames(draft.opened, filledItems(draft)).length === 0) {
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
      <form class="stack" onSubmit={save}>
        {isNew && <Address draft={draft} onChange={change} />}
        <Items items={draft.items} onChange={(items) => change({ ...draft, items })} />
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
            <button type="button" onClick={() => close()}>
              Discard
            </button>
            <button type="submit" class="primary" disabled={busy}>
              Save
            </button>
          </div>
        </div>
      </form>
    </Panel>
  );
}
