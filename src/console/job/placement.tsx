import type { VNode } from "preact";
import type { Explanation, NodeReasons } from "../../model/replies/previews.ts";
import { jobRoute } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { useParameter } from "../navigation/location.ts";
import { type JobName, pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { Filter } from "../parts/fields.tsx";
import { figure } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

function reasons({ Reasons }: NodeReasons): VNode | VNode[] {
  return Reasons.length === 0 ? <Badge word="fits" tone="good" /> : Reasons.map((each) => <div key={each}>{each}</div>);
}

function GroupPlacement({ group, Unplaced, Nodes }: { group: string } & Explanation["Groups"][string]): VNode {
  const [text, setText] = useParameter("nodes");
  const fitting = Nodes.filter((node) => node.Reasons.length === 0).length;
  // The nodes that come closest to fitting say most about what to change.
  const rows = Nodes.filter(({ Name, Reasons }) =>
    `${Name} ${Reasons}`.toLowerCase().includes(text.toLowerCase()),
  ).sort((a, b) => a.Reasons.length - b.Reasons.length);
  return (
    <Panel
      title={`Placement of ${group}`}
      beside={Unplaced > 0 && <Badge word={`${figure(Unplaced)} unplaced`} tone="bad" />}
      actions={<Filter label="Filter nodes and reasons" value={text} onChange={setText} />}
    >
      <p class="muted">
        {figure(fitting)} of {figure(Nodes.length)} nodes could take one more.
      </p>
      {Nodes.length === 0 ? (
        <Empty title="No node has joined the cluster" />
      ) : (
        <Table
          rows={rows}
          step={10}
          keyOf={(node) => node.ID}
          columns={{
            Node: (node) => <Link href={pages.node(node.ID)}>{node.Name}</Link>,
            Runs: (node) => node.Allocations,
            "Why not": reasons,
          }}
        />
      )}
    </Panel>
  );
}

/** Every reason against each node: for the groups that lack a place, or for them all. */
export function Placement({ name, onlyUnplaced = false }: { name: JobName; onlyUnplaced?: boolean }): VNode {
  const path = jobRoute("/drover/v1/job/:id/explain", name);
  return (
    <Await value={useLive(path, { everyMs: 3000 })} what="explanation">
      {({ Groups, HiddenNodes }) =>
        Object.entries(Groups)
          .filter(([, { Unplaced }]) => Unplaced > 0 || !onlyUnplaced)
          .map(([group, explained]) =>
            HiddenNodes ? (
              <p key={group} class="notice">
                {group} has {figure(explained.Unplaced)} unplaced. The reasons, node by node, need a token that may read
                nodes.
              </p>
            ) : (
              <GroupPlacement key={group} group={group} {...explained} />
            ),
          )
      }
    </Await>
  );
}
