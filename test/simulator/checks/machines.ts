import type { PollReply } from "../../../src/model/replies/agent.ts";
import type { Agent } from "../world/agent.ts";
import { groupOf, type Run } from "../world/run.ts";
import type { Storage } from "../world/store.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";
import { requestsOf } from "./volumes.ts";

interface Surroundings {
  readonly storage: Storage;
  readonly agents: readonly Agent[];
  readonly era: number;
  readonly deletedDisks: ReadonlySet<string>;
}

const nameOf = ({ assignment: { jobId, group, id } }: Run) => `${jobId}.${group} ${id.slice(0, 6)}`;

/** Judges what really happens on the machines, whatever the records say. */
export class MachineWitness {
  readonly #world: World;
  readonly #surroundings: () => Surroundings;
  /** Allocations whose node has been silent, of which the region could have no evidence. */
  readonly #unheard = new Set<string>();
  /** Allocations whose node an operator purged, which gives up their claims. */
  readonly #disowned = new Set<string>();
  /** Allocations that have had a disk worth keeping. */
  readonly #hadDisk = new Set<string>();
  /** For each allocation whose disk another has taken, that one's id. */
  readonly #takenBy = new Map<string, string>();
  /** For each allocation that must not run beside the one before it, that one's id. */
  readonly #follows = new Map<string, string>();

  /** Those of them that wait even if that one's node falls silent. */
  readonly #waitsOutSilence = new Set<string>();

  constructor(world: World, surroundings: () => Surroundings) {
    this.#world = world;
    this.#surroundings = surroundings;
  }

  notice(decision: Decision) {
    for (const alloc of decision.allocations) {
      if (decision.node(alloc)?.status !== "ready") this.#unheard.add(alloc.id);
    }
    for (const { after } of decision.shifts) {
      if (decision.node(after)) continue;
      this.#disowned.add(after.id);
      this.#unheard.add(after.id);
    }
    for (const alloc of decision.placed) {
      const previous = decision.predecessorOf(alloc);
      if (!previous || (alloc.role !== "holder" && alloc.handover !== "prepared")) continue;
      this.#follows.set(alloc.id, previous.id);
      const isOnlyOne = decision.pinned(previous).group.Disconnect?.Replace === false;
      if (isOnlyOne && decision.node(previous)?.status === "ready") this.#waitsOutSilence.add(alloc.id);
    }
  }

  hears({ allocations }: PollReply, askedInEra: number) {
    const { storage, era } = this.#surroundings();
    if (askedInEra !== era) return;
    for (const [id, revision] of Object.entries(allocations)) {
      const stored = storage.tables.allocation.get(id)?.record;
      // One that is missing may have ended, and been collected, while the answer was on its way.
      const isStored = stored ? stored.revision >= revision : storage.hasHeld(id);
      this.#world.demand(isStored, "durability", () => `an agent hears of ${id} before it is stored`);
    }
  }

  starts(agent: Agent, run: Run) {
    const world = this.#world;
    if (this.#disowned.has(run.assignment.id)) return;
    const tenants = [...agent.processes.filter(({ assignment }) => !this.#disowned.has(assignment.id)), run];
    const lacking = scene.shortfall(
      agent.fingerprint,
      tenants.map((tenant) => ({ ...tenant.assignment, group: groupOf(tenant) })),
    );
    world.demand(!lacking, "rule 7", () => `${nameOf(run)} starts while others still hold its ${lacking}`);

    if (requestsOf(groupOf(run)).some(({ AccessMode }) => AccessMode.includes("single-writer")))
      world.count("single writers started");

    const previousId = this.#follows.get(run.assignment.id);
    const excused = this.#waitsOutSilence.has(run.assignment.id) ? this.#disowned : this.#unheard;
    if (previousId === undefined || excused.has(previousId)) return;
    const overlaps = this.#surroundings().agents.some(({ runs }) => runs.get(previousId)?.process);
    world.demand(!overlaps, "rule 7", () => `${nameOf(run)} starts while its predecessor still runs`);
  }

  deletesVolume(agent: Agent, name: string) {
    const users = agent.processes.filter((run) => requestsOf(groupOf(run)).some(({ Source }) => Source === name));
    const user = users.find(({ assignment }) => !this.#disowned.has(assignment.id));
    this.#world.demand(!user, "volumes", () => `volume ${name} is deleted while ${user && nameOf(user)} runs`);
  }

  takesDisk(agent: Agent, run: Run, data: string | undefined) {
    const world = this.#world;
    const { id, disk } = run.assignment;
    const isSticky = scene.isSticky({ job: run.job, group: groupOf(run) });
    if (isSticky) this.#hadDisk.add(id);
    if (!disk) {
      const hadOne = this.#follows.has(id) && isSticky;
      world.demand(!hadOne, "disks", () => `${nameOf(run)} is silently given an empty disk`);
      return;
    }
    world.count(`disks: ${disk.via}`);
    if (disk.via === "empty") {
      world.demand(disk.note, "disks", () => `${nameOf(run)} is not told why its disk is empty`);
    } else if (this.#hadDisk.has(disk.allocId) && !this.#unheard.has(disk.allocId) && !this.#unheard.has(id)) {
      const isInUse = agent.runs.get(disk.allocId)?.process !== undefined;
      world.demand(!isInUse, "disks", () => `${nameOf(run)} takes a disk that is still written to`);
      const isFound = data !== undefined || this.#wasDeleted(disk.allocId);
      world.demand(isFound, "disks", () => `${nameOf(run)} finds no ${disk.via} disk of ${disk.allocId}`);
    }
    if (data !== undefined) this.#takenBy.set(disk.allocId, id);
  }

  /** A restore brings back the record of a disk that an operator has deleted since, perhaps after it was handed on. */
  #wasDeleted(allocId: string): boolean {
    const heirId = this.#takenBy.get(allocId);
    return this.#surroundings().deletedDisks.has(allocId) || (heirId !== undefined && this.#wasDeleted(heirId));
  }
}
