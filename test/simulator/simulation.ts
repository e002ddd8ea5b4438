import type { Change } from "../../src/model/records.ts";
import type { State } from "../../src/region/state/state.ts";
import { AfterAuditor } from "./checks/after.ts";
import { BudgetAuditor } from "./checks/budgets.ts";
import { checkCaps, checkHeld } from "./checks/caps.ts";
import { checkConverged } from "./checks/convergence.ts";
import { Decision } from "./checks/decision.ts";
import { checkGangs } from "./checks/gangs.ts";
import { checkIdle, checkReload } from "./checks/idle.ts";
import { MachineWitness } from "./checks/machines.ts";
import { MemoryWitness } from "./checks/memory.ts";
import { OutcomeWitness } from "./checks/outcomes.ts";
import { checkPlacements } from "./checks/placements.ts";
import { checkDrainPreview, checkPlan, checkRebalance } from "./checks/previews.ts";
import { checkShelves, RowWitness } from "./checks/rows.ts";
import { checkScaling } from "./checks/scaling.ts";
import { Scene } from "./checks/scene.ts";
import { SilenceAuditor } from "./checks/silence.ts";
import { QueueAuditor } from "./checks/starvation.ts";
import { checkStops } from "./checks/stops.ts";
import { MAX_STEPS, THEMES } from "./scenarios.ts";
import { describeChange } from "./trace.ts";
import type { Witness } from "./world/agent.ts";
import { Capping } from "./world/capping.ts";
import { SECOND_MS } from "./world/clock.ts";
import { ControlPlane, HEARTBEAT_TTL_MS } from "./world/control-plane.ts";
import { Equipment } from "./world/equipment.ts";
import { FanOut } from "./world/fan-out.ts";
import { lendAHand, vouchForHealth } from "./world/helping-hand.ts";
import { Operator } from "./world/operator.ts";
import { Pipeline } from "./world/pipeline.ts";
import { Questioner, type Questioning } from "./world/questions.ts";
import { Stream } from "./world/stream.ts";
import { SCALING_GAPS_MS, Traffic } from "./world/traffic.ts";
import { Volumes } from "./world/volumes.ts";
import { type Scenario, type Theme, type Tracer, type Violation, World } from "./world/world.ts";

/** In a large run, the checks that read every record skip this many occasions on which little has happened. */
const LARGE_RUN_STRIDE = 25;

export interface Options {
  readonly scenario?: Scenario;
  readonly theme?: Theme;
  readonly tracer?: Tracer;
  readonly questioning?: Questioning;
  readonly onDecision?: (changes: readonly Change[]) => void;
}

export interface Result {
  readonly seed: number;
  readonly scenario: Scenario;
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
  readonly #outcomes: OutcomeWitness;
  readonly #rows: RowWitness;
  readonly #silence: SilenceAuditor;
  readonly #budgets: BudgetAuditor;
  readonly #questioner: Questioner;
  readonly #onDecision: Options["onDecision"];
  readonly #after: AfterAuditor | undefined;
  readonly #traffic: Traffic | undefined;
  #queue: QueueAuditor | undefined;
  #steps = 0;
  readonly #occasions = { routine: 0, idle: 0 };
  #checkedIndex = 0;
  #lastDecisionMs = 0;
  /** While this names an occasion, no decision may touch an allocation or a deployment. */
  #expectingNothing: string | undefined;
  #deploymentsEnded = 0;

