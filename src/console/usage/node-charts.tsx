import type { VNode } from "preact";
import { pathTo } from "../../model/replies/paths.ts";
import { useLive } from "../data/use-live.ts";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { SAMPLING, UsageCharts } from "./charts.tsx";

export function NodeCharts({ id }: { id: string }): VNode {
  const scope = <span class="muted">The whole machine, and what its allocations reserve</span>;
  return (
    <Panel title="Usage" beside={scope}>
      <Await value={useLive(pathTo("/drover/v1/node/:id/usage", id), SAMPLING)} what="usage">
        {(usage) => <UsageCharts usage={usage} />}
      </Await>
    </Panel>
  );
}
