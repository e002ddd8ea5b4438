import type { VNode } from "preact";
import { pathTo } from "../../model/replies/paths.ts";
import { AllocationTable } from "../allocation/allocation-table.tsx";
import { token, withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { atlasOf, residentsOf } from "../map/atlas.ts";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { counted } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";

/** A node's list of allocations leaves out what a token may not read. The map still counts that. */
export function NodeAllocations({ id }: { id: string }): VNode {
  const outline = withQuery("/drover/v1/map", { namespace: EVERY_NAMESPACE, node_id: id });
  const live = useLive(token.value === "" ? null : outline, { everyMs: 5000 });
  const path = pathTo("/v1/node/:id/allocations", id);
  const table = <AllocationTable path={path} freshness="blocking" withNode={false} />;
  if (token.value === "") return table;
  return (
    <Await value={live} what="allocations">
      {(map) => {
        const [node] = map.Nodes;
        const unnamed = node ? residentsOf(atlasOf(map), node).unnamed : 0;
        const hidden = `It runs ${counted(unnamed, "allocation")} that your token may not read`;
        if (map.Readable !== "none") return [unnamed > 0 && <p class="notice">{hidden}.</p>, table];
        return (
          <Panel title="Allocations">
            <Empty title={unnamed > 0 ? hidden : "Your token may not read allocations"} />
          </Panel>
        );
      }}
    </Await>
  );
}
