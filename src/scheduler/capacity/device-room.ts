// What a node's devices mean for its fit, its room and its reservations.
import { sum } from "../../model/counts.ts";
import { type AllocatedDevices, findInstance } from "../../model/device.ts";
import type { NodeFacts } from "../../model/node.ts";
import type { Misfit, Shortage } from "../../model/reasons.ts";
import { clipped } from "../../model/record-bytes.ts";
import { anyDeviceClaim, chooseDevices, claimsAhead, mostOffered } from "./device-choice.ts";
import { type DeviceNeed, groupsNamed, suitableInstances } from "./device-needs.ts";
import { type Resources, Total } from "./resources.ts";

const MAX_NAME_BYTES = 256;

/** The part of a node's load that tells who has its devices, and until when. */
export interface DeviceLoad {
  readonly node: NodeFacts;
  readonly committed: Total;
  readonly lasting: Total;
  readonly endings: readonly Resources[];
}

interface Lack {
  readonly need: DeviceNeed;
  readonly name: string;
  readonly needs: number;
  readonly has: number;
}

/** The needs that cannot be met even alone. If there are none, the first that cannot be met beside those before it. */
function lacksOf(needs: readonly DeviceNeed[], node: NodeFacts, held: readonly Total[]): Lack[] {
  if (chooseDevices(needs, node, { held })) return [];
  const lackOf = (need: DeviceNeed, count: number): Lack => {
    return { need, name: clipped(need.name, MAX_NAME_BYTES), needs: count, has: mostOffered(need, node, { held }) };
  };
  const alone = needs.map((need) => lackOf(need, need.count)).filter((lack) => lack.has < lack.needs);
  if (alone.length > 0) return alone;
  const position = needs.findIndex((_, last) => !chooseDevices(needs.slice(0, last + 1), node, { held }));
  const together = sum(needs.slice(0, position + 1).map(({ count }) => count));
  return needs.slice(position, position + 1).map((need) => lackOf(need, together));
}

/** Health is not asked. A device that fails for a while must keep new work away without making running work misplaced. */
export function deviceMisfits(needs: readonly DeviceNeed[], node: NodeFacts): Misfit[] {
  return lacksOf(needs, node, []).map(({ need, ...lack }): Misfit => {
    const [group] = groupsNamed(need, node);
    const id = group?.instances[0]?.id ?? "";
    const failed = group && lack.has === 0 && need.constraints.find(({ passes }) => !passes(node, group, id));
    if (!failed) return { code: "devices", ...lack };
    return { code: "device-constraint", name: lack.name, rule: failed.text, has: failed.subject(node, group, id) };
  });
}

/** For a running allocation, the first of its devices that its node no longer has. */
export function vanishedDevice(held: readonly AllocatedDevices[], node: NodeFacts): Misfit | undefined {
  for (const devices of held) {
    const id = devices.ids.find((each) => !findInstance(node.devices, devices, each));
    if (id !== undefined) return { code: "missing", what: `device ${id} any more` };
  }
  return undefined;
}

export function deviceShortages(needs: readonly DeviceNeed[], { node, committed }: DeviceLoad): Shortage[] {
  return lacksOf(needs, node, [committed]).map(({ need, ...lack }) => {
    const suitable = groupsNamed(need, node).flatMap((group) => suitableInstances(need, node, group));
    return { code: "free-devices", ...lack, unhealthy: suitable.filter(({ fault }) => fault).length };
  });
}

/** The parts of what is needed that the node lacks, added up. */
export function devicesLacking(needs: readonly DeviceNeed[], { node, committed }: DeviceLoad): number {
  return sum(needs.map((need) => Math.max(0, 1 - mostOffered(need, node, { held: [committed] }) / need.count)));
}

/** A term of the node's score, from -1 to 1. Undefined on every node if the needs have no affinities. */
export function deviceAffinity(needs: readonly DeviceNeed[], { node, committed }: DeviceLoad): number | undefined {
  if (needs.every(({ affinities }) => affinities.length === 0)) return undefined;
  return sum(chooseDevices(needs, node, { held: [committed] })?.map(({ affinity }) => affinity) ?? []);
}

/** What a reservation claims: of the models that would do, those that come free first. */
export function deviceClaimsAhead(needs: readonly DeviceNeed[], load: DeviceLoad): string[] {
  const { node, lasting, endings } = load;
  const left = new Total(load.committed);
  let choices = chooseDevices(needs, node, { held: [left] });
  for (const ending of endings) {
    if (choices) break;
    choices = chooseDevices(needs, node, { held: [left.add(ending, -1)] });
  }
  // Work without a time limit has to end first, or has to be preempted.
  choices ??= chooseDevices(needs, node, { held: [lasting] }) ?? chooseDevices(needs, node, { held: [new Total()] });
  return choices?.flatMap(claimsAhead) ?? [];
}

/** A reservation's claims, without as many devices of each model as the end of any one of these allocations frees. */
export function claimsBeyond(
  claims: readonly string[],
  ending: readonly { readonly devices?: readonly AllocatedDevices[] }[],
): readonly string[] {
  if (ending.length === 0 || ending.some(({ devices }) => !devices)) return claims;
  const freedBy = ending.map(({ devices = [] }) => devices.flatMap((each) => each.ids.map(() => anyDeviceClaim(each))));
  const left: string[] = [];
  for (const claim of claims) {
    if (!freedBy.every((freed) => freed.includes(claim))) left.push(claim);
    else for (const freed of freedBy) freed.splice(freed.indexOf(claim), 1);
  }
  return left;
}
