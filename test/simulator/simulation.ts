import type { Change } from "../../src/model/records.ts";
import type { State } from "../../src/region/state/state.ts";
import { BudgetAuditor } from "./checks/budgets.ts";
import { checkConverged } from "./checks/convergence.ts";
import { Decision } from "./checks/decision.ts";
import { checkIdle, checkReload } from "./checks/idle.ts";
import { MachineWitness } from "./checks/machines.ts";
import { MemoryWitness } from "./checks/memory.ts";
import { checkPlacements } from "./checks/placements.ts";
import { checkDrainPreview, checkPlan, checkRebalance } from "./checks/previews.ts";
import { isBatch, isMeantToRun, Scene } from "./checks/scene.ts";
import { SilenceAuditor } from "./checks/silence.ts";
import { checkStops } from "./checks/stops.ts";
import { describeChange } from "./trace.ts";
import type { Witness } from "./world/agent.ts";
import { SECOND_MS } from "./world/clock.ts";
import { ControlPlane, HEARTBEAT_TTL_MS } from "./world/control-plane.ts";
import { Operator } from "./world/operator.ts";
import { type Tracer, type Violation, World } from "./world/world.ts";

/** A run takes about a thousand. */
const MAX_STEPS = 20_000;

export interface Result {
  readonly seed: number;
  readonly steps: number;
  readonly violations: readonly Violation[];
  readonly counts: ReadonlyMap<string, number>;
}

class Violated extends Error {}

/** One seed's run: a storm of operations and faults, a calm in which the cluster must converge, then the previews. */
export class Simulation {
  readonly world: World;
  readonly operator: Operator;
  readonly #plane: ControlPlane;
  readonly #witness: MachineWitness;
  readonly #memory: MemoryWitness;
  readonly #silence: SilenceAuditor;
  readonly #budgets: BudgetAuditor;
  #steps = 0;
  #checkedIndex = 0;
  #lastDecisionMs = 0;
  /** While this names an occasion, no decision may touch an allocation or a deployment. */
  #expectingNothing: string | undefined;
  #deploymentsEnded = 0;

