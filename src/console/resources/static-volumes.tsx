import type { VNode } from "preact";
import type { NodeStub } from "../../model/replies/node.ts";
import { useLive } from "../data/use-live.ts";
import { isSilent, NodeLink } from "../node/node-link.tsx";
import { Filtered } from "../parts/filtered.tsx";
import { byName } from "../parts/format.ts";
import { Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

type Row = NodeStub["HostVolumes"][string] & { node: NodeStub };

function rowsOf(nodes: readonly NodeStub[]): Row[] {
  return nodes
    .flatMap((node) => Object.values(node.HostVolumes).map((volume) => ({ ...volume, node })))
    .filter(({ ID }) => ID === undefined)
    .sort(
      (a, b) =>
        Number(isSilent(b.node)) - Number(isSilent(a.node)) ||
        byName(a.Name, b.Name) ||
        byName(a.node.Name, b.node.Name),
    );
}

function table(rows: Row[]): VNode {
  return (
    <Table
      rows={rows}
      keyOf={({ node, Name }) => `${node.ID} ${Name}`}
      columns={{
        Volume: ({ Name }) => <strong>{Name}</strong>,
        Node: ({ node }) => <NodeLink id={node.ID} node={node} />,
        Path: ({ Path }) => <code>{Path}</code>,
        Access: ({ ReadOnly }) => (ReadOnly ? "read only" : "read and write"),
      }}
    />
  );
}

/** Those that agents' configurations name. */
export function StaticVolumes(): VNode {
  const { data, error } = useLive("/v1/nodes", "blocking");
  const wordsOf = ({ Name, Path, node }: Row): string[] => [Name, Path, node.Name];
  const none = <Empty title="No node has a static volume">An agent's host_volume block declares one.</Empty>;
  return (
    <Filtered value={{ data: data && rowsOf(data), error }} what="volumes" wordsOf={wordsOf} none={none}>
      {table}
    </Filtered>
  );
}
