// Which of a node's devices would meet a group's needs. An allocation claims each of its devices by id. A reservation
// cannot know which will come free, so it claims a number of a model, and leaves the choice open.
import { sum } from "../../model/counts.ts";
import { type AllocatedDevices, type DeviceGroup, type DeviceKind, deviceKey, deviceName } from "../../model/device.ts";
import type { NodeFacts } from "../../model/node.ts";
import { affinityFor, type DeviceNeed, groupsNamed, isForCertainIds, suitableInstances } from "./device-needs.ts";
import type { Total } from "./resources.ts";

/** Of ways to meet several needs from several models. Only a contrived job comes near it. */
const MAX_TRIES = 1000;

/** Who else has, or is to have, the node's devices. */
export interface DeviceHolders {
  /** The choice must be free in each. With none, it is a question of fit, and health is not asked either. */
  readonly held: readonly Total[];
  /** Its devices come last, so that a new allocation waits only when it must. */
  readonly stopping?: Total;
}

/** The devices of one group that are open to one need, the best first. */
interface Offer {
  readonly need: DeviceNeed;
  readonly group: DeviceGroup;
  readonly devices: readonly { readonly id: string; readonly affinity: number; readonly isStopping: boolean }[];
  /** How many of the group may be taken at all, beside those that are reserved. */
  readonly spare: number;
}

export interface DeviceChoice {
  readonly need: DeviceNeed;
  readonly group: DeviceGroup;
  readonly ids: readonly string[];
  readonly affinity: number;
}

export function deviceClaim(kind: DeviceKind, id: string): string {
  return `device ${deviceKey(kind, id)}`;
}

/** For one device of a model, whichever it is. Several may claim this, each several times. */
export function anyDeviceClaim(kind: DeviceKind): string {
  return `any device ${deviceName(kind)}`;
}

/** What a reservation claims for this choice. */
export function claimsAhead({ need, group, ids }: DeviceChoice): string[] {
  return ids.map((id) => (isForCertainIds(need) ? deviceClaim(group, id) : anyDeviceClaim(group)));
}

export function asAllocated({ need, group: { vendor, type, model }, ids }: DeviceChoice): AllocatedDevices {
  return { task: need.task, vendor, type, model, ids: [...ids] };
}

/** A choice for each need, in the order of the needs, or undefined if they cannot all be met. */
export function chooseDevices(
  needs: readonly DeviceNeed[],
  node: NodeFacts,
  holders: DeviceHolders,
): DeviceChoice[] | undefined {
  if (!node.devices) return undefined;
  const offers = needs.map((need) => offersFor(need, node, holders).filter((offer) => sizeOf(offer) >= need.count));
  // A need that could do with any device must not take the only one that another can use.
  const hardestFirst = offers.sort((a, b) => countOffered(a) - countOffered(b));
  let tries = 0;
  const extend = (chosen: DeviceChoice[]): DeviceChoice[] | undefined => {
    const open = hardestFirst[chosen.length];
    if (!open) return chosen;
    for (const offer of open) {
      if (++tries > MAX_TRIES + needs.length) return undefined;
      const choice = take(offer, chosen);
      const whole = choice && extend([...chosen, choice]);
      if (whole) return whole;
    }
    return undefined;
  };
  return extend([])?.sort((a, b) => needs.indexOf(a.need) - needs.indexOf(b.need));
}

/** The most that one need could have, if it were the only one. */
export function mostOffered(need: DeviceNeed, node: NodeFacts, holders: DeviceHolders): number {
  return Math.max(0, ...offersFor(need, node, holders).map(sizeOf));
}

function sizeOf({ devices, spare }: Offer): number {
  return Math.min(devices.length, spare);
}

function countOffered(offers: readonly Offer[]): number {
  return sum(offers.map(({ devices }) => devices.length));
}

function take({ need, group, devices, spare }: Offer, chosen: readonly DeviceChoice[]): DeviceChoice | undefined {
  const taken = new Set(chosen.flatMap((choice) => (choice.group === group ? choice.ids : [])));
  const best = devices.filter(({ id }) => !taken.has(id)).slice(0, need.count);
  if (best.length < need.count || taken.size + need.count > spare) return undefined;
  const affinity = sum(best.map((device) => device.affinity)) / need.count;
  return { need, group, ids: best.map(({ id }) => id), affinity };
}

/** The best liked first, then those that are ready now, then the smallest, which leaves large ones whole. */
function offersFor(need: DeviceNeed, node: NodeFacts, holders: DeviceHolders): Offer[] {
  const offers = groupsNamed(need, node).map((group) => offerOf(need, node, group, holders));
  const affinity = ({ devices }: Offer): number => sum(devices.slice(0, need.count).map((device) => device.affinity));
  const waits = ({ devices }: Offer): number => Number(devices.slice(0, need.count).some((each) => each.isStopping));
  return offers.sort((a, b) => affinity(b) - affinity(a) || waits(a) - waits(b) || sizeOf(a) - sizeOf(b));
}

function offerOf(need: DeviceNeed, node: NodeFacts, group: DeviceGroup, { held, stopping }: DeviceHolders): Offer {
  let open = suitableInstances(need, node, group);
  let spare = open.length === 0 ? 0 : group.instances.length;
  for (const total of open.length === 0 ? [] : held) {
    const free = new Set(group.instances.filter(({ id, fault }) => !fault && !total.has(deviceClaim(group, id))));
    open = open.filter((instance) => free.has(instance));
    spare = Math.min(spare, free.size - total.timesClaimed(anyDeviceClaim(group)));
  }
  const devices = open.map(({ id }) => ({
    id,
    affinity: affinityFor(need, node, group, id),
    isStopping: stopping?.has(deviceClaim(group, id)) ?? false,
  }));
  devices.sort((a, b) => b.affinity - a.affinity || Number(a.isStopping) - Number(b.isStopping));
  return { need, group, devices, spare };
}
