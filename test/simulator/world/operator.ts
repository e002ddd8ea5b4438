import type { DrainSpec } from "../../../src/model/node.ts";
import type { NodeFingerprint } from "../../../src/model/protocol/registration.ts";
import type { CommandInput, CommandName } from "../../../src/region/commands.ts";
import type { QuestionInput, QuestionName } from "../../../src/region/questions.ts";
import { Agent, type Witness } from "./agent.ts";
import { SECOND_MS } from "./clock.ts";
import type { ControlPlane } from "./control-plane.ts";
import { Disasters } from "./disasters.ts";
import type { Random } from "./random.ts";
import * as sketches from "./sketches.ts";
import type { Theme, World } from "./world.ts";

const MAX_JOBS = 5;
const SIZES = {
  ordinary: { firstNodes: [3, 6], maxNodes: 8 },
  large: { firstNodes: [220, 300], maxNodes: 310 },
} as const;
/** Of a large run's jobs, other than the bulk. */
const LARGE_SCALE = 30;
export const EVERY_JOB = { namespaces: null, jobId: null };

/** Each run leans towards one of these. */
const THEMES = [
  { traits: ["canary", "autoRevert", "temper", "driver"], deeds: ["promote", "pause", "fail", "drain"] },
  { traits: ["priority", "memory", "network"], deeds: ["addJob", "configure", "drain"] },
  { traits: ["disk", "driver"], deeds: ["drain", "stopAllocation", "cutOff", "editJob"] },
  { traits: ["disconnect", "disk"], deeds: ["cutOff", "powerOff", "nodeReturns", "drain"] },
  { traits: ["spreads", "constraints"], deeds: ["setMeta", "moveNode", "addNode", "rebalance", "drain"] },
  { traits: ["spreads", "spreads", "count"], deeds: ["drain", "setMeta", "editJob"] },
  { traits: ["maxParallel", "migrateParallel", "spreads"], deeds: ["drain", "changeTemplate", "cordon", "uncordon"] },
  { traits: ["retries", "secondGroup"], deeds: ["endTask", "collect", "purgeNode", "powerOff", "writeVariable"] },
  { traits: ["disk", "disconnect"], deeds: ["cutLink", "cutLink", "mendLink", "freeze", "endHolds"] },
  { traits: ["disk", "disk", "count"], deeds: ["save", "restore", "restoreAfterWork", "emptyStore", "drain"] },
  { traits: ["disk", "count"], deeds: ["stopJob", "scaleJob", "collect", "deleteDisk", "poison", "drain"] },
  {
    traits: ["timeLimit", "retries"],
    deeds: ["retryJob", "dispatch", "stopJob", "endTask", "cutOff"],
    types: ["batch", "sysbatch"],
  },
] as const;

export function sketchDrain(random: Random): DrainSpec {
  return {
    deadlineMs: random.pick([0, 0, -1, 20 * SECOND_MS, 150 * SECOND_MS]),
    ignoreSystemJobs: random.chance(0.3),
    surge: random.chance(0.4),
    waitFor: random.some(["batch", "service"] as const, 0.15),
  };
}

/** Everything that people, machines and tasks do to a cluster. Like a real client, it reads from storage. */
export class Operator {
  readonly agents: Agent[] = [];
  /** The allocations that it has asked to have stopped. */
  readonly stopped = new Set<string>();
  /** The paths of the variables whose writes were acknowledged. */
  readonly acknowledged: string[] = [];
  /** The allocations whose disks it has asked to have deleted. */
  readonly deletedDisks = new Set<string>();
  /** The jobs that it has ever asked to have purged. */
  readonly purged = new Set<string>();
  readonly disasters: Disasters;
  readonly #world: World;
  readonly #plane: ControlPlane;
  readonly #witness: Witness;
  readonly #jobs: sketches.JobSketch[] = [];
  readonly #rivals = new Map<string, sketches.JobSketch>();
  /** Each run has its own few traits and deeds, as rare combinations come up more often among few. */
  readonly #traits: [string, ...string[]];
  readonly #theme: Theme;
  readonly #repertoire: string[];
  #bulk: sketches.JobSketch | undefined;

