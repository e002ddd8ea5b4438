import { sum } from "../../model/counts.ts";
import { mhzPerCore } from "../../model/cpu.ts";
import type { Network, Task, TaskGroup } from "../../model/job/job.ts";
import { claimedMemoryMb } from "../../model/job/memory.ts";
import { sidecarResources } from "../../model/job/sidecars.ts";
import type { NodeFacts } from "../../model/node.ts";
import { USUAL_DYNAMIC_PORTS } from "../../model/protocol/registration.ts";
import { ClaimCounts } from "./claim-counts.ts";

export type PortRange = NonNullable<NodeFacts["dynamicPorts"]>;

/** More than a region holds. Amounts are added up and taken away again, which Infinity would not survive. */
const ANY_NUMBER_OF_ALLOCATIONS = 1_000_000;

interface Dimension {
  /** As placement metrics count it. */
  readonly label: string;
  readonly unit: string;
  /** By one allocation. */
  needed(group: TaskGroup): number;
  /** By all the allocations of a node. */
  usable(node: NodeFacts): number;
}

/** Every amount that a node can run out of. A node that lacks several is counted under the first. */
export const DIMENSIONS = {
  cores: {
    label: "cores",
    unit: "",
    needed: (group) => sumOverTasks(group, ({ Resources }) => Resources.Cores),
    usable: ({ capacity, reserved }) => capacity.cores - (reserved.cores?.length ?? 0),
  },
  cpu: {
    label: "cpu",
    unit: "MHz",
    needed: (group) => sumOverTasks(group, ({ Resources }) => Resources.CPU) + sidecarResources(group).cpuMhz,
    usable: ({ capacity, reserved }) => capacity.cpuMhz - reserved.cpuMhz,
  },
  memory: {
    label: "memory",
    unit: "MB",
    needed: (group) =>
      sumOverTasks(group, ({ Resources }) => claimedMemoryMb(Resources)) + sidecarResources(group).memoryMb,
    usable: ({ capacity, reserved }) => capacity.memoryMb - reserved.memoryMb,
  },
  disk: {
    label: "disk",
    unit: "MB",
    needed: (group) => group.EphemeralDisk.SizeMB,
    usable: ({ capacity, reserved }) => capacity.diskMb - reserved.diskMb,
  },
  ports: {
    label: "network: dynamic ports",
    unit: "",
    needed: (group) => sum(networksOf(group).map(portsOfDynamicRange)),
    usable: ({ reserved, dynamicPorts: range = USUAL_DYNAMIC_PORTS }) =>
      range.last - range.first + 1 - reserved.ports.filter((port) => isIn(range, port)).length,
  },
  allocations: {
    label: "max allocation exceeded",
    unit: "",
    needed: () => 1,
    usable: ({ capacity }) => capacity.allocations ?? ANY_NUMBER_OF_ALLOCATIONS,
  },
} satisfies Record<string, Dimension>;

export type DimensionName = keyof typeof DIMENSIONS;
export type Amounts = Readonly<Record<DimensionName, number>>;

export const DIMENSION_NAMES = Object.keys(DIMENSIONS) as readonly DimensionName[];

/** What one allocation holds, or one reservation. */
export interface Resources {
  readonly amounts: Partial<Amounts>;
  /** The ids of the ports, cores, volumes and devices that only one allocation may have. */
  readonly claims: readonly string[];
}

export function amountsBy(amountOf: (name: DimensionName) => number): Amounts {
  const amounts: Partial<Record<DimensionName, number>> = {};
  for (const name of DIMENSION_NAMES) amounts[name] = amountOf(name);
  return amounts as Amounts;
}

/** Reserved cores take their share of the node's CPU, which differs from node to node. */
export function amountsOn(node: NodeFacts, amounts: Amounts): Amounts {
  if (amounts.cores === 0) return amounts;
  return { ...amounts, cpu: amounts.cpu + amounts.cores * Math.floor(mhzPerCore(node)) };
}

const NO_AMOUNTS = amountsBy(() => 0);

// Every placement runs these two many times, and a loop over the names takes several times as long.

function plus(base: Amounts, more: Partial<Amounts>, times: number): Amounts {
  return {
    cores: base.cores + (more.cores ?? 0) * times,
    cpu: base.cpu + (more.cpu ?? 0) * times,
    memory: base.memory + (more.memory ?? 0) * times,
    disk: base.disk + (more.disk ?? 0) * times,
    ports: base.ports + (more.ports ?? 0) * times,
    allocations: base.allocations + (more.allocations ?? 0) * times,
  };
}

/** What is not needed at all may be overdrawn. */
export function isLeft(needed: Amounts, usable: Amounts, held: Amounts): boolean {
  const left = plus(usable, held, -1);
  return (
    needed.cores <= Math.max(0, left.cores) &&
    needed.cpu <= Math.max(0, left.cpu) &&
    needed.memory <= Math.max(0, left.memory) &&
    needed.disk <= Math.max(0, left.disk) &&
    needed.ports <= Math.max(0, left.ports) &&
    needed.allocations <= Math.max(0, left.allocations)
  );
}

/** The resources of many, added up. Only its maker may add to it. */
export class Total {
  amounts: Amounts;
  count: number;
  #claims: ClaimCounts | undefined;

  constructor(base?: Total) {
    this.amounts = base?.amounts ?? NO_AMOUNTS;
    this.count = base?.count ?? 0;
    this.#claims = base ? base.#claims?.copy() : undefined;
  }

  has(claim: string): boolean {
    return this.#claims?.has(claim) ?? false;
  }

  timesClaimed(claim: string): number {
    return this.#claims?.count(claim) ?? 0;
  }

  add({ amounts, claims }: Resources, times: 1 | -1 = 1): this {
    this.amounts = plus(this.amounts, amounts, times);
    this.count += times;
    if (claims.length === 0) return this;
    this.#claims ??= new ClaimCounts();
    this.#claims.add(claims, times);
    return this;
  }
}

function sumOverTasks(group: TaskGroup, amountOf: (task: Task) => number): number {
  return sum(group.Tasks.map(amountOf));
}

function networksOf(group: TaskGroup): Network[] {
  return [...group.Networks, ...group.Tasks.flatMap((task) => task.Resources.Networks)];
}

function portsOfDynamicRange({ DynamicPorts, ReservedPorts }: Network): number {
  return DynamicPorts.length + ReservedPorts.filter(({ Value }) => isIn(USUAL_DYNAMIC_PORTS, Value)).length;
}

function isIn({ first, last }: PortRange, port: number): boolean {
  return port >= first && port <= last;
}
