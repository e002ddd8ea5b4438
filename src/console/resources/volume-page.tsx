import type { VNode } from "preact";
import { pathTo } from "../../model/replies/paths.ts";
import type { VolumeClaimReply, VolumeReply } from "../../model/replies/volume.ts";
import { request, withQuery } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { navigate } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { NodeLink } from "../node/node-link.tsx";
import { Action } from "../parts/action.tsx";
import { Badge } from "../parts/badge.tsx";
import { byteAmount } from "../parts/format.ts";
import { Facts, PageHeading, Panel } from "../parts/layout.tsx";
import { ByShortId } from "../parts/short-id.tsx";
import { Await } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";
import { StateBadge } from "./volumes.tsx";

/** The server waits up to 30 s for the node. */
const DELETION_PATIENCE_MS = 45_000;

function Delete({ volume }: { volume: VolumeReply }): VNode {
  const run = async (): Promise<string> => {
    const path = withQuery(pathTo("/v1/volume/host/:id", volume.ID), { namespace: volume.Namespace });
    await request(path, { method: "DELETE", patienceMs: DELETION_PATIENCE_MS });
    navigate(pages.resources());
    return `Deleted ${volume.Name}`;
  };
  return (
    <Action
      title={`Delete the volume ${volume.Name}?`}
      verb="Delete"
      needs={[need.inNamespace(volume.Namespace, "host-volume-delete")]}
      tone="danger"
      run={run}
    >
      <p>
        {volume.PluginID
          ? `Its data in ${volume.HostPath} is deleted. This cannot be undone.`
          : `It is forgotten, and its files stay in ${volume.HostPath}.`}
      </p>
    </Action>
  );
}

function Claims({ volume }: { volume: VolumeReply }): VNode {
  const query = { namespace: volume.Namespace, filter: `VolumeID == "${volume.ID}"` };
  const table = (claims: readonly VolumeClaimReply[]): VNode => (
    <Table
      rows={claims}
      keyOf={(claim) => claim.ID}
      columns={{ Job: (claim) => <Link href={pages.job(claim)}>{claim.JobID}</Link>, Slot: (claim) => claim.AllocName }}
    />
  );
  return (
    <Panel title="Claims">
      <Await value={useLive(withQuery("/v1/volumes/claims", query), "blocking")} what="claims">
        {(claims) => (claims.length > 0 ? table(claims) : <p class="muted">No sticky work is tied to it.</p>)}
      </Await>
    </Panel>
  );
}

function Users({ volume }: { volume: VolumeReply }): VNode {
  // The volume's own reply has no allocations for a token that may not read them, just as when there are none.
  const mayRead = useLive(withQuery("/v1/allocations", { namespace: volume.Namespace, per_page: 1 }), {
    everyMs: 60_000,
  });
  const allocs = volume.Allocations ?? [];
  const table = (
    <Table
      rows={allocs}
      keyOf={(alloc) => alloc.ID}
      columns={{
        Allocation: (alloc) => <Link href={pages.allocation(alloc.ID)}>{alloc.Name}</Link>,
        Status: (alloc) => <Badge word={alloc.ClientStatus} />,
      }}
    />
  );
  return (
    <Panel title="In use by">
      <Await value={mayRead} what="allocations">
        {() => (allocs.length > 0 ? table : <p class="muted">No allocation uses it.</p>)}
      </Await>
    </Panel>
  );
}

function VolumeView({ volume }: { volume: VolumeReply }): VNode {
  const node = useLive(pathTo("/v1/node/:id", volume.NodeID), { everyMs: 15_000 }).data;
  const above = <Link href={pages.resources()}>Volumes</Link>;
  return (
    <>
      <PageHeading title={volume.Name} above={above} beside={<StateBadge volume={volume} />}>
        <Delete volume={volume} />
      </PageHeading>
      <Facts
        facts={{
          Node: <NodeLink id={volume.NodeID} node={node} />,
          Path: volume.HostPath && <code>{volume.HostPath}</code>,
          Plugin: volume.PluginID,
          Size: volume.CapacityBytes > 0 && byteAmount(volume.CapacityBytes),
          Access: volume.RequestedCapabilities.map(({ AccessMode }) => AccessMode).join(", "),
          Namespace: volume.Namespace,
          Created: <When time={volume.CreateTime} />,
          ID: <code>{volume.ID}</code>,
        }}
      />
      {volume.StateDescription && <p class="notice warn">{volume.StateDescription}</p>}
      <div class="columns">
        <Users volume={volume} />
        <Claims volume={volume} />
      </div>
    </>
  );
}

function LiveVolume({ id }: { id: string }): VNode {
  // A blocking query would not wake when an allocation starts or stops using it.
  return (
    <Await value={useLive(pathTo("/v1/volume/host/:id", id), { everyMs: 3000 })} what="volume">
      {(volume) => <VolumeView volume={volume} />}
    </Await>
  );
}

export function VolumePage({ id }: { id: string }): VNode {
  return (
    <ByShortId kind="volume" id={id}>
      {(wholeId) => <LiveVolume id={wholeId} />}
    </ByShortId>
  );
}
