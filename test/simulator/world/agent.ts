import type { Job } from "../../../src/model/job/job.ts";
import type { Declaration, Declared } from "../../../src/model/protocol/declaration.ts";
import type { PollRequest } from "../../../src/model/protocol/poll.ts";
import type { NodeFingerprint } from "../../../src/model/protocol/registration.ts";
import type { AllocationReport } from "../../../src/model/protocol/report.ts";
import type { NodeView, PollReply } from "../../../src/model/replies/agent.ts";
import { SECOND_MS } from "./clock.ts";
import type { ControlPlane } from "./control-plane.ts";
import { declarationOf, firstReport, groupOf, hasEnded, hasKeptDisk, type Run } from "./run.ts";
import { Shed } from "./shed.ts";
import type { World } from "./world.ts";

/** Judges what is about to happen on a machine. */
export interface Witness {
  starts(agent: Agent, run: Run): void;
  takesDisk(agent: Agent, run: Run, data: string | undefined): void;
  deletesDisk(agent: Agent, run: Run): void;
  deletesVolume(agent: Agent, name: string): void;
  completes(agent: Agent, run: Run): void;
  /** A request of its has reached the region. */
  calls(agent: Agent): void;
  hears(agent: Agent, reply: PollReply, era: number): void;
}

type Action = readonly [name: string, delayMs: number, act: () => void];

/** A machine and its agent, which knows only what the poll tells it and keeps its own truth. */
export class Agent {
  fingerprint: NodeFingerprint;
  readonly runs = new Map<string, Run>();
  state: "up" | "cut off" | "off" = "up";
  readonly shed: Shed;
  readonly #world: World;
  readonly #plane: ControlPlane;
  readonly #witness: Witness;
  readonly #unreported = new Set<Run>();
  #isReporting = false;
  #registered: string | undefined;
  #request: PollRequest = { known: {}, nodeRevision: 0, watches: {} };
  #hasContact = false;
  #outageSinceMs: number | undefined;
  #clusterId: string | undefined;
  #boots = 0;
  /** The allocations whose folders it has collected. */
  readonly #finished: Declared[] = [];
  /** Those that it is declaring, or has declared and not seen listed since. */
  readonly #declared = new Set<Run>();
  /** Ends the wait of a loop that has paused while the machine is away. */
  #wakers: (() => void)[] = [];

  constructor(world: World, plane: ControlPlane, witness: Witness, fingerprint: NodeFingerprint) {
    this.#world = world;
    this.#plane = plane;
    this.#witness = witness;
    this.fingerprint = fingerprint;
    this.shed = new Shed(world, plane, this);
    void this.#keepPolling();
  }

  get processes() {
    return [...this.runs.values()].filter((run) => run.process);
  }

  get hasJoined() {
    return this.#clusterId !== undefined;
  }

  get isBusy() {
    if (this.shed.isBusy) return true;
    return this.#isReporting || !this.#hasContact || [...this.runs.values()].some((run) => run.next);
  }

