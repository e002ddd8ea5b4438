import type { ComponentChildren, VNode } from "preact";
import type { DeviceUse, UsedDevice } from "../../model/replies/device-use.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { Badge, type Tone } from "../parts/badge.tsx";
import { Filtered } from "../parts/filtered.tsx";
import { byName } from "../parts/format.ts";
import { Facts } from "../parts/layout.tsx";
import { Meter, type MeterPart } from "../parts/meter.tsx";
import { Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

/** In the order in which they are listed. */
const TONES = {
  unhealthy: "bad",
  "node silent": "bad",
  "in use": "busy",
  "node ineligible": "warn",
  free: "good",
} satisfies Record<string, Tone>;

type DeviceState = keyof typeof TONES;
type Row = Omit<DeviceUse, "Devices"> & UsedDevice & { state: DeviceState };

const STATES = Object.keys(TONES) as DeviceState[];

function stateOf({ NodeStatus, Eligible }: DeviceUse, { Fault, Holder }: UsedDevice): DeviceState {
  if (NodeStatus !== "ready") return "node silent";
  if (Fault) return "unhealthy";
  if (Holder) return "in use";
  return Eligible ? "free" : "node ineligible";
}

function rowsOf(uses: readonly DeviceUse[]): Row[] {
  const rows = uses
    .toSorted((a, b) => byName(a.NodeName, b.NodeName))
    .flatMap((use) => use.Devices.map((device) => ({ ...use, ...device, state: stateOf(use, device) })));
  return rows.sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
}

function holder({ Holder }: Row): ComponentChildren {
  if (Holder === null) return null;
  if (Holder.ID === "") return <span class="muted">work that your token may not read</span>;
  return <Link href={pages.allocation(Holder.ID)}>{Holder.Name}</Link>;
}

function list(rows: Row[]): VNode {
  const meters = [...Map.groupBy(rows, ({ Model }) => Model)].map(([model, own]): [string, VNode] => {
    const count = (state: DeviceState): number => own.filter((row) => row.state === state).length;
    const parts = STATES.map((state): MeterPart => [state, count(state), TONES[state]]);
    return [model, <Meter key={model} parts={parts} />];
  });
  return (
    <>
      <Facts facts={Object.fromEntries(meters.sort(([a], [b]) => byName(a, b)))} />
      <Table
        rows={rows}
        keyOf={({ NodeID, Model, ID }) => `${NodeID} ${Model} ${ID}`}
        columns={{
          Model: (row) => <strong>{row.Model}</strong>,
          State: ({ state }) => <Badge word={state} tone={TONES[state]} />,
          Node: (row) => <Link href={pages.node(row.NodeID)}>{row.NodeName}</Link>,
          ID: (row) => <code>{row.ID}</code>,
          "Held by": holder,
          Why: (row) => <span class="muted">{row.Fault}</span>,
        }}
      />
    </>
  );
}

export function Devices(): VNode {
  const { data, error } = useLive("/drover/v1/devices", "blocking");
  const wordsOf = (row: Row): string[] => [row.Model, row.NodeName, row.ID, row.state, row.Holder?.Name ?? ""];
  const none = <Empty title="No node has a device">Agents find NVIDIA GPUs, and others can be declared.</Empty>;
  return (
    <Filtered value={{ data: data && rowsOf(data), error }} what="devices" wordsOf={wordsOf} none={none}>
      {list}
    </Filtered>
  );
}
