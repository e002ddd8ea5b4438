import type { Allocation } from "../../model/allocation.ts";
import { claimsOf } from "./claims.ts";
import type { Demand } from "./demand.ts";
import { cpuNeeded, type Host, type Load } from "./host.ts";

/** What one allocation holds on its node. */
export interface Holding {
  readonly cpuMhz: number;
  readonly memoryMb: number;
  readonly diskMb: number;
  readonly claims: readonly string[];
}

export function holdingOf(alloc: Allocation, demand: Demand, { node }: Host): Holding {
  const { memoryMb, diskMb } = demand;
  return { cpuMhz: cpuNeeded(demand, node), memoryMb, diskMb, claims: claimsOf(alloc, demand) };
}

/** A load that changes in place. */
class OpenLoad implements Load {
  cpuMhz = 0;
  memoryMb = 0;
  diskMb = 0;
  readonly claims = new Set<string>();
  readonly #holders = new Map<string, number>();

  count({ cpuMhz, memoryMb, diskMb, claims }: Holding | Load, amount: 1 | -1): void {
    this.cpuMhz += cpuMhz * amount;
    this.memoryMb += memoryMb * amount;
    this.diskMb += diskMb * amount;
    for (const claim of claims) {
      const holders = (this.#holders.get(claim) ?? 0) + amount;
      this.#holders.set(claim, holders);
      if (holders > 0) this.claims.add(claim);
      else this.claims.delete(claim);
    }
  }
}

/**
 * A host as it would be with some of its allocations evicted. What a victim holds is then stopping, not yet free. Each
 * change costs only what that one allocation holds, so many sets of victims can be tried on a crowded node.
 */
export class Clearing implements Host {
  readonly node: Host["node"];
  readonly usable: Host["usable"];
  readonly committed = new OpenLoad();
  readonly stopping = new OpenLoad();

  constructor({ node, usable, stopping }: Host, running: Iterable<Holding>) {
    this.node = node;
    this.usable = usable;
    this.stopping.count(stopping, 1);
    for (const holding of running) this.committed.count(holding, 1);
  }

  evict(holding: Holding): void {
    this.committed.count(holding, -1);
    this.stopping.count(holding, 1);
  }

  spare(holding: Holding): void {
    this.stopping.count(holding, -1);
    this.committed.count(holding, 1);
  }
}
