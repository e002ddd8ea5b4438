import type { Allocation } from "../../model/allocation.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { Draft } from "../draft.ts";
import { type Demand, demandsOf } from "../placement/demand.ts";
import { failureOf } from "../placement/metrics.ts";
import { Search, type Site } from "../placement/search.ts";
import { Budget, costsNothing } from "../reconcile/budget.ts";
import { departureOf, surges } from "../reconcile/departure.ts";
import { isServing } from "../slot.ts";
import type { Timetable } from "./timetable.ts";

/** One group's allocations that could be moved, by index: those that serve, and are not about to be relieved. */
export function movablesOf(draft: Draft, { group }: Demand): Allocation[] {
  return draft
    .slotsOf(group.Name)
    .filter((slot) => slot.index < group.Count)
    .sort((a, b) => a.index - b.index)
    .flatMap(({ holder, successor, canary }) => [canary, successor ? undefined : holder])
    .filter((alloc): alloc is Allocation => isServing(alloc));
}

/** Books a place for each allocation of a job that has to leave its node, with the search that would place it. */
export class Mover {
  /** Why each allocation that was left has no place, by id. */
  readonly obstacles = new Map<string, string>();
  readonly #timetable: Timetable;

  constructor(timetable: Timetable) {
    this.#timetable = timetable;
  }

  /** True if it has left any of them. */
  book(job: JobRecord, mustLeave: (alloc: Allocation) => boolean): boolean {
    let hasLeftSome = false;
    this.#timetable.visit(job, (draft) => {
      for (const demand of demandsOf(draft.view.version(job.versionId)).values()) {
        const movables = movablesOf(draft, demand).filter((alloc) => !this.#timetable.wasBooked(alloc));
        const movers = movables.filter(mustLeave);
        if (movers.length === 0) continue;
        const leaving = movables.filter((alloc) => mustLeave(alloc) || departureOf(draft.view, alloc));
        this.#bookGroup(draft, demand, movers, new Set(leaving.map(({ id }) => id)));
        hasLeftSome ||= movers.some(({ id }) => this.obstacles.has(id));
      }
    });
    return hasLeftSome;
  }

  #bookGroup(draft: Draft, current: Demand, movers: readonly Allocation[], leaving: ReadonlySet<string>): void {
    const budget = new Budget(current.group, draft.slotsOf(current.group.Name), false);
    const { isStalled } = budget;
    const searches = new Map<Demand, Search>();
    const failures = new Map<Demand, string>();

    for (const alloc of movers) {
      if (isStalled && alloc.role === "holder" && !costsNothing(alloc)) {
        this.obstacles.set(alloc.id, budget.describe("move"));
        continue;
      }
      const demand = this.#timetable.demandOf(alloc);
      const search = searches.get(demand) ?? new Search(draft, demand, leaving);
      searches.set(demand, search);
      const site = siteFor(draft, search, alloc);
      if (site) {
        this.#timetable.move(draft, alloc, site);
        this.obstacles.delete(alloc.id);
      } else {
        if (!failures.has(demand)) failures.set(demand, failureOf(demand, search.measure(alloc.index), 1).summary);
        this.obstacles.set(alloc.id, `no place for it: ${failures.get(demand)}`);
      }
    }
  }
}

function siteFor(draft: Draft, search: Search, alloc: Allocation): Site | null {
  if (!surges(draft.view, alloc)) draft.amend(alloc, { desired: "stop" });
  const site = search.site({ index: alloc.index, excluded: alloc.nodeId });
  draft.restore(alloc);
  return site;
}
