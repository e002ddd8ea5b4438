import type { Allocation } from "../../model/allocation.ts";
import { type JobRef, jobKey } from "../../model/job-record.ts";
import type { Draft } from "../draft.ts";
import { type Demand, demandOf } from "../placement/demand.ts";
import { type Host, withAllocation } from "../placement/host.ts";
import { hasRoom } from "../placement/room.ts";
import { LEAST_GAIN, type Search, type Site, type Wish } from "../placement/search.ts";
import { isServing } from "../slot.ts";
import { append } from "./forecast.ts";
import { arrivalOf } from "./itinerary.ts";

interface Ledger {
  /** What drains have booked onto each node. */
  readonly arrivals: ReadonlyMap<string, Allocation[]>;
  /** Some drained allocation has no booking, and would take any room that another gave up. */
  readonly isScarce: boolean;
}

/** How one pass keeps to what drains and rebalances have booked. It reads nothing until a move asks. */
export class Bookings {
  readonly #draft: Draft;
  #ledger: Ledger | undefined;
  /** By job. It holds until the draft adds an allocation. */
  readonly #firstTurns = new Map<string, number>();
  #firstTurnsAt = 0;

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  /** A job whose earlier moves this one has to follow, and that has yet to make them. */
  awaitedJob(alloc: Allocation, demand: Demand): JobRef | undefined {
    if (!alloc.itinerary) return undefined;
    const [leg] = alloc.itinerary;
    if (leg) return leg.after?.find((job) => this.#firstTurnOf(job, alloc) < leg.turn);
    // Without a booking it could take a distinct value that its job's booked moves need.
    return demand.distinct.length > 0 && this.#firstTurnOf(alloc, alloc) < Infinity ? alloc : undefined;
  }

  /** The booked node or, if there is none or that will no longer do, the best of what nobody has booked. */
  site(search: Search, demand: Demand, wish: Wish, alloc: Allocation): Site | null {
    const only = alloc.itinerary?.[0]?.nodeId;
    const allows = (host: Host): boolean => hasRoom(demand, this.#withArrivals(host, alloc), wish.index);
    const booked = only === undefined ? null : search.vacancy({ ...wish, only });
    if (booked) {
      const better = this.#betterSpread(search, demand, { ...wish, allows }, alloc, booked.host.node.id);
      return better ?? { ...booked, victims: [] };
    }

    const vacancy = search.vacancy({ ...wish, allows });
    if (isForSpreadOnly(this.#draft, alloc)) {
      const gain = vacancy ? search.crowding(alloc.nodeId) - search.crowding(vacancy.host.node.id) : 0;
      return vacancy && gain >= LEAST_GAIN ? { ...vacancy, victims: [] } : null;
    }
    if (vacancy) return { ...vacancy, victims: [] };
    const isUnbooked = (host: Host): boolean => this.#withArrivals(host, alloc) === host;
    const preempting = only === undefined ? null : search.site({ ...wish, only });
    return preempting ?? search.site({ ...wish, allows: isUnbooked });
  }

  /** Nodes join and slots fail while a drain lasts, so a spread may have a better place by now. */
  #betterSpread(search: Search, demand: Demand, wish: Wish, alloc: Allocation, bookedId: string): Site | null {
    if (demand.spreads.length === 0 || demand.distinct.length > 0 || alloc.rebalance) return null;
    const isBetter = ({ node }: Host): boolean => search.crowding(bookedId) - search.crowding(node.id) >= LEAST_GAIN;
    const allows = (host: Host): boolean => !isBetter(host) || wish.allows?.(host) !== false;
    const best = search.vacancy({ ...wish, allows });
    return best && isBetter(best.host) && !this.#read().isScarce ? { ...best, victims: [] } : null;
  }

  #withArrivals(host: Host, except: Allocation): Host {
    const draft = this.#draft;
    let fuller = host;
    for (const alloc of this.#read().arrivals.get(host.node.id) ?? []) {
      if (alloc.id === except.id || !draft.latest(alloc).itinerary?.length) continue;
      const demand = demandOf(draft.view.version(alloc.versionId), alloc.group);
      fuller = withAllocation(fuller, arrivalOf(alloc, demand, fuller), demand);
    }
    return fuller;
  }

  #read(): Ledger {
    if (this.#ledger) return this.#ledger;
    const { view } = this.#draft;
    const arrivals = new Map<string, Allocation[]>();
    let isScarce = false;
    for (const { node } of view.hosts()) {
      if (!node.drain) continue;
      for (const alloc of view.allocationsOnNode(node.id)) {
        for (const { nodeId } of alloc.itinerary ?? []) append(arrivals, nodeId, alloc);
        isScarce ||= alloc.itinerary?.length === 0;
      }
    }
    this.#ledger = { arrivals, isScarce };
    return this.#ledger;
  }

  #firstTurnOf(job: JobRef, asker: Allocation): number {
    const draft = this.#draft;
    if (this.#firstTurnsAt !== draft.addedCount) this.#firstTurns.clear();
    this.#firstTurnsAt = draft.addedCount;
    const key = jobKey(job);
    let first = this.#firstTurns.get(key);
    if (first !== undefined) return first;

    first = Infinity;
    const isOwn = key === jobKey(asker);
    for (const alloc of isOwn ? draft.allocationsOfJob() : draft.view.allocationsOfJob(job)) {
      // A surge is over, and its holder's distinct value free, only once its successor has been judged.
      const isSurging = isOwn && alloc.handover === "healthy" && isServing(alloc) && !alloc.health;
      first = Math.min(first, isSurging ? 0 : (alloc.itinerary?.[0]?.turn ?? Infinity));
    }
    this.#firstTurns.set(key, first);
    return first;
  }
}

/** Such a move is pointless unless it improves the spread. */
export function isForSpreadOnly({ view }: Draft, alloc: Allocation): boolean {
  return alloc.rebalance === "spread" && !alloc.misplaced && !view.drain(alloc.nodeId);
}
