import type { VNode } from "preact";
import { post, token, withQuery } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import type { Loaded } from "../data/use-live.ts";
import { chosenNamespace, parameter } from "../navigation/location.ts";
import { parseJobLabel } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { counted } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import type { Order } from "./dry-run.ts";
import type { Preview } from "./overlay.ts";
import { PreviewList, previewSummary } from "./preview-list.tsx";

/** As a scope. Any other is a job's label. */
export const EVERY_JOB = "all";

export function rebalanceOrder(scope: string): Order<"/drover/v1/rebalance"> {
  const job = scope === EVERY_JOB ? null : parseJobLabel(scope);
  const query = { namespace: job?.Namespace ?? chosenNamespace(), job: job?.JobID };
  return { path: withQuery("/drover/v1/rebalance", query), body: {} };
}

interface RebalanceProps {
  scope: string;
  dryRun: Loaded<Preview>;
  onClose(): void;
}

function scopeInWords(scope: string): string {
  if (scope !== EVERY_JOB) return parseJobLabel(scope).JobID;
  if (parameter("namespace") !== "") return `every job in ${parameter("namespace")}`;
  return token.value === "" ? "every job" : "every job that your token may move";
}

export function RebalancePanel({ scope, dryRun, onClose }: RebalanceProps): VNode {
  const subject = scopeInWords(scope);
  const namespace = scope === EVERY_JOB ? chosenNamespace() : parseJobLabel(scope).Namespace;
  const run = async (): Promise<string> => {
    const { Moves } = await post(rebalanceOrder(scope).path);
    return `Started ${counted(Moves.length, "move")}`;
  };
  const close = (
    <button type="button" class="plain" onClick={onClose}>
      Close
    </button>
  );
  const outcome = (preview: Preview): VNode => {
    if (preview.Moves.length + preview.Stranded.length === 0) return <Empty title="Nothing needs to move" />;
    return (
      <>
        <div class="actions">
          <Action
            title={`Rebalance ${subject}?`}
            verb="Rebalance"
            needs={[need.inNamespace(namespace, "evaluate-job")]}
            prominent
            disabled={!preview.Moves.length}
            run={run}
          >
            <p>{previewSummary(preview)}. Allocations restart on their new nodes, as fast as their groups allow.</p>
          </Action>
        </div>
        <PreviewList preview={preview} />
      </>
    );
  };
  return (
    <Panel title="Rebalance" actions={close}>
      <p class="muted">Moves misplaced allocations and restores spreads, for {subject}.</p>
      <Await value={dryRun} what="dry run">
        {outcome}
      </Await>
    </Panel>
  );
}
