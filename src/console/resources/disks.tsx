import type { VNode } from "preact";
import { pathTo } from "../../model/replies/paths.ts";
import type { KeptDisk } from "../../model/replies/safeguards.ts";
import { request, withQuery } from "../data/client.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { Filtered } from "../parts/filtered.tsx";
import { byteAmount, shortId } from "../parts/format.ts";
import { EmptyList } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";

function Delete({ disk }: { disk: KeptDisk }): VNode {
  const run = async (): Promise<string> => {
    const path = withQuery(pathTo("/drover/v1/allocation/:id/disk", disk.ID), { namespace: disk.Namespace });
    await request(path, { method: "DELETE" });
    return `Deleting the disk of ${disk.Name}`;
  };
  return (
    <Action
      title={`Delete the disk of ${disk.Name}?`}
      verb="Delete"
      needs={[need.inNamespace(disk.Namespace, "purge-job")]}
      tone="danger"
      run={run}
    >
      <p>
        What allocation {shortId(disk.ID)} left on {disk.NodeName} is deleted. It may be the only copy, and this cannot
        be undone.
      </p>
    </Action>
  );
}

function table(disks: KeptDisk[]): VNode {
  return (
    <Table
      rows={disks}
      keyOf={(disk) => disk.ID}
      columns={{
        Allocation: (disk) => <Link href={pages.allocation(disk.ID, { tab: "files" })}>{disk.Name}</Link>,
        ID: (disk) => <code>{shortId(disk.ID)}</code>,
        Node: (disk) => <Link href={pages.node(disk.NodeID)}>{disk.NodeName}</Link>,
        Size: ({ SizeBytes }) => (SizeBytes === null ? "unknown" : byteAmount(SizeBytes)),
        Expires: ({ ExpiresAt }) => (ExpiresAt ? <When time={ExpiresAt} /> : "no date yet"),
        Namespace: (disk) => disk.Namespace,
        "": (disk) => <Delete disk={disk} />,
      }}
    />
  );
}

export function KeptDisks(): VNode {
  const disks = useLive(withQuery("/drover/v1/disks", { namespace: chosenNamespace() }), { everyMs: 3000 });
  const none = <EmptyList title="No disk is kept here">A sticky disk is kept when no successor takes it.</EmptyList>;
  return (
    <Filtered value={disks} what="disks" wordsOf={({ ID, Name, NodeName }) => [ID, Name, NodeName]} none={none}>
      {table}
    </Filtered>
  );
}
