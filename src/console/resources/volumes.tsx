import type { VNode } from "preact";
import type { VolumeStub } from "../../model/replies/volume.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { isSilent, NodeLink, useNodes } from "../node/node-link.tsx";
import { Badge, type Tone } from "../parts/badge.tsx";
import { Filtered } from "../parts/filtered.tsx";
import { byName, byteAmount } from "../parts/format.ts";
import { EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

const TONES: Record<VolumeStub["State"], Tone> = {
  ready: "good",
  pending: "busy",
  deleting: "warn",
  unavailable: "bad",
};

export function StateBadge({ volume }: { volume: VolumeStub }): VNode {
  return <Badge word={volume.State} tone={TONES[volume.State]} />;
}

export function Volumes(): VNode {
  const volumes = useLive(withQuery("/v1/volumes", { namespace: chosenNamespace() }), "blocking");
  const nodes = useNodes(Boolean(volumes.data?.length));
  const nodeOf = ({ NodeID }: VolumeStub): string => nodes.get(NodeID)?.Name ?? NodeID;
  const isAiling = ({ State, NodeID }: VolumeStub): number => Number(State !== "ready" || isSilent(nodes.get(NodeID)));
  const wordsOf = (volume: VolumeStub): string[] => [volume.ID, volume.Name, volume.State, nodeOf(volume)];
  const table = (rows: VolumeStub[]): VNode => (
    <Table
      rows={rows.toSorted(
        (a, b) => isAiling(b) - isAiling(a) || byName(a.Name, b.Name) || byName(nodeOf(a), nodeOf(b)),
      )}
      keyOf={(volume) => volume.ID}
      columns={{
        Volume: (volume) => <Link href={pages.volume(volume.ID)}>{volume.Name}</Link>,
        State: (volume) => <StateBadge volume={volume} />,
        Node: ({ NodeID }) => <NodeLink id={NodeID} node={nodes.get(NodeID)} />,
        Plugin: ({ PluginID }) => PluginID || "none",
        Size: ({ CapacityBytes }) => CapacityBytes > 0 && byteAmount(CapacityBytes),
        Namespace: (volume) => volume.Namespace,
        Why: (volume) => <span class="muted">{volume.StateDescription}</span>,
      }}
    />
  );
  const none = <EmptyList title="There are no dynamic volumes here">drover volume create makes one.</EmptyList>;
  return (
    <Filtered value={volumes} what="volumes" wordsOf={wordsOf} none={none}>
      {table}
    </Filtered>
  );
}