  constructor(world: World, plane: ControlPlane, witness: Witness, givenTheme?: Theme) {
    const { random } = world;
    this.#world = world;
    this.#plane = plane;
    this.#witness = witness;
    this.disasters = new Disasters(world, plane, this.agents, () => this.acknowledged.splice(0));
    const theme = givenTheme ?? random.pick<Theme>(THEMES);
    this.#traits = [
      "build",
      "build",
      "count",
      ...theme.traits,
      ...random.some(sketches.TRAITS, random.pick([0.1, 0.3, 0.7])),
    ];
    this.#theme = theme;
    const usual = ["editJob", "editJob", "editJob", "addJob", "promote", "endTask", "nodeReturns"];
    const others = random.some(Object.keys(this.#deeds), random.pick([0.1, 0.3, 1]));
    this.#repertoire = [...usual, ...theme.deeds, ...theme.deeds, ...others];
  }

  open() {
    void this.command("putNodePools", {
      pools: [{ name: "blue", description: "", meta: {}, algorithm: "spread", memoryOversubscription: null }],
    });
    const [least, most] = this.#size.firstNodes;
    for (let count = this.#world.random.between(least, most); count > 0; count--) this.#addNode();
    if (this.#repertoire.includes("configure")) this.#configure(this.#world.random);
    this.#addJob();
    this.#addJob();
  }

  join(fingerprint: NodeFingerprint) {
    this.agents.push(new Agent(this.#world, this.#plane, this.#witness, fingerprint));
  }

  /** Submits a new build of a service with thousands of allocations, until that is acknowledged. */
  async submitBulk() {
    this.#bulk ??= sketches.sketchBulk(this.#world.random);
    this.#bulk.groups[0].build = this.#world.random.id();
    const job = sketches.buildJob(this.#bulk);
    while (!(await this.command("registerJob", { job }))) await this.#world.clock.sleep(SECOND_MS);
  }

  act() {
    const name = this.#world.random.pick(this.#repertoire) as string;
    this.#world.count("operations");
    // Nobody works with a server that has lost its data.
    if (!this.#plane.isEmptied) this.#deeds[name]?.();
  }

  async command<Name extends CommandName>(name: Name, input: CommandInput<Name>) {
    this.#world.trace(() => `${name} ${JSON.stringify("job" in input ? (input.job as { ID: string }).ID : input)}`);
    const reply = await this.#plane.send((engine) => engine.execute(name, input));
    if (reply?.ok) this.#world.count(`command: ${name}`);
    return reply?.ok ? reply.value : undefined;
  }

  async ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>) {
    const reply = await this.#plane.send((engine) => engine.ask(name, input));
    if (reply?.ok) this.#world.count(`question: ${name}`);
    return reply?.ok ? reply.value : undefined;
  }

  /** A job that it has submitted, with one or two traits changed. */
  editedJob() {
    const { random } = this.#world;
    const sketch = random.pick(this.#jobs) as sketches.JobSketch;
    do sketches.editJob(random, sketch, random.pick(this.#traits));
    while (random.chance(0.3));
    this.#world.trace(() => `sketch ${JSON.stringify(sketch)}`);
    return sketches.buildJob(sketch);
  }

  /** Submits new builds of two bulky services with spreads, which any node suits. */
  submitRivals() {
    const { random } = this.#world;
    for (const id of ["rival1", "rival2"]) {
      const sketch = this.#rivals.get(id) ?? sketches.sketchRival(random, id);
      this.#rivals.set(id, sketch);
      sketch.groups[0].build = random.id();
      this.#world.trace(() => `sketch ${JSON.stringify(sketch)}`);
      void this.command("registerJob", { job: sketches.buildJob(sketch) });
    }
  }

  /** Gives a rebalance something to do. */
  unsettleLayout() {
    for (const deed of this.#world.random.some(["addNode", "setMeta", "moveNode", "uncordon"], 0.6))
      this.#deeds[deed]?.();
  }

  someNodeIds() {
    const { random } = this.#world;
    const ids = this.#plane.storage.records("node").map((node) => node.id);
    return [...new Set([random.pick(ids) ?? [], random.some(ids, 0.1)].flat())];
  }

  #with<T>(candidates: readonly T[], act: (chosen: T, random: Random) => unknown) {
    const chosen = this.#world.random.pick(candidates);
    if (chosen !== undefined) act(chosen, this.#world.random);
  }

  #withJob(act: (job: { namespace: string; jobId: string }, random: Random) => unknown) {
    this.#with(this.#plane.storage.records("job"), ({ namespace, jobId }, random) => act({ namespace, jobId }, random));
  }

  #withDeployment(act: (deploymentId: string, random: Random) => unknown) {
    const underWay = this.#plane.storage.records("deployment").filter(({ status }) => /running|paused/.test(status));
    this.#with(underWay, ({ id }, random) => act(id, random));
  }

  #withProcess(act: (agent: Agent, run: Agent["processes"][number], random: Random) => void) {
    this.#with(this.agents, (agent) => this.#with(agent.processes, (run, random) => act(agent, run, random)));
  }

  get #size() {
    return SIZES[this.#world.isLarge ? "large" : "ordinary"];
  }

  #addNode() {
    if (this.agents.length >= this.#size.maxNodes) return;
    this.join(sketches.sketchNode(this.#world.random, this.agents.length + 1));
  }

  #addJob() {
    if (this.#jobs.length >= MAX_JOBS) return;
    const { random } = this.#world;
    const traits = new Set([...random.some(this.#traits, 0.35), ...random.some(this.#theme.traits, 0.6)]);
    const sketch = sketches.sketchJob(random, `j${this.#jobs.length + 1}`, [...traits], this.#theme.types);
    if (this.#world.isLarge) Object.assign(sketch, { scale: LARGE_SCALE, sidecars: random.between(1, 2) });
    this.#jobs.push(sketch);
    this.#world.trace(() => `sketch ${JSON.stringify(sketch)}`);
    void this.command("registerJob", { job: sketches.buildJob(sketch) });
  }

  #setAgent(from: Agent["state"][], to: Agent["state"]) {
    const candidates = this.agents.filter(({ state }) => from.includes(state));
    this.#with(candidates, (agent) => {
      this.#world.trace(() => `${agent.fingerprint.name} is ${to}`);
      this.#world.count(`machine: ${to}`);
      agent.become(to);
    });
  }

  async #writeVariable() {
    const path = this.#world.random.id();
    const { era } = this.#plane;
    const written = await this.command("putVariable", { namespace: "default", path, sealedItems: "{}" });
    if (written && era === this.#plane.era && !this.#plane.isEmptied) this.acknowledged.push(path);
  }

  #setHealth(deploymentId: string, random: Random) {
    const members = this.#plane.storage.records("allocation").filter((alloc) => alloc.deploymentId === deploymentId);
    const ids = members.filter((alloc) => alloc.role && alloc.reported === "running").map(({ id }) => id);
    const [healthyIds, unhealthyIds] = random.chance(0.8) ? [ids, []] : [[], ids.slice(0, 1)];
    void this.command("setAllocationHealth", { deploymentId, healthyIds, unhealthyIds });
  }

  #configure(random: Random) {
    const [system, sysbatch, service, batch] = [0.7, 0.5, 0.6, 0.5].map((odds) => random.chance(odds));
    const config = {
      algorithm: random.pick(["binpack", "spread"] as const),
      preemption: { system: !!system, sysbatch: !!sysbatch, service: !!service, batch: !!batch },
      memoryOversubscription: false,
      rejectJobRegistration: false,
      pauseEvaluations: false,
    };
    void this.command("setSchedulerConfig", { config });
  }

  readonly #deeds: Record<string, () => unknown> = {
    addJob: () => this.#addJob(),
    editJob: () => this.command("registerJob", { job: this.editedJob() }),
    planJob: () => this.ask("planJob", { job: this.editedJob() }),
    explainJob: () => this.#withJob((job) => this.ask("explainJob", job)),
    stopJob: () =>
      this.#withJob((job, random) => {
        const purge = random.chance(0.4);
        if (purge) this.purged.add(job.jobId);
        return this.command("stopJob", {
          ...job,
          purge,
          children: !purge && random.chance(0.5),
          skipShutdownDelay: false,
        });
      }),
    retryJob: () =>
      this.#with(
        this.#plane.storage.records("job").filter(({ outcome }) => outcome),
        ({ namespace, jobId, versionId }, random) =>
          this.command("retryJobs", { runs: [{ namespace, jobId, versionId }], whole: random.chance(0.3) }),
      ),
    revertJob: () =>
      this.#with(this.#plane.storage.records("version"), ({ spec }) => this.command("registerJob", { job: spec })),
    setStability: () =>
      this.#with(this.#plane.storage.records("version"), (version, random) =>
        this.command("setStability", { version, stable: random.chance(0.7), otherStable: null }),
      ),
    scaleJob: () =>
      this.#withJob((job, random) => {
        const event = { message: "", error: false, meta: null };
        const count = random.between(0, 6) * (this.#world.isLarge ? LARGE_SCALE : 1);
        return this.command("scaleJob", { ...job, ...event, group: "a", count });
      }),
    forceReschedule: () => this.#withJob((job) => this.command("evaluateJob", { ...job, forceReschedule: true })),
    dispatch: () =>
      this.#withJob((job, random) => {
        const idempotencyToken = random.pick(["", "once"]);
        return this.command("dispatchJob", { ...job, payload: null, meta: {}, idempotencyToken, idPrefix: "" });
      }),
    forcePeriodic: () => this.#withJob((job) => this.command("forcePeriodic", job)),

    promote: () =>
      this.#withDeployment((deploymentId) => this.command("promoteDeployment", { deploymentId, groups: "all" })),
    pause: () =>
      this.#withDeployment((deploymentId, random) =>
        this.command("pauseDeployment", { deploymentId, pause: random.chance(0.6) }),
      ),
    fail: () => this.#withDeployment((deploymentId) => this.command("failDeployment", { deploymentId })),
    setHealth: () => this.#withDeployment((deploymentId, random) => this.#setHealth(deploymentId, random)),

    stopAllocation: () =>
      this.#withProcess((_, { assignment: { id: allocId, namespace, jobId } }) => {
        this.stopped.add(allocId);
        void this.command("stopAllocation", { namespace, jobId, allocId, skipShutdownDelay: false });
      }),
    endTask: () =>
      this.#withProcess((agent, run, random) => {
        const succeeds = random.chance(run.job.Type.endsWith("batch") ? 0.7 : 0.1);
        agent.exit(run, succeeds ? "complete" : "failed");
      }),
    changeTemplate: () =>
      this.#withJob(({ jobId }) => {
        for (const agent of this.agents) {
          for (const run of agent.processes) if (run.job.ID === jobId) agent.templateChanges(run);
        }
      }),

    addNode: () => this.#addNode(),
    cutOff: () => this.#setAgent(["up"], "cut off"),
    powerOff: () => this.#setAgent(["up", "cut off"], "off"),
    nodeReturns: () => this.#setAgent(["cut off", "off"], "up"),
    purgeNode: () => {
      const away = this.agents.filter(({ state }) => state !== "up" || this.#world.random.chance(0.05));
      this.#with(away, ({ fingerprint }) => this.command("purgeNode", { nodeId: fingerprint.id }));
    },
    moveNode: () =>
      this.#with(this.agents, (agent, random) => {
        const place = { pool: random.pick(sketches.POOLS), datacenter: random.pick(sketches.DATACENTERS) };
        agent.fingerprint = { ...agent.fingerprint, ...place };
      }),
    setMeta: () =>
      this.#with(this.someNodeIds(), (nodeId, random) =>
        this.command("applyNodeMeta", { nodeId, meta: { rack: random.pick([null, ...sketches.RACKS]) } }),
      ),
    cordon: () => this.command("setEligibility", { nodeIds: this.someNodeIds(), eligible: false, reason: "" }),
    uncordon: () => this.command("setEligibility", { nodeIds: this.someNodeIds(), eligible: true, reason: "" }),
    drain: () => {
      const spec = sketchDrain(this.#world.random);
      const nodeIds = this.someNodeIds();
      void this.command("setDrain", { nodeIds, spec, markEligible: false, meta: null });
      const reopen = () => this.command("setDrain", { nodeIds, spec: null, markEligible: true, meta: null });
      if (this.#world.random.chance(0.7)) this.#with([2, 10, 60, 200], (seconds) => this.#later(seconds, reopen));
    },
    previewDrain: () =>
      this.ask("previewDrain", { nodeIds: this.someNodeIds(), spec: sketchDrain(this.#world.random) }),
    rebalance: () => this.command("rebalance", EVERY_JOB),
    configure: () => this.#configure(this.#world.random),
    collect: () => this.command("collectGarbage", {}),
    writeVariable: () => this.#writeVariable(),
    deleteDisk: () =>
      this.#with(
        this.#plane.storage.records("allocation").filter(({ diskBytes, retired }) => diskBytes && !retired),
        ({ id: allocId }) => this.deletedDisks.add(allocId) && this.command("deleteDisk", { allocId }),
      ),

    cutLink: () => this.disasters.cutLink(),
    mendLink: () => this.disasters.mendLink(),
    endHolds: () => this.#world.random.chance(0.3) && this.disasters.endHolds(),
    freeze: () => this.disasters.freeze(),
    save: () => this.disasters.save(),
    restore: () => this.disasters.restore(),
    restoreAfterWork: () => this.disasters.restoreAfterWork(),
    emptyStore: () => this.disasters.emptyStore(),
    poison: () => this.disasters.poison(),
  };

  #later(seconds: number, act: () => unknown) {
    this.#world.clock.after(seconds * SECOND_MS, () => this.#world.stormy && act());
  }
}
