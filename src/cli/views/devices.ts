import type { AllocationReply } from "../../model/replies/allocation.ts";
import type { DeviceAttributeReply, HeldDevicesReply } from "../../model/replies/device.ts";
import type { NodeReply } from "../../model/replies/node.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { printHeading, printMap, printTable } from "../terminal/table.ts";
import { styled } from "../terminal/text.ts";
import { shortId, statusText } from "../terminal/wording.ts";

function nameOf({ Vendor, Type, Name }: Omit<HeldDevicesReply, "DeviceIDs">): string {
  return `${Vendor}/${Type}/${Name}`;
}

function attributeText({ Int, Float, Bool, String: text, Unit }: DeviceAttributeReply): string {
  return `${Int ?? Float ?? Bool ?? text} ${Unit}`.trim();
}

function heldBy({ AllocatedResources }: AllocationReply): { task: string; name: string; id: string }[] {
  return Object.entries(AllocatedResources.Tasks).flatMap(([task, { Devices }]) =>
    (Devices ?? []).flatMap((devices) => devices.DeviceIDs.map((id) => ({ task, name: nameOf(devices), id }))),
  );
}

export function printHeldDevices(alloc: AllocationReply): void {
  const held = heldBy(alloc);
  if (held.length === 0) return;
  printHeading("Devices");
  printTable(held, { Task: ({ task }) => task, Device: ({ name }) => name, ID: ({ id }) => id });
}

export function printNodeDevices(node: NodeReply, live: readonly AllocationReply[], options: ClientOptions): void {
  const groups = node.NodeResources.Devices ?? [];
  if (groups.length === 0) return;
  const holders = live.flatMap((alloc) => heldBy(alloc).map((held) => ({ ...held, alloc })));
  printHeading("Devices");
  printTable(
    groups.flatMap((group) => group.Instances.map((instance) => ({ ...instance, name: nameOf(group) }))),
    {
      Device: ({ name }) => name,
      ID: ({ ID }) => ID,
      Health: (device) => (device.Healthy ? statusText("healthy") : styled("red", device.HealthDescription)),
      "Held by": (device) =>
        holders
          .filter(({ name, id }) => name === device.name && id === device.ID)
          .map(({ alloc }) => `${alloc.Name} (${shortId(alloc.ID, options)})`)
          .join(", "),
    },
  );
  for (const group of options.verbose ? groups : []) {
    const attributes = Object.entries(group.Attributes).map(([key, value]) => [key, attributeText(value)]);
    printHeading(`Attributes of ${nameOf(group)}`);
    printMap(Object.fromEntries(attributes));
  }
}
