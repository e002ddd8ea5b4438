import { type Allocation, allocationName, hasExited } from "../../model/allocation.ts";
import { deviceKey, deviceName } from "../../model/device.ts";
import type { Node } from "../../model/node.ts";
import type { DeviceUse } from "../../model/replies/device-use.ts";
import type { Context } from "../core/context.ts";
import type { State } from "../state/state.ts";

/** By device key. A successor may be given its predecessor's device, which has it until it exits. */
function holdersOn(state: State, node: Node): Map<string, Allocation> {
  const present = [...state.allocationsOnNode(node.id)].filter((alloc) => !hasExited(alloc));
  const holders = new Map<string, Allocation>();
  for (const alloc of present.sort((a, b) => b.createIndex - a.createIndex)) {
    for (const held of alloc.devices ?? []) {
      for (const id of held.ids) holders.set(deviceKey(held, id), alloc);
    }
  }
  return holders;
}

function useOn(state: State, node: Node): DeviceUse[] {
  if (!node.devices) return [];
  const holders = holdersOn(state, node);
  return node.devices.map((group) => ({
    Model: deviceName(group),
    NodeID: node.id,
    NodeName: node.name,
    NodeStatus: node.status,
    Eligible: node.eligible,
    Devices: group.instances.map(({ id, fault = "" }) => {
      const alloc = holders.get(deviceKey(group, id));
      const Holder = alloc ? { ID: alloc.id, Name: allocationName(alloc), Namespace: alloc.namespace } : null;
      return { ID: id, Fault: fault, Holder };
    }),
  }));
}

export function deviceUse({ state }: Context): DeviceUse[] {
  return [...state.all("node")].flatMap((node) => useOn(state, node));
}
