import { own } from "../../model/own.ts";
import type { Shortage } from "../../model/reasons.ts";
import type { Reservation } from "../../model/reservation.ts";
import { addressFor, portClaim } from "./claims.ts";
import type { Shape } from "./demand.ts";
import { chooseDevices } from "./device-choice.ts";
import { deviceShortages } from "./device-room.ts";
import { loadAt, type NodeLoad, withReserved } from "./node-load.ts";
import {
  amountsOn,
  DIMENSION_NAMES,
  DIMENSIONS,
  type DimensionName,
  isLeft,
  type PortRange,
  type Resources,
} from "./resources.ts";
import { rivalOf, volumeShortages } from "./volume-room.ts";

/** Whether one more allocation can be promised the node's resources. Without an index, `per_alloc` volumes are not asked. */
export function hasRoom(shape: Shape, load: NodeLoad, index?: number): boolean {
  if (!isLeft(amountsOn(load.node, shape.amounts), load.usable, load.committed.amounts)) return false;
  return otherShortages(shape, load, index).length === 0;
}

/** As `hasRoom`, if it must also leave room for these reservations by the time that the first of them is needed. */
export function hasRoomBeside(shape: Shape, load: NodeLoad, reserved: readonly Reservation[], index?: number): boolean {
  if (!hasRoom(shape, load, index)) return false;
  if (reserved.length === 0) return true;
  const later = loadWhenNeeded(load, reserved);
  const { devices } = shape.requirements;
  if (!hasRoom(shape, later, index)) return false;
  // The same devices have to be free at both times.
  return (
    devices.length === 0 || chooseDevices(devices, load.node, { held: [load.committed, later.committed] }) !== undefined
  );
}

/** With these reservations, as it will be when the first of them is needed. */
export function loadWhenNeeded(load: NodeLoad, reserved: readonly Reservation[]): NodeLoad {
  const neededAtMs = Math.min(...reserved.map((each) => (each.purpose === "queue" && each.startsAtMs) || 0));
  return withReserved(loadAt(load, neededAtMs), reserved);
}

/** Every reason why `hasRoom` is false. */
export function shortages(shape: Shape, load: NodeLoad, index?: number): Shortage[] {
  const needed = amountsOn(load.node, shape.amounts);
  const ofAmounts = shortDimensions(shape, load).map((name): Shortage => {
    const { label: dimension, unit } = DIMENSIONS[name];
    return { code: "amount", dimension, unit, needs: needed[name], has: freeAmount(load, name) };
  });
  const isNew = (other: Shortage): boolean => other.code !== "amount" || needed.ports <= freeAmount(load, "ports");
  return [...ofAmounts, ...otherShortages(shape, load, index).filter(isNew)];
}

export function shortDimensions(shape: Shape, load: NodeLoad): DimensionName[] {
  const needed = amountsOn(load.node, shape.amounts);
  return DIMENSION_NAMES.filter((name) => needed[name] > freeAmount(load, name));
}

export function freeAmount({ usable, committed }: NodeLoad, name: DimensionName): number {
  return Math.max(0, usable[name] - committed.amounts[name]);
}

/** As `hasRoom`, for an allocation that has been given its ports and cores. */
export function hasRoomFor({ amounts, claims }: Resources, load: NodeLoad): boolean {
  const isShort = (name: DimensionName): boolean => (amounts[name] ?? 0) > freeAmount(load, name);
  return !DIMENSION_NAMES.some(isShort) && !claims.some((claim) => load.committed.has(rivalOf(claim)));
}

/** Whether an allocation with these resources needs something that a stopping allocation still holds. */
export function needsWhatIsStopping({ amounts, claims }: Resources, load: NodeLoad): boolean {
  const { stopping } = load;
  const needsTheirs = (name: DimensionName): boolean =>
    (amounts[name] ?? 0) > Math.max(0, freeAmount(load, name) - stopping.amounts[name]);
  return DIMENSION_NAMES.some(needsTheirs) || claims.some((claim) => stopping.has(rivalOf(claim)));
}

function otherShortages(shape: Shape, load: NodeLoad, index: number | undefined): Shortage[] {
  const { volumes, drivers, devices } = shape.requirements;
  const found = shape.staticPorts.length > 0 ? portCollisions(shape, load) : [];
  if (volumes.length > 0) found.push(...volumeShortages(shape, load, index));
  if (devices.length > 0) found.push(...deviceShortages(devices, load));
  if (load.node.dynamicPorts) found.push(...shortageInOwnRange(shape, load, load.node.dynamicPorts));
  // An engine that is down for a while must keep new work away without making running work misplaced.
  for (const name of drivers) {
    const state = own(load.node.drivers, name);
    if (state?.healthy === false) found.push({ code: "driver", name, description: state.description });
  }
  return found;
}

/** The amount of ports counts the static ones of the usual range only, so a node with its own range has to be searched. */
function shortageInOwnRange(shape: Shape, { node, committed }: NodeLoad, { first, last }: PortRange): Shortage[] {
  const needs = shape.dynamicPorts.length;
  if (needs === 0) return [];
  const addresses = [...new Set(shape.dynamicPorts.map((port) => addressFor(shape, port, node)))];
  const taken = new Set([...node.reserved.ports, ...shape.staticPorts.map((port) => port.Value)]);
  let has = 0;
  for (let port = first; port <= last && has < needs; port++) {
    if (!taken.has(port) && !addresses.some((address) => committed.has(portClaim(address, port)))) has++;
  }
  return has < needs ? [{ code: "amount", dimension: DIMENSIONS.ports.label, unit: "", needs, has }] : [];
}

function portCollisions(shape: Shape, { node, committed }: NodeLoad): Shortage[] {
  const found: Shortage[] = [];
  // Two host networks may come to one address on this node.
  const asked = new Set<string>();
  for (const port of shape.staticPorts) {
    if (port.IgnoreCollision) continue;
    const claim = portClaim(addressFor(shape, port, node), port.Value);
    const collision = { code: "port", label: port.Label, port: port.Value } as const;
    if (node.reserved.ports.includes(port.Value)) found.push({ ...collision, takenBy: "node" });
    else if (committed.has(claim)) found.push({ ...collision, takenBy: "allocation" });
    else if (asked.has(claim)) found.push({ ...collision, takenBy: "itself" });
    asked.add(claim);
  }
  return found;
}
