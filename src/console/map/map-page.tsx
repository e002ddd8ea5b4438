import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { ClusterMap } from "../../model/replies/cluster-map.ts";
import { token, withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace, hrefWith, parameter, useParameter } from "../navigation/location.ts";
import { Choice, Filter, type Option } from "../parts/fields.tsx";
import { figure } from "../parts/format.ts";
import { PageHeading } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { type Atlas, atlasOf, conditionOf, matchingNodes } from "./atlas.ts";
import { Attention } from "./attention.tsx";
import { drainOrder, USUAL_DRAIN } from "./drain-options.tsx";
import { useDryRun } from "./dry-run.ts";
import { Legend } from "./legend.tsx";
import { drainable, MaintenancePanel } from "./maintenance-panel.tsx";
import { overlayOf } from "./overlay.ts";
import { Pools } from "./pools.tsx";
import { EVERY_JOB, RebalancePanel, rebalanceOrder } from "./rebalance-panel.tsx";
import { useSelection } from "./selection.ts";
import { Totals } from "./totals.tsx";

function conditionOptions({ nodes }: Atlas): Option[] {
  const groups = Map.groupBy(nodes, conditionOf);
  const conditions = ["ready", "ineligible", "draining", "down"] as const;
  return [
    ["", "Any state"],
    ...conditions.map((each): Option => [each, `${figure(groups.get(each)?.length ?? 0)} ${each}`]),
  ];
}

function Cluster({ map, index }: { map: ClusterMap; index: number | undefined }): VNode {
  const atlas = useMemo(() => atlasOf(map), [map]);
  const [text, setText] = useParameter("filter");
  const [condition, setCondition] = useParameter("state");
  const [focus] = useParameter("job");
  const [rebalancing, setRebalancing] = useParameter("rebalance");
  const [options, setOptions] = useState(USUAL_DRAIN);
  const nodes = matchingNodes(atlas, { text, condition });
  const selection = useSelection(atlas, nodes);

  const maintaining = selection.nodes.length + selection.hidden > 0;
  // Options, and above all force, are chosen for one drain.
  useEffect(() => setOptions(USUAL_DRAIN), [maintaining]);
  const toDrain = drainable(selection.nodes);
  const drain = toDrain.length > 0 ? drainOrder(toDrain, options) : null;
  const dryRun = useDryRun(maintaining || rebalancing === "" ? drain : rebalanceOrder(rebalancing), index);
  const overlay = useMemo(() => overlayOf(atlas, dryRun.data), [atlas, dryRun.data]);
  // A link may select a node that is far down the page.
  useEffect(() => {
    document.querySelector(`[data-node="${selection.nodes[0]?.ID}"]`)?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <>
      <PageHeading title="Cluster" beside={<Totals atlas={atlas} readable={map.Readable} />}>
        <Filter label="Filter nodes" value={text} onChange={setText} />
        <Choice label="State" value={condition} options={conditionOptions(atlas)} onChange={setCondition} />
        <Link class="button" href={hrefWith({ rebalance: EVERY_JOB, select: "" })}>
          Preview rebalance
        </Link>
      </PageHeading>
      <Attention map={map} />
      <div class="map">
        <div class="stack">
          <Legend atlas={atlas} />
          {nodes.length === 0 && <Empty title="No node matches">A filter looks at names, pools and datacenters.</Empty>}
          <Pools atlas={atlas} nodes={nodes} focus={atlas.jobs.has(focus) ? focus : ""} {...{ overlay, selection }} />
          {!maintaining && <p class="muted">Select nodes to preview a drain, or to change their eligibility.</p>}
        </div>
        {maintaining && <MaintenancePanel {...{ selection, options, dryRun }} onOptions={setOptions} />}
        {!maintaining && rebalancing && (
          <RebalancePanel scope={rebalancing} dryRun={dryRun} onClose={() => setRebalancing("")} />
        )}
      </div>
    </>
  );
}

function NoNodes({ map }: { map: ClusterMap }): VNode {
  return (
    <>
      <PageHeading title="Cluster" />
      {map.Concerns.length > 0 && <Attention map={map} />}
      <Empty title="No node has joined yet">
        <p>Start an agent on a machine, and it appears here.</p>
        {token.value !== "" && (
          <p>
            It needs a join token, from <code>drover node join-token</code>.
          </p>
        )}
        <code>
          {token.value !== "" && "DROVER_JOIN_TOKEN=… "}drover agent --server {location.origin}
          {parameter("region") && ` --region ${parameter("region")}`}
        </code>
      </Empty>
    </>
  );
}

export function MapPage(): VNode {
  const live = useLive(withQuery("/drover/v1/map", { namespace: chosenNamespace() }), "blocking");
  return (
    <Await value={live} what="cluster">
      {(map) => (map.Nodes.length > 0 ? <Cluster map={map} index={live.index} /> : <NoNodes map={map} />)}
    </Await>
  );
}
