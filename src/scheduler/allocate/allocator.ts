import type { Allocation } from "../../model/allocation.ts";
import { causeOf, type PlacementFailure, type PlacementMetrics, type Want } from "../../model/evaluation.ts";
import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { NodeFacts } from "../../model/node.ts";
import { type Cap, inWords, type Reason } from "../../model/reasons.ts";
import type { MoveReservation } from "../../model/reservation.ts";
import { assignCores, assignPorts, resourcesNeeded, resourcesOf } from "../capacity/claims.ts";
import { type Demand, hasWritableVolume } from "../capacity/demand.ts";
import { asAllocated, chooseDevices } from "../capacity/device-choice.ts";
import type { Horizon } from "../capacity/ledger.ts";
import { holdsAs, type NodeLoad } from "../capacity/node-load.ts";
import { needsWhatIsStopping, shortages } from "../capacity/room.ts";
import { capOnRequest } from "./caps.ts";
import type { Draft } from "./draft.ts";
import { failureOf, measure } from "./metrics.ts";
import type { WaitingGroup } from "./openings.ts";
import { type FoundNode, type NodeQuery, Search } from "./search.ts";

/** For one new allocation. */
export interface Request extends NodeQuery {
  readonly demand: Demand;
  /** What it waits for if it is refused. */
  readonly kind: Want["kind"];
  /** It may be given what these hold, as it starts only after they have exited. */
  readonly takesOver: readonly Allocation[];
  /** Is called only for a grant. */
  readonly newId: () => string;
}

/** What a new allocation is given. Nothing has been changed for it yet. */
export interface Grant extends Pick<Allocation, "id" | "score" | "ports" | "cores" | "devices"> {
  readonly node: NodeFacts;
  readonly victims: readonly Allocation[];
  /** The ids of the allocations that still hold some of it. */
  readonly heldBy: readonly string[];
}

/** Why a gang cannot be placed whole: the first of its requests that was refused. */
export interface Shortfall {
  readonly group: string;
  /** For each of the gang's allocations. */
  readonly reason: Reason;
  /** Set if that is the reason. */
  readonly cap: Cap | undefined;
}

/** What came of one group's requests. */
export interface GroupOutcome {
  readonly metrics: PlacementMetrics | undefined;
  readonly failure: PlacementFailure | undefined;
  readonly wants: readonly Want[];
  /** The slots that lacked only a node's room. */
  readonly waiting: readonly WaitingGroup[];
}

/** Answers one group's requests: it grants a place, reserves one, or refuses and says why. */
export class Allocator {
  readonly #draft: Draft;
  readonly #leaving: ReadonlySet<string>;
  readonly #searches = { now: new Map<Demand, Search>(), "after-moves": new Map<Demand, Search>() };
  readonly #failures = new Map<Demand, PlacementFailure>();
  readonly #wants = new Map<string, Want>();
  /** A slot that is refused twice, as for an update and then for a repair, counts once. */
  readonly #refusedSlots = new Set<string | number>();
  readonly #waitingIndexes = new Map<Demand, number[]>();
  readonly #fullNodes: NodeLoad[] = [];
  #metrics: PlacementMetrics | undefined;

  /** `leaving` has the ids of the group's allocations that will not be in its final layout. */
  constructor(draft: Draft, leaving: ReadonlySet<string>) {
    this.#draft = draft;
    this.#leaving = leaving;
  }

  search(demand: Demand, horizon: Horizon): Search {
    const search = this.#searches[horizon].get(demand) ?? new Search(this.#draft, demand, this.#leaving, horizon);
    this.#searches[horizon].set(demand, search);
    return search;
  }

