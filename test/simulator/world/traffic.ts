import { usageReport } from "../../region/usage-reports.ts";
import type { Agent } from "./agent.ts";
import { SECOND_MS } from "./clock.ts";
import type { ControlPlane } from "./control-plane.ts";
import type { Theme, World } from "./world.ts";

/** What the operator leans towards while services scale themselves. */
export const SCALING_THEME: Theme = {
  traits: ["scaling", "scaling", "scaling", "scaling", "memory", "canary", "autoRevert", "progressDeadline"],
  deeds: ["scaleJob", "endTask", "drain", "cutOff", "promote", "promote", "restoreAfterWork"],
  types: ["service"],
};

export const REPORT_MS = 10 * SECOND_MS;
/** Between two deeds of the operator. A step needs a quiet minute now and then. */
export const SCALING_GAPS_MS = [100, 10 * SECOND_MS, 30 * SECOND_MS, 90 * SECOND_MS];

/** Puts a changing load on each job while the storm lasts, and has the agents report it. */
export class Traffic {
  /** By node, when a report of usage last reached the region. */
  readonly reportedAtMs = new Map<string, number>();
  readonly #world: World;
  readonly #plane: ControlPlane;
  readonly #agents: readonly Agent[];
  /** By job, the percent of a core that its processes share. */
  readonly #loads = new Map<string, number>();
  /** They poll, but send no usage. */
  readonly #mute = new Set<Agent>();

  constructor(world: World, plane: ControlPlane, agents: readonly Agent[]) {
    this.#world = world;
    this.#plane = plane;
    this.#agents = agents;
    world.clock.after(REPORT_MS, () => this.#round());
  }

  #round() {
    const { random, clock, stormy } = this.#world;
    if (!stormy) return;
    const jobIds = this.#agents.flatMap(({ processes }) => processes.map(({ job }) => job.ID));
    for (const jobId of new Set(jobIds)) {
      if (!this.#loads.has(jobId) || random.chance(0.15)) this.#loads.set(jobId, random.pick([0, 15, 40, 100]));
    }
    const shareOf = (jobId: string) => (this.#loads.get(jobId) ?? 0) / jobIds.filter((id) => id === jobId).length;
    for (const agent of this.#agents) {
      if (this.#world.strikes("no usage", 0.02)) this.#mute.add(agent);
      else if (random.chance(0.2)) this.#mute.delete(agent);
      if (agent.state !== "up" || this.#mute.has(agent)) continue;
      const tasks = agent.processes.map(({ assignment, job }) => ({
        allocId: assignment.id,
        cpuPercent: shareOf(job.ID),
      }));
      void this.#plane.send((engine) => {
        this.reportedAtMs.set(agent.fingerprint.id, clock.nowMs);
        return engine.reportUsage(agent.fingerprint.id, usageReport(tasks));
      });
    }
    clock.after(REPORT_MS, () => this.#round());
  }
}
