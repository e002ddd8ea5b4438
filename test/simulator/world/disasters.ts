import type { Agent } from "./agent.ts";
import { SECOND_MS } from "./clock.ts";
import type { ControlPlane } from "./control-plane.ts";
import { DATACENTERS } from "./sketches.ts";
import type { Snapshot } from "./store.ts";
import type { World } from "./world.ts";

/** The faults that strike a whole region at once. */
export class Disasters {
  /** An operator has cut a hold short in this run. */
  hasEndedHolds = false;
  readonly #world: World;
  readonly #plane: ControlPlane;
  readonly #agents: readonly Agent[];
  readonly #onRestore: () => void;
  #snapshot: Snapshot | undefined;
  #restoresDue = 0;

  constructor(world: World, plane: ControlPlane, agents: readonly Agent[], onRestore: () => void) {
    this.#world = world;
    this.#plane = plane;
    this.#agents = agents;
    this.#onRestore = onRestore;
  }

  /** Of every node, most of them, or one datacenter. */
  cutLink() {
    const { random } = this.#world;
    const datacenter = random.pick(DATACENTERS);
    const behind = random.pick([
      this.#agents,
      random.some(this.#agents, 0.8),
      this.#agents.filter(({ fingerprint }) => fingerprint.datacenter === datacenter),
    ]);
    this.#announce("many nodes silent");
    for (const agent of behind) if (agent.state === "up") agent.become("cut off");
  }

  /** Too few for the region to suspect its own link, so all their work is replaced. */
  cutPower() {
    this.#announce("many nodes off");
    for (const agent of this.#world.random.some(this.#agents, 0.3)) agent.become("off");
  }

  /** The nodes come back one by one. */
  mendLink() {
    const { random, clock } = this.#world;
    for (const agent of this.#agents) {
      clock.after(random.between(0, 30 * SECOND_MS), () => agent.state === "cut off" && agent.become("up"));
    }
  }

  endHolds() {
    this.hasEndedHolds = true;
    void this.#plane.send((engine) => engine.execute("endHolds", {}));
  }

  freeze() {
    this.#announce("frozen region");
    this.#plane.freeze(this.#world.random.pick([12, 50, 70, 400]) * SECOND_MS);
  }

  save() {
    if (this.#plane.storage.tables.cluster.size > 0) this.#snapshot = this.#plane.storage.save();
  }

  restore() {
    if (!this.#snapshot) return this.save();
    this.#announce("restore");
    this.#plane.restore(this.#snapshot);
    this.#onRestore();
  }

  /** All batch work that runs finishes between the snapshot and its restore. */
  restoreAfterWork() {
    const { random } = this.#world;
    this.save();
    for (const agent of this.#agents) {
      for (const run of agent.processes) if (run.job.Type.endsWith("batch")) agent.exit(run, "complete");
    }
    this.#restoreAfter(random.pick([1, 20]));
  }

  /** The operator notices after a while, and restores the latest snapshot. */
  emptyStore() {
    const { random } = this.#world;
    if (!this.#snapshot || random.chance(0.5)) this.save();
    const haveAllJoined = this.#agents.every((agent) => agent.hasJoined);
    if (!this.#snapshot || !haveAllJoined) return;
    this.#announce("emptied store");
    this.#plane.empty();
    this.#restoreAfter(random.pick([5, 40, 200]));
  }

  poison() {
    this.#announce("poisoned deadline");
    this.#plane.isPoisoned = true;
    this.#world.clock.after(100 * SECOND_MS, () => {
      this.#plane.isPoisoned = false;
    });
  }

  get areOver() {
    return this.#restoresDue === 0 && !this.#plane.isFrozen && !this.#plane.isPoisoned;
  }

  #restoreAfter(seconds: number) {
    this.#restoresDue++;
    this.#world.clock.after(seconds * SECOND_MS, () => {
      this.#restoresDue--;
      this.restore();
    });
  }

  #announce(fault: string) {
    this.#world.strikes(fault, 1);
  }
}