  /** Null if there is no place. Call `refuse` then, unless there is another way. */
  grant(request: Request): Grant | null {
    if (this.isCapped(request)) return null;
    const search = this.search(request.demand, "now");
    return this.#draft.supposingStopped(request.takesOver, () => {
      const found = search.find(request);
      if (!found) return null;
      this.#metrics ??= search.measure(request.index);
      return this.#draft.supposingStopped(found.victims, () => this.#assign(request, found));
    });
  }

  /** Keeps a place that a search of the cluster after its moves has found, for an allocation's next move. */
  reserve(alloc: Allocation, demand: Demand, { load, victims }: FoundNode): MoveReservation {
    const draft = this.#draft;
    const reservation: MoveReservation = {
      purpose: "move",
      turn: draft.ledger.reservations.nextTurn,
      namespace: alloc.namespace,
      jobId: alloc.jobId,
      group: alloc.group,
      allocId: alloc.id,
      fromNodeId: draft.whereaboutsOf(alloc).destinationId ?? alloc.nodeId,
      nodeId: load.node.id,
      ...resourcesNeeded(demand, alloc.index, load),
      ...(victims.length > 0 && { victims: victims.map(({ id }) => id) }),
      createIndex: 0,
      modifyIndex: 0,
    };
    draft.reserve(reservation);
    return reservation;
  }

  /** Records that a request has no place, and gives the reason. */
  refuse(request: Request): Reason {
    const { demand, index, only } = request;
    const cap = capOnRequest(this.#draft, request) ?? this.#searches.now.get(demand)?.modelCap;
    if (cap) {
      this.#fail(request, () => this.#measureCapped(request, cap), cap);
      return cap;
    }

    const search = this.search(demand, "now");
    return this.#draft.supposingStopped(request.takesOver, () => {
      const load = only === undefined ? undefined : this.#draft.ledger.load(only);
      if (load && !this.#refusedSlots.has(load.node.id)) this.#fullNodes.push(load);
      const failure = this.#fail(request, () => search.measure(index, load && [load]));
      return (load && shortages(demand, load, index)[0]) ?? causeOf(failure);
    });
  }

  /** Counts one more empty slot of a group that has just been refused a new allocation, without asking again. */
  refuseAlso(demand: Demand, index: number): void {
    this.#refusedSlots.add(index);
    if (this.#wants.has(wantKey(demand, "new", false))) this.#waitingIndexes.get(demand)?.push(index);
  }

  /** As `refuse`, where what is lacking is no node's room. */
  refuseEverywhere(request: Request, lacking: string): Reason {
    this.#fail({ ...request, kind: "anything" }, () => this.#exhaustedEverywhere(request, lacking));
    return { code: "message", text: lacking };
  }

  /** Refuses a request that might have a place, because the rest of its gang has none. */
  withhold(request: Request, { group, reason, cap }: Shortfall): Reason {
    const lacking = `all_at_once: room for group "${group}"`;
    this.#fail(request, () => this.#exhaustedEverywhere(request, lacking), cap);
    return reason;
  }

  /** Where several versions of the group were refused, the failure speaks of the current one. */
  outcome(current: Demand): GroupOutcome {
    const outcome = {
      metrics: this.#metrics,
      failure: undefined,
      wants: [...this.#wants.values()],
      waiting: Array.from(this.#waitingIndexes, ([demand, indexes]) => ({ demand, indexes })),
    };
    const failures = [...this.#failures];
    const reported = failures.find(([demand]) => demand === current) ?? failures[0];
    if (!reported) return outcome;
    const [demand, failure] = reported;
    // A system job's failure speaks only of the matching nodes that had no room.
    const metrics = this.#fullNodes.length > 0 ? measure(demand, this.#fullNodes, { index: 0 }) : failure;
    const counted = failureOf(demand, metrics, this.#refusedSlots.size);
    return { ...outcome, failure: failure.cause ? { ...counted, cause: failure.cause } : counted };
  }

  /** As `refuse`, for a gang. */
  shortfallOf(request: Request): Shortfall {
    const cap = capOnRequest(this.#draft, request) ?? undefined;
    const [group, cause] = [request.demand.group.Name, this.refuse(request)];
    return { group, cap, reason: cap ?? { code: "all-at-once", group, cause } };
  }

  isCapped(request: Request): boolean {
    return capOnRequest(this.#draft, request) !== null;
  }

  /** Nomad's clients have a place of their own for a quota, and show any other cap only as a dimension. */
  #measureCapped(request: Request, cap: Cap): PlacementMetrics {
    const metrics = this.#exhaustedEverywhere(request, inWords(cap));
    return cap.code === "quota" ? { ...metrics, nodesExhausted: 0, dimensionExhausted: {} } : metrics;
  }

  /** Metrics that count what is lacking as exhausted on every node that fits. */
  #exhaustedEverywhere({ demand, index }: Request, lacking: string): PlacementMetrics {
    const metrics = this.search(demand, "now").measure(index);
    const nodesExhausted = metrics.nodesEvaluated - metrics.nodesFiltered;
    const exhausted = { ...metrics, nodesExhausted, dimensionExhausted: { [lacking]: nodesExhausted } };
    if (!JOB_TYPES[demand.version.spec.Type].onEveryNode) return exhausted;
    // A system job's failure speaks only of the nodes that it matches.
    return { ...exhausted, nodesEvaluated: nodesExhausted, nodesFiltered: 0, constraintFiltered: {} };
  }

  #fail({ demand, kind, index, only }: Request, measured: () => PlacementMetrics, cap?: Cap): PlacementFailure {
    const { version, group } = demand;
    if (!cap && (kind === "new" || kind === "replacement") && !this.#refusedSlots.has(only ?? index)) {
      const indexes = this.#waitingIndexes.get(demand) ?? [];
      indexes.push(index);
      this.#waitingIndexes.set(demand, indexes);
    }
    this.#refusedSlots.add(only ?? index);
    const want = { versionId: version.id, group: group.Name, kind };
    this.#wants.set(wantKey(demand, kind, cap !== undefined), cap ? { ...want, capped: true } : want);
    const failure = this.#failures.get(demand) ?? { ...failureOf(demand, measured(), 1), ...(cap && { cause: cap }) };
    this.#failures.set(demand, failure);
    return failure;
  }

  #assign(request: Request, { load: found, score, victims }: FoundNode): Grant {
    const { demand, index, newId } = request;
    const draft = this.#draft;
    const { node } = found;
    const load = draft.ledger.load(node.id) ?? found;
    const id = newId();
    const [ports, cores] = [assignPorts(demand, load, id), assignCores(demand, load)];
    const devices = demand.requirements.devices.length > 0 ? this.#assignDevices(request, load) : undefined;
    if (load.stopping.count === 0) return { id, node, score, victims, ports, cores, devices, heldBy: [] };

    // Claims end on evidence: whoever still holds what it is given must have exited before it starts.
    const resources = resourcesOf({ index, ports, cores, devices }, demand, node);
    const needsTheirRoom = victims.length > 0 || needsWhatIsStopping(resources, load);
    const excludesItsOwn = demand.distinct.length > 0 || hasWritableVolume(demand);
    const heldBy = draft
      .allocationsOnNode(node.id)
      .filter((alloc) => holdsAs(alloc) === "stopping" && (needsTheirRoom || (excludesItsOwn && draft.isOwn(alloc))));
    return { id, node, score, victims, ports, cores, devices, heldBy: heldBy.map((alloc) => alloc.id) };
  }

  #assignDevices(request: Request, load: NodeLoad): Allocation["devices"] {
    const { node, stopping } = load;
    const held = this.search(request.demand, "now").deviceHolders(load, request);
    const { devices } = request.demand.requirements;
    const choices = chooseDevices(devices, node, { held, stopping }) ?? chooseDevices(devices, node, { held });
    if (!choices) throw new Error(`node ${node.name} has no devices left`);
    return choices.map(asAllocated);
  }
}

function wantKey({ version }: Demand, kind: Want["kind"], isCapped: boolean): string {
  return `${version.id} ${kind} ${isCapped}`;
}