  private constructor(seed: number, { scenario = "ordinary", theme, tracer, questioning, onDecision }: Options) {
    this.world = new World(seed, scenario, tracer);
    this.#questioner = new Questioner(this.world, seed, questioning);
    this.#plane = new ControlPlane(this.world, (state, changes) => this.#judge(state, changes), this.#questioner);
    this.#onDecision = onDecision;
    this.#witness = new MachineWitness(this.world, () => ({
      storage: this.#plane.storage,
      agents: this.operator.agents,
      era: this.#plane.era,
      deletedDisks: this.operator.deletedDisks,
    }));
    this.#memory = new MemoryWitness(this.world, () => this.operator);
    this.#outcomes = new OutcomeWitness(this.world);
    this.#rows = new RowWitness(this.world);
    this.#silence = new SilenceAuditor(this.world, this.#plane);
    this.#budgets = new BudgetAuditor(this.world);
    this.#after = scenario === "pipeline" ? new AfterAuditor(this.world, () => this.#plane.era) : undefined;
    this.operator = new Operator(this.world, this.#plane, this.#witnesses(), THEMES[scenario] ?? theme);
    this.#traffic = scenario === "scaling" ? new Traffic(this.world, this.#plane, this.operator.agents) : undefined;
  }

  #witnesses(): Witness {
    return {
      calls: (agent) => this.#silence.hear(agent),
      starts: (agent, run) => {
        this.#witness.starts(agent, run);
        this.#rows.starts(run);
      },
      completes: (agent, run) => {
        this.#memory.completes(agent, run);
        this.#rows.completes(run);
        this.#outcomes.completes(run);
        this.#after?.completes(run);
      },
      deletesVolume: (agent, name) => this.#witness.deletesVolume(agent, name),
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

  static async run(seed: number, options: Options = {}): Promise<Result> {
    const simulation = new Simulation(seed, options);
    const { scenario, violations, counts } = simulation.world;
    try {
      if (scenario === "fan-out") await simulation.#fanOut();
      else await (scenario === "queue" ? simulation.#stream() : simulation.#storm());
      await simulation.#calm();
      simulation.#rows.checkNoneLost();
      if (scenario !== "queue" && scenario !== "fan-out") await simulation.#previews();
    } catch (error) {
      if (!(error instanceof Violated)) throw error;
    }
    return { seed, scenario, steps: simulation.#steps, violations, counts };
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
    await this.#settle(() => vouchForHealth(this.operator, this.scene()));
    return ended === this.#deploymentsEnded;
  }

  async #storm() {
    const { random, isLarge } = this.world;
    const capping = this.world.scenario === "caps" ? new Capping(this.world, this.operator) : undefined;
    this.operator.open();
    capping?.open();
    const equipment = this.world.scenario === "devices" ? new Equipment(this.world, this.operator) : undefined;
    equipment?.open();
    const storage = () => this.#plane.storage;
    const volumes = this.world.scenario === "volumes" ? new Volumes(this.world, this.operator, storage) : undefined;
    volumes?.open();
    if (isLarge) await this.#upheavals();
    const pipeline = this.#after && new Pipeline(this.world, this.operator, this.#plane.storage);
    pipeline?.open();
    const gapsMs = random.pick([
      [5, 100, 2000, 6000],
      [30, 3000, 10_000, 40_000],
    ] as const);
    for (let operations = isLarge ? 20 : random.between(15, 55); operations > 0; operations--) {
      await this.#endure(random.pick<number>(this.#traffic ? SCALING_GAPS_MS : gapsMs));
      if (random.chance(0.3)) await this.#evaluateAll();
      this.operator.act();
      capping?.act();
      equipment?.act();
      volumes?.act();
      if (!this.#plane.isEmptied) pipeline?.act();
    }
  }

  /** Changes too large for one slice or one commit. The storm begins while the last is under way. */
  async #upheavals() {
    const { operator, world } = this;
    await this.#endure(2 * SECOND_MS);
    await this.finish(operator.submitBulk());
    await this.#endure(world.random.pick([100, 10 * SECOND_MS]));
    operator.disasters.cutPower();
    await this.#endure(HEARTBEAT_TTL_MS + world.random.pick([-10, 10]) * SECOND_MS);
    await this.finish(operator.submitBulk());
  }

  /** Small jobs keep coming until each large one has been placed, or is promised nothing. */
  async #stream() {
    const { random } = this.world;
    const stream = new Stream(this.world, this.operator, this.#plane.storage);
    const queue = new QueueAuditor(this.world);
    const hasLargeWaiting = () => queue.promised.some(({ job }) => job.jobId.startsWith("large"));
    this.#queue = queue;
    stream.open();
    for (let turn = 0; turn < 40 || hasLargeWaiting(); turn++) {
      await this.#endure(random.between(500, 5 * SECOND_MS));
      stream.topUp();
      if (turn === 10 || (turn > 10 && turn < 35 && random.chance(0.06))) stream.submitLarge();
      if (random.chance(turn < 40 ? 0.12 : 0.02)) stream.interfere();
      if (this.world.strikes("restart", 0.03)) this.#plane.restart();
    }
  }

  #fanOut() {
    return new FanOut(this.world, this.operator, this.#plane, this.#rows).run((ms) => this.#endure(ms));
  }

  async #endure(durationMs: number) {
    const untilMs = this.world.clock.nowMs + durationMs;
    while (await this.#step(untilMs)) this.#plane.misbehave();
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
    await this.#settle(() => lendAHand(operator, this.scene()));
    checkConverged(world, this.scene(), operator.agents);
    this.#memory.checkListed(this.scene());
    this.#after?.checkAtRest(this.scene(), operator.purged);
    const lost = operator.acknowledged.find((path) => !this.#plane.storage.tables.variable.has(`default/${path}`));
    world.demand(!lost, "durability", () => `the acknowledged variable ${lost} is not stored`);
    this.#endIfViolated();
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
    const mayGoOn = this.#steps < MAX_STEPS[this.world.scenario];
    this.world.demand(mayGoOn, "convergence", () => "the cluster never comes to rest");
    this.#questioner.maybeAsk(this.#plane.engine.loop?.core);
    const { storage } = this.#plane;
    const memory = storage.index > this.#checkedIndex ? this.#plane.idleState() : undefined;
    if (memory) this.#checkedIndex = storage.index;
    if (memory && !this.#skips("idle")) {
      checkReload(this.world, memory, storage);
      checkShelves(this.world, storage);
      checkIdle(this.world, new Scene(memory));
      if (this.world.scenario === "caps") checkHeld(this.world, new Scene(memory));
    }
    this.#endIfViolated();
    return stepped;
  }

  #skips(occasion: "routine" | "idle") {
    return this.world.isLarge && this.#occasions[occasion]++ % LARGE_RUN_STRIDE > 0;
  }

  #endIfViolated() {
    if (this.world.violations.length > 0) throw new Violated();
  }

  #judge(state: State, changes: readonly Change[]) {
    const { world } = this;
    world.count("decisions");
    this.#onDecision?.(changes);
    this.#lastDecisionMs = world.clock.nowMs;
    for (const change of changes) {
      world.trace(() => describeChange(change));
      if (change.kind === "deployment" && /failed|successful/.test(change.record.status)) this.#deploymentsEnded++;
      world.demand(
        !this.#expectingNothing || !isPlanned(change),
        "rule 3",
        () => `${this.#expectingNothing} changes ${describeChange(change)}`,
      );
    }
    const decision = new Decision(state, changes, world.clock.nowMs);
    if (!this.#plane.isDeclaring) this.#budgets.check(decision);
    this.#outcomes.check(decision, changes);
    if (decision.isRoutine && this.#skips("routine")) return;
    this.#after?.check(decision, changes, this.#plane.isDeclaring);
    this.#witness.notice(decision);
    this.#memory.notice(decision);
    // No poll reaches a stale instance, and nothing that it makes of that can be committed.
    if (state === this.#plane.engine.loop?.core.state)
      this.#silence.check(decision, this.operator.disasters.hasEndedHolds);
    // What a node declares has happened already, and is no decision of the region's.
    if (this.#plane.isDeclaring) return;
    checkPlacements(world, decision);
    checkGangs(world, decision);
    checkStops(world, decision, this.operator.stopped);
    if (world.scenario === "caps") checkCaps(world, decision);
    if (this.#traffic) checkScaling(world, decision, this.#traffic);
    this.#queue?.check(decision);
  }
}

/** The words in which a wait is explained may catch up, as nothing follows from them. */
function isPlanned({ kind, record, previous }: Change) {
  const incidental = { description: "", drainWait: "", modifiedAtMs: 0, modifyIndex: 0 };
  const substance = (of?: object) => JSON.stringify({ ...incidental, ...of, ...incidental });
  return (kind === "allocation" || kind === "deployment") && substance(record) !== substance(previous);
}

export function describeFailure({ seed, scenario, violations }: Result) {
  const flags = violations.some(({ promise }) => promise === "harmless previews") ? " --twice" : "";
  const choice = scenario === "ordinary" ? "" : ` --scenario ${scenario}`;
  const lines = violations.map(({ promise, message }) => `seed ${seed} breaks "${promise}": ${message}`);
  return [...lines, `Replay it with: npm run simulate -- --seed ${seed}${choice}${flags}`].join("\n");
}