  become(state: Agent["state"]) {
    this.state = state;
    if (state === "up") for (const wake of this.#wakers.splice(0)) wake();
    else this.#outageSinceMs ??= this.#world.clock.nowMs;
    if (state === "off") {
      this.#boots++;
      this.#hasContact = false;
      for (const run of this.runs.values()) run.process = undefined;
    }
    this.review();
  }

  /** The process ends by itself, and its restart policy has nothing more to try. */
  exit(run: Run, status: "complete" | "failed") {
    if (status === "complete" && run.process && run.assignment.action !== "stop") this.#witness.completes(this, run);
    run.process = undefined;
    this.#update(run, { status, services: [], restartWanted: 0 });
  }

  templateChanges(run: Run) {
    this.#update(run, { restartWanted: run.assignment.restartGranted + 1 });
  }

  review() {
    for (const run of this.runs.values()) this.#schedule(run);
  }

  async #online() {
    while (this.state !== "up") await new Promise<void>((wake) => this.#wakers.push(wake));
  }

  async #keepPolling() {
    for (;;) {
      await this.#online();
      if (this.#registered !== this.#identity()) {
        await this.#register();
        continue;
      }
      const request = this.#request;
      let era = 0;
      const reply = await this.#plane.send((engine) => {
        era = this.#plane.era;
        this.#witness.calls(this);
        return engine.poll(this.fingerprint.id, request);
      }, false);
      if (reply?.ok && this.state === "up" && this.#registered === this.#identity()) {
        this.#witness.hears(this, reply.value, era);
        if (reply.value.node.declare) await this.#declareSinceSnapshot(reply.value.node);
        else this.#obey(reply.value);
        continue;
      }
      if (reply?.ok === false && reply.status === 404) this.#registered = undefined;
      this.#request = { ...request, nodeRevision: 0 };
      await this.#world.clock.sleep(SECOND_MS);
    }
  }

  #identity() {
    const { pool, datacenter, devices, attributes } = this.fingerprint;
    return JSON.stringify([pool, datacenter, devices, attributes, this.#boots]);
  }

  /** It takes the part of the Worker too, which reads the former node, and finds that an earlier boot no longer polls. */
  async #register() {
    const identity = this.#identity();
    const { id } = this.fingerprint;
    const machine = { id, boot: String(this.#boots) };
    const reply = await this.#plane.send((engine) => {
      const former = this.#plane.storage.tables.formerNode.get(id)?.record;
      const arrival = { clusterId: this.#clusterId, former, isUnanswered: true } as const;
      this.#witness.calls(this);
      return engine.execute("registerNode", { ...this.fingerprint, machine, arrival });
    }, false);
    this.#request = { known: {}, nodeRevision: 0, watches: {} };
    this.#declared.clear();
    if (!reply?.ok) return this.#world.clock.sleep(5 * SECOND_MS);
    this.#registered = identity;
    this.#clusterId = reply.value.clusterId;
  }

  async #declare(declaration: Omit<Declaration, "job">, job: Job | null = null) {
    await this.#online();
    const input = { ...declaration, job, nodeId: this.fingerprint.id };
    return (await this.#plane.send((engine) => engine.execute("declareAllocations", input)))?.ok;
  }

  async #declareSinceSnapshot({ restoreId, declare }: NodeView) {
    this.#registered = undefined;
    const isNews = ({ id, createIndex }: Declared) =>
      declare?.allocIds.includes(id) || createIndex > (declare?.afterIndex ?? 0);
    const past = [...this.#finished];
    for (const run of [...this.runs.values()]) {
      const declared = declarationOf(run);
      if (!declared.presence) past.push(declared);
      else if (await this.#declare({ allocations: [declared], restoreId }, run.job)) this.#update(run, {});
      else return;
    }
    await this.#declare({ allocations: past.filter(isNews), restoreId, isLast: true });
  }

  async #declareUnlisted(run: Run) {
    this.#declared.add(run);
    while (this.#declared.has(run) && declarationOf(run).presence) {
      if (await this.#declare({ allocations: [declarationOf(run)] }, run.job)) return this.#update(run, {});
      await this.#world.clock.sleep(5 * SECOND_MS);
    }
  }

  #obey(reply: PollReply) {
    this.#hasContact = true;
    this.#outageSinceMs = undefined;
    this.#request = { known: reply.allocations, nodeRevision: reply.node.revision, watches: {} };
    for (const [id, run] of this.runs) {
      run.isUnlisted = !(id in reply.allocations);
      if (!run.isUnlisted) this.#declared.delete(run);
      else if (!declarationOf(run).presence) {
        // It collects a folder as early as it may, so that a disk which the region lets go too soon is missed.
        this.#finished.push(declarationOf(run));
        this.runs.delete(id);
      } else if (!this.#declared.has(run)) void this.#declareUnlisted(run);
    }
    if (reply.volumes) this.shed.obey(reply.volumes, ({ name }) => this.#witness.deletesVolume(this, name));
    // Their order is that of the region's memory, which a preview may alter.
    for (const assignment of [...reply.assignments].sort((a, b) => (a.id < b.id ? -1 : 1))) {
      const job = reply.jobs[assignment.versionId] as Job;
      const run = this.runs.get(assignment.id) ?? { assignment, job, report: firstReport(assignment.id) };
      const isRestored = assignment.restoreId !== run.assignment.restoreId;
      this.runs.set(assignment.id, Object.assign(run, { assignment, job }));
      this.#watchTime(run);
      this.#update(run, isRestored ? { upload: null } : {});
    }
    this.review();
  }

  #watchTime(run: Run) {
    const { clock } = this.#world;
    const limitNs = groupOf(run).MaxRunDuration;
    const leftMs = limitNs && Math.max(0, limitNs / 1e6 - (run.assignment.ageMs ?? 0));
    run.deadlineMs = leftMs === undefined ? undefined : clock.nowMs + leftMs;
    if (leftMs !== undefined) clock.after(leftMs, () => this.#schedule(run));
  }

  #timeOut(run: Run) {
    run.process = undefined;
    this.#update(run, { status: "complete", timedOut: true, services: [], restartWanted: 0 });
  }

  #update(run: Run, facts: Partial<AllocationReport>) {
    run.report = { ...run.report, ...facts, sequence: run.report.sequence + 1 };
    run.report.diskBytes = hasKeptDisk(run) ? 1 : null;
    this.#unreported.add(run);
    this.#schedule(run);
    if (!this.#isReporting) void this.#keepReporting();
  }

  async #keepReporting() {
    const world = this.#world;
    this.#isReporting = true;
    while (this.#unreported.size > 0) {
      await this.#online();
      const runs = [...this.#unreported];
      const input = { nodeId: this.fingerprint.id, reports: runs.map((run) => run.report) };
      const send = () => this.#plane.send((engine) => engine.execute("reportAllocations", input));
      this.#unreported.clear();
      if (world.strikes("report repeated late", 0.05)) world.clock.after(world.random.between(1, 40_000), send);
      if ((await send())?.ok) continue;
      for (const run of runs) this.#unreported.add(run);
      await world.clock.sleep(2 * SECOND_MS);
    }
    this.#isReporting = false;
  }

  #schedule(run: Run) {
    const action = this.state === "off" ? undefined : this.#nextAction(run);
    if (action?.[0] === run.next?.name) return;
    run.next?.cancel();
    run.next = undefined;
    if (!action) return;
    const [name, delayMs, act] = action;
    const cancel = this.#world.clock.after(delayMs, () => {
      this.#world.trace(() => `${this.fingerprint.name} ${run.assignment.id.slice(0, 6)}: ${name}`);
      run.next = undefined;
      act();
    });
    run.next = { name, cancel };
  }

  #nextAction(run: Run): Action | undefined {
    const { random, clock } = this.#world;
    const { assignment, report } = run;
    if (hasEnded(run)) {
      if (assignment.discardDisk && hasKeptDisk(run))
        return ["discard", random.between(5, 500), () => this.#discard(run)];
      const uploads = assignment.uploadDisk && !report.upload && this.state === "up";
      return uploads ? ["upload", random.between(50, 8000), () => this.#upload(run)] : undefined;
    }
    if (assignment.action === "stop") {
      return ["stop", run.process ? random.pick([20, 500, 5000, 15_000]) : 5, () => this.exit(run, "complete")];
    }
    // In the calm, where previews are compared with what follows, batch work ends only when it is told to.
    if (this.#world.stormy && (run.deadlineMs ?? Infinity) <= clock.nowMs)
      return ["time out", run.process ? random.pick([5, 500]) : 0, () => this.#timeOut(run)];
    const cutOffNs = groupOf(run).Disconnect?.StopOnClientAfter;
    if (cutOffNs && this.#outageSinceMs !== undefined && run.process) {
      const status = run.job.Type === "batch" ? "failed" : "complete";
      return ["stop alone", this.#outageSinceMs + cutOffNs / 1e6 - clock.nowMs, () => this.exit(run, status)];
    }
    if (assignment.action === "prepare") {
      if (report.prepared) return undefined;
      return ["prepare", random.between(5, 6000), () => this.#update(run, { prepared: true })];
    }
    if (!run.process)
      return this.#hasContact && !run.isUnlisted
        ? ["start", random.between(5, 1500), () => this.#start(run)]
        : undefined;
    if (report.restartWanted > 0 && report.restartWanted <= assignment.restartGranted) {
      return ["restart", random.between(5, 1500), () => this.#update(run, { restartWanted: 0 })];
    }
    return this.#nextVerdict(run);
  }

  /** A task's `TEMPER` makes it crash or fail its checks while there are faults, and `RUNS_FOR_MS` makes it finish. */
  #nextVerdict(run: Run): Action | undefined {
    const { random, stormy } = this.#world;
    const { TEMPER, RUNS_FOR_MS } = groupOf(run).Tasks[0]?.Env ?? {};
    if (RUNS_FOR_MS) {
      const [leastMs = 0, mostMs = 0] = RUNS_FOR_MS.split("-").map(Number);
      return ["finish", random.between(leastMs, mostMs), () => this.exit(run, "complete")];
    }
    const temper = stormy ? TEMPER : undefined;
    if (temper === "crashes") return ["crash", random.between(100, 3000), () => this.exit(run, "failed")];

    const policy = run.assignment.health;
    if (!policy || policy.check === "manual") return undefined;
    const { epoch } = policy;
    const healthy = temper !== "sick";
    const judged = run.report.health?.epoch === epoch ? run.report.health.healthy : undefined;
    if (judged === true || judged === healthy) return undefined;
    const delayMs = healthy ? policy.minHealthyMs : policy.deadlineMs;
    return [`healthy=${healthy} in epoch ${epoch}`, delayMs, () => this.#update(run, { health: { epoch, healthy } })];
  }

  #start(run: Run) {
    const { id, disk, jobId, ports } = run.assignment;
    if (!run.report.diskReceived) {
      const source = disk?.via === "local" ? this.runs.get(disk.allocId) : undefined;
      const data = disk?.via === "download" ? this.#plane.storage.disks.get(disk.allocId) : source?.data;
      this.#witness.takesDisk(this, run, data);
      if (source) source.data = undefined;
      // Each allocation adds to what it is given.
      run.data = `${data ?? ""}/${id}`;
      run.report = { ...run.report, diskTaken: data !== undefined };
    }
    this.#witness.starts(this, run);
    run.process = run.job;
    const address = { address: this.fingerprint.address, port: ports[0]?.value ?? 0 };
    const service = { id: "web", name: jobId, provider: "nomad" as const, tags: [], meta: {}, healthy: true };
    const services = ports.length > 0 ? [{ ...service, ...address }] : [];
    this.#update(run, { status: "running", prepared: true, diskReceived: true, services });
  }

  #discard(run: Run) {
    this.#witness.deletesDisk(this, run);
    run.data = undefined;
    this.#update(run, {});
  }

  #upload(run: Run) {
    const data = this.#world.strikes("upload fails", 0.05) ? undefined : run.data;
    if (data !== undefined) this.#plane.storage.disks.set(run.assignment.id, data);
    this.#update(run, {
      upload: data === undefined ? "failed" : "done",
      uploadRestoreId: run.assignment.restoreId ?? null,
    });
  }
}
