import type { VNode } from "preact";
import { useParameter } from "../navigation/location.ts";
import { ListFilter } from "../parts/filtered.tsx";
import { PageHeading, Panel, Tabs } from "../parts/layout.tsx";
import { Devices } from "./devices.tsx";
import { KeptDisks } from "./disks.tsx";
import { StaticVolumes } from "./static-volumes.tsx";
import { Volumes } from "./volumes.tsx";

/** Each tab's lists, by their titles. */
const TABS = {
  volumes: { "Dynamic volumes": Volumes, "Static volumes": StaticVolumes },
  devices: { Devices },
  disks: { "Kept disks": KeptDisks },
};

export function ResourcesPage(): VNode {
  const [chosen] = useParameter("tab");
  const [tab, lists] = Object.entries(TABS).find(([name]) => name === chosen) ?? ["volumes", TABS.volumes];
  return (
    <>
      <PageHeading title="Resources">
        <ListFilter what={tab} />
      </PageHeading>
      <Tabs names={Object.keys(TABS)} current={tab} />
      {Object.entries(lists).map(([title, List]) => (
        <Panel key={title} title={title}>
          <List />
        </Panel>
      ))}
    </>
  );
}
