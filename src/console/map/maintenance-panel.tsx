import type { VNode } from "preact";
import type { MapNode } from "../../model/replies/cluster-map.ts";
import { post } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import type { Loaded } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { DrainDeadline } from "../node/drain-deadline.tsx";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { counted } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { useFirst } from "../parts/table.tsx";
import { allocationsOn, conditionOf } from "./atlas.ts";
import {
  DRAIN_ROUTE,
  DrainForm,
  type DrainOptions,
  deadlineInWords,
  drainOrder,
  USUAL_DRAIN,
} from "./drain-options.tsx";
import type { Preview } from "./overlay.ts";
import { HiddenWork, PreviewList, previewSummary } from "./preview-list.tsx";
import type { Selection } from "./selection.ts";

type Nodes = readonly MapNode[];

function nameOf(nodes: Nodes): string {
  return nodes.length > 3 ? counted(nodes.length, "node") : nodes.map((node) => node.Name).join(", ");
}

/** The selected nodes that a drain would change: those that neither drain now nor have been emptied. */
export function drainable(nodes: Nodes): Nodes {
  return nodes.filter((node) => !node.Drain && (node.Eligible || node.Stacks.length > 0));
}

function Eligibility({ nodes, eligible }: { nodes: Nodes; eligible: boolean }): VNode | null {
  if (nodes.length === 0) return null;
  const word = eligible ? "eligible" : "ineligible";
  const run = async (fields: FormData): Promise<string> => {
    const NodeIDs = nodes.map((node) => node.ID);
    await post("/drover/v1/nodes/eligibility", { NodeIDs, Eligible: eligible, Reason: fields.get("reason") ?? "" });
    return `Made ${nameOf(nodes)} ${word}`;
  };
  return (
    <Action title={`Make ${nameOf(nodes)} ${word}?`} verb={`Make ${word}`} needs={[need.nodes]} run={run}>
      <p>{eligible ? "New work may be placed there again." : "No new work is placed there. What runs there stays."}</p>
      {!eligible && (
        <label class="field">
          Reason (optional)
          <input name="reason" maxLength={1024} />
        </label>
      )}
    </Action>
  );
}

function CancelDrain({ nodes }: { nodes: Nodes }): VNode | null {
  if (nodes.length === 0) return null;
  const run = async (): Promise<string> => {
    await post(DRAIN_ROUTE, { NodeIDs: nodes.map((node) => node.ID), DrainSpec: null, RestoreEligibility: true });
    return `Ended the drain of ${nameOf(nodes)}`;
  };
  const closed = nodes.filter((node) => node.Drain?.WasIneligible);
  const reopened = nodes.filter((node) => !node.Drain?.WasIneligible);
  return (
    <Action title={`End the drain of ${nameOf(nodes)}?`} verb="End drain" needs={[need.nodes]} run={run}>
      <p>What has not moved stays. What has moved does not come back.</p>
      {reopened.length > 0 && <p>New work may be placed on {nameOf(reopened)} again.</p>}
      {closed.length > 0 && <p>Ineligible apart from the drain, and left so: {nameOf(closed)}.</p>}
    </Action>
  );
}

interface DrainProps {
  nodes: Nodes;
  options: DrainOptions;
  preview: Preview | undefined;
  onStarted(): void;
}

function Drain({ nodes, options, preview, onStarted }: DrainProps): VNode {
  const run = async (): Promise<string> => {
    const { path, body } = drainOrder(nodes, options);
    await post(path, body);
    onStarted();
    return `Draining ${nameOf(nodes)}`;
  };
  const stranded = preview?.Stranded.length ?? 0;
  return (
    <Action
      title={`Drain ${nameOf(nodes)}?`}
      verb="Drain"
      needs={[need.nodes]}
      tone="danger"
      prominent
      disabled={!preview}
      run={run}
    >
      <p>
        {preview && previewSummary(preview)}. {deadlineInWords(options)}. A drained node stays ineligible.
      </p>
      {preview && <HiddenWork preview={preview} />}
      {stranded > 0 && (
        <p class="notice bad">
          There is no place for {counted(stranded, "allocation")}.{" "}
          {options.deadlineMinutes === 0 ? "The drain waits until there is." : "The deadline stops such work anyway."}
        </p>
      )}
    </Action>
  );
}

function Progress({ nodes }: { nodes: Nodes }): VNode {
  const [shown, more] = useFirst(nodes, 5);
  return (
    <ul class="selected-nodes">
      {shown.map((node) => (
        <li key={node.ID}>
          <div>
            <Link href={pages.node(node.ID)}>{node.Name}</Link>
            <span class="muted">{node.Stacks.length > 0 ? counted(allocationsOn(node), "allocation") : "empty"}</span>
            <Badge word={conditionOf(node)} />
          </div>
          {node.WhyIneligible && <span>Ineligible: {node.WhyIneligible}</span>}
          {node.Drain && (
            <span>
              <DrainDeadline at={node.Drain.Deadline} />
            </span>
          )}
          {node.Drain?.WaitingFor.map((cause) => (
            <span key={cause} class="muted">
              {cause}
            </span>
          ))}
        </li>
      ))}
      {more && <li>{more}</li>}
    </ul>
  );
}

interface MaintenanceProps {
  selection: Selection;
  options: DrainOptions;
  onOptions(options: DrainOptions): void;
  dryRun: Loaded<Preview>;
}

export function MaintenancePanel({ selection, options, onOptions, dryRun }: MaintenanceProps): VNode {
  const { nodes, hidden } = selection;
  const toDrain = drainable(nodes);
  const clear = (
    <button type="button" class="plain" onClick={selection.clear}>
      Clear selection
    </button>
  );
  return (
    <Panel title="Maintenance" actions={clear}>
      <Progress nodes={nodes} />
      {hidden > 0 && (
        <p class="notice">The filter hides {counted(hidden, "selected node")}. What it hides is left alone.</p>
      )}
      {toDrain.length > 0 && <DrainForm options={options} onChange={onOptions} />}
      <div class="actions">
        {toDrain.length > 0 && (
          <Drain nodes={toDrain} options={options} preview={dryRun.data} onStarted={() => onOptions(USUAL_DRAIN)} />
        )}
        <CancelDrain nodes={nodes.filter((node) => node.Drain)} />
        <Eligibility nodes={nodes.filter((node) => node.Eligible)} eligible={false} />
        <Eligibility nodes={nodes.filter((node) => !node.Eligible && !node.Drain)} eligible />
      </div>
      {toDrain.length > 0 && (
        <Await value={dryRun} what="dry run">
          {(preview) => <PreviewList preview={preview} />}
        </Await>
      )}
    </Panel>
  );
}
