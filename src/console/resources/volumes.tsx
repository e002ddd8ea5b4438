import type { VNode } from "preact";
import type { VolumeStub } from "../../model/replies/volume.ts";
import { withQuery } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";
import { Filtered } from "../parts/filtered.tsx";
import { byName, byteAmount, shortId } from "../parts/format.ts";
import { Empty } from "../parts/states.tsx";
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

/** A token that reads volumes may not read nodes, and then an id is all there is. */
export function NodeLink({ id, name }: { id: string; name: string | undefined }): VNode {
  return <Link href={pages.node(id)}>{name ?? shortId(id)}</Link>;
}

export function Volumes(): VNode {
  const volumes = useLive(withQuery("/v1/volumes", { namespace: chosenNamespace() }), "blocking");
  const nodes = useLive(volumes.data?.length ? "/v1/nodes" : null, { everyMs: 60_000 }).data;
  const names = new Map(nodes?.map(({ ID, Name }) => [ID, Name]));
  const wordsOf = ({ ID, Name, NodeID, State }: VolumeStub): string[] => [ID, Name, State, names.get(NodeID) ?? NodeID];
  const table = (rows: VolumeStub[]): VNode => (
    <Table
      rows={rows.toSorted((a, b) => byName(a.Name, b.Name))}
      keyOf={(volume) => volume.ID}
      columns={{
        Volume: (volume) => <Link href={pages.volume(volume.ID)}>{volume.Name}</Link>,
        State: (volume) => <StateBadge volume={volume} />,
        Node: ({ NodeID }) => <NodeLink id={NodeID} name={names.get(NodeID)} />,
        Plugin: ({ PluginID }) => PluginID || "none",
        Size: ({ CapacityBytes }) => CapacityBytes > 0 && byteAmount(CapacityBytes),
        Namespace: (volume) => volume.Namespace,
        Why: (volume) => <span class="muted">{volume.StateDescription}</span>,
      }}
    />
  );
  const none = <Empty title="There are no dynamic volumes here">drover volume create makes one.</Empty>;
  return (
    <Filtered value={volumes} what="volumes" wordsOf={wordsOf} none={none}>
      {table}
    </Filtered>
  );
}
