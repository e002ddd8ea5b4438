import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { VariableReply, VariableStub } from "../../model/replies/variable.ts";
import { ApiError, asApiError, read, request, token, withQuery } from "../data/client.ts";
import { need, useLack, useRights, WithRights } from "../data/rights.tsx";
import { useAnswer } from "../data/use-answer.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { navigate, parameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { GuardedButton } from "../parts/guarded-button.tsx";
import { Facts, PageHeading, Panel } from "../parts/layout.tsx";
import { Pinned } from "../parts/pinned.tsx";
import { Await, Empty, Failure } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { FormMemory } from "../parts/unsaved.ts";
import { When } from "../parts/when.tsx";
import { conflictIn, type Draft, draftOf, emptyDraft, type VariableName, variableRoute } from "./draft.ts";
import { VariableEditor } from "./editor.tsx";

function itemTable({ Items }: VariableReply): VNode {
  return (
    <Table
      rows={Object.entries(Items)}
      keyOf={([name]) => name}
      columns={{ Name: ([name]) => <code>{name}</code>, Value: ([, value]) => <pre class="secret">{value}</pre> }}
    />
  );
}

/** The items are not fetched until the operator asks for them. */
function Values({ variable }: { variable: VariableStub }): VNode {
  const [shown, setShown] = useState(false);
  const whole = useAnswer(shown ? `${variable.ModifyIndex}` : null, (signal) => read(variableRoute(variable), signal));
  const toggle = (
    <GuardedButton needs={shown ? [] : [need.variable("read")]} onClick={() => setShown(!shown)}>
      {shown ? "Hide values" : "Show values"}
    </GuardedButton>
  );
  return (
    <Panel title="Items" actions={toggle}>
      {shown ? (
        <Await value={whole} what="values">
          {itemTable}
        </Await>
      ) : (
        <p class="muted">Its items are hidden until you ask for them.</p>
      )}
    </Panel>
  );
}

/** One that has been deleted is opened too, or a draft of it could not be reached. */
async function openDraft(name: VariableName, signal: AbortSignal): Promise<Draft> {
  try {
    return draftOf(await read(variableRoute(name), signal));
  } catch (error) {
    if (asApiError(error).status === 404) return emptyDraft(name);
    throw error;
  }
}

function Editing({ name, memory, onClose }: { name: VariableName; memory: FormMemory<Draft>; onClose(): void }): VNode {
  return (
    <Await value={useAnswer(memory.key, (signal) => openDraft(name, signal))} what="values">
      {(opened) => <VariableEditor memory={memory} opened={opened} onClose={onClose} />}
    </Await>
  );
}

function Delete({ variable }: { variable: VariableStub }): VNode {
  const run = async (fields: FormData): Promise<string> => {
    await request(variableRoute(variable, { cas: Number(fields.get("index")) }), { method: "DELETE" }).catch(
      (error) => {
        if (!conflictIn(asApiError(error))) throw error;
        throw new ApiError(409, "Not deleted: someone has just changed it. Cancel, and look at it again.");
      },
    );
    navigate(pages.variables());
    return `Deleted ${variable.Path}`;
  };
  return (
    <Action
      title={`Delete ${variable.Path}?`}
      verb="Delete"
      needs={[need.variable("destroy")]}
      tone="danger"
      disabled={Boolean(variable.Lock)}
      run={run}
    >
      <Pinned name="index" value={variable.ModifyIndex} />
      <p>All its items are deleted, and tasks that read them are affected. This cannot be undone.</p>
    </Action>
  );
}

function VariableView({ name }: { name: VariableName }): VNode {
  const { Namespace, Path } = name;
  // Only the list gives a variable without its items. Of those with this prefix, it comes first.
  const listed = useLive(withQuery("/v1/vars", { namespace: Namespace, prefix: Path, per_page: 1 }), "blocking");
  const variable = listed.data?.find((each) => each.Path === Path && each.Namespace === Namespace);
  const [memory] = useState(() => new FormMemory<Draft>(`Edit ${Path}`));
  const [editing, setEditing] = useState(memory.typed !== undefined);
  const absent = (
    <Empty title="Not found">
      There is no variable at this path{token.value === "" ? "" : ", or your token may not list it"}.
    </Empty>
  );
  const lock = variable?.Lock && <Badge word="locked" tone="warn" />;
  return (
    <>
      <PageHeading title={Path} above={<Link href={pages.variables()}>Variables</Link>} beside={lock}>
        {!editing && variable && (
          <GuardedButton
            needs={[need.variable("read"), need.variable("write")]}
            disabled={Boolean(lock)}
            onClick={() => setEditing(true)}
          >
            Edit
          </GuardedButton>
        )}
        {!editing && variable && <Delete variable={variable} />}
      </PageHeading>
      <Facts
        facts={{
          Namespace,
          Created: variable && <When time={variable.CreateTime} />,
          Changed: variable && <When time={variable.ModifyTime} />,
        }}
      />
      {lock && <p class="notice">Only the holder of its lock can change it.</p>}
      {editing ? (
        <Editing name={name} memory={memory} onClose={() => setEditing(false)} />
      ) : (
        <Await value={listed} what="variable">
          {() => (variable ? <Values variable={variable} /> : absent)}
        </Await>
      )}
    </>
  );
}

export function VariablePage({ name }: { name: VariableName }): VNode {
  return (
    <WithRights variable={name}>
      <VariableView name={name} />
    </WithRights>
  );
}

export function NewVariablePage(): VNode {
  const [memory] = useState(() => new FormMemory<Draft>("New variable"));
  const lack = useLack([need.variable("write")]);
  const Namespace = parameter("namespace").replace("*", "") || "default";
  const editor = (
    <VariableEditor
      memory={memory}
      opened={emptyDraft({ Namespace, Path: "" })}
      onClose={(saved) => navigate(saved ? pages.variable(saved) : pages.variables())}
    />
  );
  return (
    <>
      <PageHeading title="New variable" above={<Link href={pages.variables()}>Variables</Link>} />
      <Await value={useRights()} what="editor">
        {() => (lack ? <Failure error={new ApiError(403, `This needs ${lack}.`)} /> : editor)}
      </Await>
    </>
  );
}
