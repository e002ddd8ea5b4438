import type { VNode } from "preact";
import { useParameter } from "../navigation/location.ts";
import { ListFilter } from "../parts/filtered.tsx";
import { PageHeading, Tabs } from "../parts/layout.tsx";
import { Devices } from "./devices.tsx";
import { KeptDisks } from "./disks.tsx";
import { Volumes } from "./volumes.tsx";

const TABS = new Map([
  ["volumes", Volumes],
  ["devices", Devices],
  ["disks", KeptDisks],
]);

export function ResourcesPage(): VNode {
  const [tab] = useParameter("tab");
  const List = TABS.get(tab) ?? Volumes;
  return (
    <>
      <PageHeading title="Resources">
        <ListFilter what={TABS.has(tab) ? tab : "volumes"} />
      </PageHeading>
      <Tabs names={[...TABS.keys()]} current={tab} />
      <div class="panel">
        <List />
      </div>
    </>
  );
}