  private constructor(seed: number, tracer: Tracer | undefined) {
    this.world = new World(seed, tracer);
    this.#plane = new ControlPlane(this.world, (state, changes) => this.#judge(state, changes));
    this.#witness = new MachineWitness(this.world, () => ({
      storage: this.#plane.storage,
      agents: this.operator.agents,
      era: this.#plane.era,
      deletedDisks: this.operator.deletedDisks,
    }));
    this.#memory = new MemoryWitness(this.world, () => this.operator);
    this.#silence = new SilenceAuditor(this.world, this.#plane);
    this.#budgets = new BudgetAuditor(this.world);
    this.operator = new Operator(this.world, this.#plane, this.#witnesses());
  }

  #witnesses(): Witness {
    return {
      calls: (agent) => this.#silence.hear(agent),
      starts: (agent, run) => this.#witness.starts(agent, run),
      completes: (agent, run) => this.#memory.completes(agent, run),
      deletesDisk: (agent, run) => this.#memory.deletesDisk(agent, run),
      takesDisk: (agent, run, data) => {
        this.#witness.takesDisk(agent, run, data);
        this.#memory.takesDisk(agent, run, data);
      },
      hears: (agent, reply, era) => {
        this.#witness.hears(reply, era);
        this.#memory.hears(agent, reply);
      },
    };
  }

  static async run(seed: number, tracer?: Tracer): Promise<Result> {
    const simulation = new Simulation(seed, tracer);
    try {
      await simulation.#storm();
      await simulation.#calm();
      await simulation.#previews();
    } catch (error) {
      if (!(error instanceof Violated)) throw error;
    }
    const { violations, counts } = simulation.world;
    return { seed, steps: simulation.#steps, violations, counts };
  }

  scene() {
    return new Scene(this.#plane.engine.loop?.core.state as State);
  }

  /** Steps until a request has its answer. */
  async finish<T>(request: Promise<T>) {
    let isOver = false;
    void request.then(() => {
      isOver = true;
    });
    while (!isOver) await this.#step(Infinity);
    return request;
  }

  /** False if a deployment has ended on the way, which is a change that no preview promises to foresee. */
  async settleUnaided() {
    const ended = this.#deploymentsEnded;
    // A preview assumes that new allocations become healthy, which for some takes an operator's word.
    await this.#settle(() => this.#vouchForHealth());
    return ended === this.#deploymentsEnded;
  }

  async #storm() {
    const { random, clock } = this.world;
    this.operator.open();
    const gapsMs = random.pick([
      [5, 100, 2000, 6000],
      [30, 3000, 10_000, 40_000],
    ] as const);
    for (let operations = random.between(15, 55); operations > 0; operations--) {
      const untilMs = clock.nowMs + random.pick<number>(gapsMs);
      while (await this.#step(untilMs)) this.#plane.misbehave();
      if (random.chance(0.3)) await this.#evaluateAll();
      this.operator.act();
    }
  }

  async #calm() {
    const { world, operator } = this;
    while (!operator.disasters.areOver) await this.#pass(10 * SECOND_MS);
    world.stormy = false;
    world.trace(() => "the faults stop");
    for (const agent of operator.agents) agent.become("up");
    await this.#pass(HEARTBEAT_TTL_MS + 10 * SECOND_MS);
    await this.converge();
    await this.#expectNothing("an evaluation of every job", () => operator.command("evaluateAll", {}));
    await this.#expectNothing("a restart", async () => {
      this.#plane.restart();
      await operator.command("evaluateAll", {});
    });
    await this.#pass(HEARTBEAT_TTL_MS / 2);
    await this.finish(operator.command("collectGarbage", {}));
    await this.#expectNothing("a collection", () => operator.command("evaluateAll", {}));
  }

  async #previews() {
    const { world, operator } = this;
    await checkPlan(this);
    const hasRivals = world.random.chance(0.3);
    if (hasRivals) operator.submitRivals();
    await this.converge();
    operator.unsettleLayout();
    await this.#pass(HEARTBEAT_TTL_MS);
    if (hasRivals && world.random.chance(0.4)) operator.submitRivals();
    await this.converge();
    await checkRebalance(this);
    await this.converge();
    await checkDrainPreview(this);
    await this.converge();
  }

  async converge() {
    const { world, operator } = this;
    await this.#settle(() => this.#lendAHand());
    checkConverged(world, this.scene(), operator.agents);
    this.#memory.checkListed(this.scene());
    const lost = operator.acknowledged.find((path) => !this.#plane.storage.tables.variable.has(`default/${path}`));
    world.demand(!lost, "durability", () => `the acknowledged variable ${lost} is not stored`);
    this.#endIfViolated();
  }

  /** Does what only an operator or a task can: promotes, resumes, vouches for health, ends schedules and batch work. */
  #lendAHand() {
    const { operator } = this;
    const now = this.scene();
    for (const job of now.records.all("job")) {
      const { namespace, jobId } = job;
      if (job.periodic && !job.stop) {
        void operator.command("stopJob", { namespace, jobId, purge: false, skipShutdownDelay: false });
      }
      const { id: deploymentId = "", status, groups = {} } = now.deployment(job) ?? {};
      if (status === "paused") void operator.command("pauseDeployment", { deploymentId, pause: false });
      if (status !== "running") continue;
      if (Object.values(groups).some((group) => group.desiredCanaries > 0 && !group.promoted)) {
        void operator.command("promoteDeployment", { deploymentId, groups: "all" });
      }
    }
    this.#vouchForHealth();
    for (const agent of operator.agents) {
      for (const run of agent.processes) if (isBatch(run.job.Type)) agent.exit(run, "complete");
    }
  }

  #vouchForHealth() {
    const now = this.scene();
    for (const job of now.records.all("job")) {
      const { id: deploymentId = "", status } = now.deployment(job) ?? {};
      if (status !== "running") continue;
      const healthyIds = now.allocations
        .filter((alloc) => alloc.deploymentId === deploymentId && isMeantToRun(alloc) && !alloc.health)
        .filter((alloc) => alloc.reported === "running" && now.pinned(alloc).group.Update?.HealthCheck === "manual")
        .map(({ id }) => id);
      if (healthyIds.length === 0) continue;
      void this.operator.command("setAllocationHealth", { deploymentId, healthyIds, unhealthyIds: [] });
    }
  }

  async #settle(help: () => void) {
    do {
      if (this.#plane.engine.loop) help();
      await this.#pass(10 * SECOND_MS);
    } while (!this.#isAtRest());
  }

  #isAtRest() {
    const { nowMs } = this.world.clock;
    const isQuiet =
      nowMs - this.#lastDecisionMs >= 10 * SECOND_MS && !this.operator.agents.some(({ isBusy }) => isBusy);
    if (!isQuiet || !this.#plane.idleState()) return false;
    const { allocations, nodes, records } = this.scene();
    const deployments = [...records.all("deployment")].filter(({ status }) => status === "running");
    const deadlines = [
      ...allocations.map((alloc) => alloc.rescheduleAtMs),
      ...nodes.map((node) => node.drain?.deadlineAtMs),
      ...deployments.flatMap(({ groups }) => Object.values(groups).map((group) => group.progressByMs)),
    ];
    // Some deadlines are put off until a region that has been away has had time to hear from its nodes.
    const { graceUntilMs } = this.#plane.idleState() as State;
    return deadlines.every((atMs) => typeof atMs !== "number" || Math.max(atMs, graceUntilMs) < nowMs);
  }

  /** In the midst of the storm: a region that has caught up finds nothing to do when it looks at every job again. */
  async #evaluateAll() {
    if (!this.#plane.idleState() || this.#plane.isFrozen) return;
    this.#expectingNothing = "an evaluation of every job";
    this.world.clock.after(0, () => this.#plane.engine.execute("evaluateAll", {}));
    await this.#step(Infinity);
    this.#expectingNothing = undefined;
  }

  async #expectNothing(occasion: string, act: () => Promise<unknown>) {
    await this.#pass(SECOND_MS);
    this.#expectingNothing = occasion;
    await this.finish(act());
    await this.#pass(SECOND_MS);
    this.#expectingNothing = undefined;
  }

  async #pass(durationMs: number) {
    const untilMs = this.world.clock.nowMs + durationMs;
    while (await this.#step(untilMs));
  }

  async #step(untilMs: number) {
    const stepped = await this.world.clock.step(untilMs);
    this.#steps += Number(stepped);
    this.world.demand(this.#steps < MAX_STEPS, "convergence", () => "the cluster never comes to rest");
    const { storage } = this.#plane;
    const memory = storage.index > this.#checkedIndex ? this.#plane.idleState() : undefined;
    if (memory) {
      this.#checkedIndex = storage.index;
      checkReload(this.world, memory, storage);
      checkIdle(this.world, new Scene(memory));
    }
    this.#endIfViolated();
    return stepped;
  }

  #endIfViolated() {
    if (this.world.violations.length > 0) throw new Violated();
  }

  #judge(state: State, changes: readonly Change[]) {
    const { world } = this;
    world.count("decisions");
    this.#lastDecisionMs = world.clock.nowMs;
    for (const change of changes) {
      world.trace(() => describeChange(change));
      if (change.kind === "deployment" && /failed|successful/.test(change.record.status)) this.#deploymentsEnded++;
      world.demand(
        !isPlanned(change) || !this.#expectingNothing,
        "rule 3",
        () => `${this.#expectingNothing} changes ${describeChange(change)}`,
      );
    }
    const decision = new Decision(state, changes, world.clock.nowMs);
    this.#witness.notice(decision);
    this.#memory.notice(decision);
    this.#silence.check(decision, this.operator.disasters.hasEndedHolds);
    // What a node declares has happened already, and is no decision of the region's.
    if (this.#plane.isDeclaring) return;
    checkPlacements(world, decision);
    checkStops(world, decision, this.operator.stopped);
    this.#budgets.check(decision);
  }
}

/** The words in which a wait is explained may catch up, as nothing follows from them. */
function isPlanned({ kind, record, previous }: Change) {
  const incidental = { description: "", drainWait: "", modifiedAtMs: 0, modifyIndex: 0 };
  const substance = (of?: object) => JSON.stringify({ ...incidental, ...of, ...incidental });
  return (kind === "allocation" || kind === "deployment") && substance(record) !== substance(previous);
}

export function describeFailure({ seed, violations }: Result) {
  const lines = violations.map(({ promise, message }) => `seed ${seed} breaks "${promise}": ${message}`);
  return [...lines, `Replay it with: npm run simulate -- --seed ${seed}`].join("\n");
}
