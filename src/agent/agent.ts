import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { nodeIdOf } from "../model/acl/secrets.ts";
import { messageOf } from "../model/error-message.ts";
import { toNs } from "../model/job/duration.ts";
import type { Job } from "../model/job/job.ts";
import { JOB_TYPES } from "../model/job/job-types.ts";
import type { Position } from "../model/protocol/poll.ts";
import type { NodeFingerprint, Rejection } from "../model/protocol/registration.ts";
import { Refusal } from "../model/refusal.ts";
import type { Assignment, NodeView, PollReply, RegistrationReply } from "../model/replies/agent.ts";
import { isDueForCollection, removeFolders } from "./collection.ts";
import type { AgentConfig, ShutdownDrain } from "./config.ts";
import { detectConnect } from "./connect/programs.ts";
import { bareReport } from "./control/bare-report.ts";
import { ControlClient, ControlError, connectionPool } from "./control/client.ts";
import { Collections } from "./control/collections.ts";
import { asPastAllocation, Declarer } from "./control/declarer.ts";
import { Link } from "./control/link.ts";
import { Membership } from "./control/membership.ts";
import { adviceOn, endsTasks, rejectionOf } from "./control/rejections.ts";
import { Reporter } from "./control/reporter.ts";
import { Session, type SessionListener } from "./control/session.ts";
import type { Watches } from "./control/watches.ts";
import { NodeDevices } from "./devices/node-devices.ts";
import { Discovery } from "./discovery/discovery.ts";
import { KeptDisks } from "./disk/kept-disks.ts";
import { type DnsOwner, NodeDns } from "./dns/node-dns.ts";
import type { Driver } from "./drivers/driver.ts";
import { loadDrivers } from "./drivers/registry.ts";
import { allocDir } from "./files/alloc-dir.ts";
import { loadCredential, loadNode, openDataDir, type SavedNode, saveNode } from "./files/data-dir.ts";
import { rememberFinished } from "./files/finished.ts";
import { NewerStateError } from "./files/state-file.ts";
import { log } from "./log.ts";
import { fingerprintMachine, withDrivers } from "./machine/fingerprint.ts";
import { sharedCores } from "./machine/shared-cores.ts";
import { Outage } from "./outage.ts";
import { pause } from "./pause.ts";
import { type AllocOwner, AllocRunner } from "./runner/alloc-runner.ts";
import { detectSecretProviders } from "./secrets/providers.ts";
import { UsageMeter } from "./usage/usage-meter.ts";
import { volumeNamesOf } from "./volumes/hook.ts";
import { VolumeKeeper, type VolumeOwner } from "./volumes/volume-keeper.ts";
import { VolumeStore } from "./volumes/volume-store.ts";
import { RELAY_HANDLERS } from "./wiring.ts";

const FINGERPRINT_EVERY_MS = 15_000;
const REMEMBERED_RELAYS = 1000;

/** One node: it does what each poll says, and reports what comes of it. */
export class Agent implements AllocOwner, DnsOwner, SessionListener, VolumeOwner {
  readonly config: AgentConfig;
  readonly client: ControlClient;
  readonly drivers: ReadonlyMap<string, Driver>;
  readonly devices: NodeDevices;
  readonly watches: Watches;
  readonly discovery = new Discovery(this);
  readonly usageMeter = new UsageMeter(() => this.#allocations.values());
  readonly dns: NodeDns;
  readonly volumes: VolumeKeeper;
  fingerprint: NodeFingerprint;
  readonly #machine: NodeFingerprint;
  readonly #session: Session;
  readonly #reporter: Reporter;
  readonly #allocations = new Map<string, AllocRunner>();
  readonly #collections = new Collections(this);
  readonly #seenRelays = new Set<string>();
  readonly #disks = new KeptDisks();
  readonly #declarer = new Declarer(this, this.#disks);
  readonly #membership: Membership;
  #saved: SavedNode;
  #isRestored = false;
  #rejection: Rejection | undefined;
  #assigned = new Set<string>();
  #outage: Outage | null = null;
  /** The region has answered a poll since the agent started. */
  #contacted = false;
  #draining = false;
  #halting = false;

  private constructor(
    config: AgentConfig,
    drivers: ReadonlyMap<string, Driver>,
    volumes: VolumeStore,
    client: ControlClient,
    droverVersion: string,
  ) {
    this.config = config;
    this.drivers = drivers;
    this.devices = new NodeDevices(config.devices, config.dataDir);
    this.#saved = loadNode(config.dataDir);
    this.#membership = new Membership(config.dataDir);
    const { machine } = this.#membership;
    const found = fingerprintMachine(config, nodeIdOf(loadCredential(config.dataDir)), droverVersion);
    this.#machine = { ...found, attributes: { ...found.attributes, ...volumes.attributes }, machine };
    this.fingerprint = this.#machine;
    this.client = client;
    const link = new Link({
      nodeId: this.#machine.id,
      transport: config.transport,
      client: this.client,
      fellBack: (cause) => log("polling over plain HTTP, and will try a WebSocket again later", cause),
    });
    this.#session = new Session(link, this);
    this.watches = this.#session.watches;
    this.#reporter = new Reporter(link);
    this.dns = new NodeDns(this);
    this.volumes = new VolumeKeeper(this, volumes);
  }

  /** Takes the data directory and the tasks that an earlier agent left, without yet contacting the control plane. */
  static async open(written: AgentConfig, droverVersion: string): Promise<Agent> {
    if (process.platform !== "linux") throw new Error("the agent runs only on Linux");
    const config = { ...written, dataDir: openDataDir(written.dataDir) };
    sharedCores.withhold(config.withheldCores);
    const secrets = { credential: loadCredential(config.dataDir), joinToken: config.joinToken };
    const client = new ControlClient(config.server, config.region, secrets, await connectionPool(config.server));
    const volumes = await VolumeStore.open(config, nodeIdOf(secrets.credential));
    const agent = new Agent(config, await loadDrivers(config), volumes, client, droverVersion);
    Object.assign(agent.#machine.attributes, await detectSecretProviders(config), await detectConnect());
    if (config.consulApi !== null) {
      const { serveConsulApi } = await import("./consul-api/server.ts");
      agent.#machine.attributes["drover.consul_api"] = await serveConsulApi(agent, config.consulApi);
    }
    await Promise.all([agent.#detectDrivers(), agent.devices.watch(() => agent.#present(agent.fingerprint))]);
    if (!agent.#membership.mayBeCopy) agent.#restore();
    if (agent.#membership.cutOffMs !== null) agent.#beginOutage();
    return agent;
  }

  get region(): string {
    return this.#saved.region;
  }

  get meta(): Readonly<Record<string, string>> {
    return this.#saved.meta;
  }

  get clusterId(): string | undefined {
    return this.#membership.clusterId;
  }

  get lastOrders(): Position | undefined {
    return this.#membership.lastOrders;
  }

  get cutOffForMs(): number | null {
    return this.#outage?.lastedMs ?? null;
  }

  get retryWithinMs(): number | undefined {
    return this.#outage?.retryWithinMs;
  }

  /** Rejects only if the control plane refuses the node for good. */
  run(): Promise<never> {
    setInterval(() => void this.#detectDrivers(), FINGERPRINT_EVERY_MS);
    return this.#session.run();
  }

  allocations(): Iterable<AllocRunner> {
    return this.#allocations.values();
  }

  allocation(id: string): AllocRunner | undefined {
    return this.#allocations.get(id);
  }

  isAssigned(allocId: string): boolean {
    return this.#assigned.has(allocId);
  }

  userOfVolume(namespace: string, name: string): string | undefined {
    const unfinished = [...this.#allocations.values()].filter(({ finishedAtMs }) => finishedAtMs === null);
    return unfinished.find((alloc) => alloc.assignment.namespace === namespace && volumeNamesOf(alloc).includes(name))
      ?.id;
  }

  /** Ends every task's processes without the control plane. The next agent starts them again. */
  async halt(): Promise<void> {
    this.#halting = true;
    await Promise.all([...this.#allocations.values()].map((alloc) => alloc.halt()));
    await this.dns.halt();
  }

  registered({ region, clusterId }: RegistrationReply): void {
    const { name, id, drivers } = this.fingerprint;
    log(`node ${name} (${id}) is in region ${region}, with drivers: ${Object.keys(drivers).join(", ") || "none"}`);
    this.#remember({ ...this.#saved, region });
    this.#membership.noteAdmitted(clusterId);
    this.#rejection = undefined;
    this.#declarer.startAfresh();
    this.#restore();
  }

  declare(view: NodeView): Promise<void> {
    this.#membership.lastOrders = undefined;
    return this.#declarer.declareSinceSnapshot([...this.#allocations.values()], view);
  }

  polled(reply: PollReply): void {
    if (this.#halting) return;
    this.#remember({ ...this.#saved, meta: reply.node.meta });
    this.#membership.noteAdmitted(reply.node.clusterId);
    this.#membership.lastOrders = reply.position;
    this.#contacted = true;
    this.#draining = reply.node.draining;
    if (this.#outage !== null) {
      this.#reporter.retryNow();
      this.discovery.retryNow();
    }
    this.#outage?.end();
    this.#outage = null;

    this.#assigned = new Set(Object.keys(reply.allocations));
    this.#declareUnlisted();
    if (reply.volumes) this.volumes.obey(reply.volumes);
    for (const assignment of reply.assignments) this.#accept(assignment, reply.jobs[assignment.versionId]);
    for (const id of reply.relays) this.#relay(id);
    void this.#collectDue();
    void this.#collectForgotten();
  }

  renewed(position: Position): void {
    if (this.#halting) return;
    this.#membership.lastOrders = position;
    this.#declareUnlisted();
    void this.#collectDue();
    void this.#collectForgotten();
  }

  failed(error: unknown, failures: number): void {
    const rejection = rejectionOf(error);
    if (rejection && rejection !== this.#rejection) log(`${messageOf(error)}: ${adviceOn(rejection, this.config)}`);
    this.#rejection = rejection ?? this.#rejection;
    if (rejection === "copy") this.#membership.noteRefusedAsCopy();
    if (this.#isFinal(error)) throw error;
    // The first is usually a kept connection that the server has just closed.
    const isWorthSaying = (failures === 2 && !rejection) || failures % 30 === 0;
    if (isWorthSaying) log(`cannot reach the node's cluster at ${this.config.server}, and will keep trying`, error);
    this.#beginOutage();
  }

  progressed(alloc: AllocRunner): void {
    if (this.#halting) return;
    if (alloc.finishedAtMs !== null) this.dns.release(alloc.id);
    this.#reporter.send({ ...alloc.report(), diskBytes: this.#disks.bytesOf(alloc), sequence: alloc.sequence });
    void this.#disks.discardIfTold(alloc);
  }

  dnsChanged(): void {
    void this.#detectDrivers();
  }

  async collect(allocId?: string): Promise<void> {
    const chosen = this.#unneeded().filter(({ id }) => allocId === undefined || id === allocId);
    if (allocId !== undefined && chosen.length === 0) throw new Refusal(409, `allocation ${allocId} is still in use`);
    for (const alloc of chosen) await this.#remove(alloc);
  }

  /** Asks for this node to be drained, and resolves once the drain is over. */
  async drain({ deadlineMs, ignoreSystemJobs }: ShutdownDrain): Promise<void> {
    const DrainSpec = { Deadline: toNs(deadlineMs), IgnoreSystemJobs: ignoreSystemJobs };
    const request = { DrainSpec, Meta: { message: "The agent is shutting down" } };
    const path = `/v1/node/${this.fingerprint.id}/drain`;
    (await this.client.request("PUT", path, { body: JSON.stringify(request) })).resume();
    const mayStay = ({ job }: AllocRunner): boolean => ignoreSystemJobs && JOB_TYPES[job.Type].onEveryNode;
    const isBusy = (): boolean =>
      [...this.#allocations.values()].some((alloc) => alloc.finishedAtMs === null && !mayStay(alloc));
    do await pause(100);
    while (this.#draining || isBusy() || !this.#reporter.idle);
  }

  /** A node that has joined keeps its tasks going until its own cluster answers. Other refusals may be a proxy's, or pass. */
  #isFinal(error: unknown): boolean {
    if (!(error instanceof ControlError)) return false;
    if (error.rejection) return endsTasks(error) || this.clusterId === undefined;
    return !this.#contacted && [400, 403, 409].includes(error.status);
  }

  #declareUnlisted(): void {
    this.#declarer.declareUnlisted([...this.#allocations.values()].filter(({ id }) => !this.#assigned.has(id)));
  }

  #beginOutage(): void {
    if (this.#outage !== null) return;
    const agoMs = this.#membership.cutOffMs ?? (this.#contacted ? 0 : performance.now());
    this.#outage = new Outage(this.#allocations.values(), agoMs);
    if (this.#outage.stopsAnything) this.#membership.noteCutOff(agoMs);
  }

  /** The finished allocations that the region has let go of, and that have no disk, oldest first. */
  #unneeded(): AllocRunner[] {
    if (!this.#contacted) return [];
    return [...this.#allocations.values()]
      .filter((alloc) => !this.#assigned.has(alloc.id) && !this.#declarer.isPresent(alloc))
      .sort((a, b) => (a.finishedAtMs ?? 0) - (b.finishedAtMs ?? 0));
  }

  async #collectDue(): Promise<void> {
    const unneeded = this.#unneeded();
    for (const [position, alloc] of unneeded.entries()) {
      if (!isDueForCollection(alloc.finishedAtMs ?? 0, unneeded.length - position, this.config)) return;
      await this.#remove(alloc);
    }
  }

  async #collectForgotten(): Promise<void> {
    const unneeded = this.#unneeded();
    const ids = unneeded.map(({ id }) => id);
    const forgotten = await this.#collections.forgotten(ids, () => void this.#collectForgotten());
    for (const alloc of unneeded) if (forgotten.includes(alloc.id)) await this.#remove(alloc);
  }

  async #remove(alloc: AllocRunner): Promise<void> {
    if (this.#assigned.has(alloc.id) || !this.#allocations.delete(alloc.id)) return;
    this.#reporter.forget(alloc.id);
    try {
      rememberFinished(this.config.dataDir, asPastAllocation(alloc));
    } catch (error) {
      log(`cannot note that allocation ${alloc.id} has finished`, error);
    }
    await removeFolders(alloc);
  }

  #remember(node: SavedNode): void {
    if (isDeepStrictEqual(node, this.#saved)) return;
    this.#saved = node;
    try {
      saveNode(this.config.dataDir, node);
    } catch (error) {
      log("cannot save the node's state", error);
    }
  }

  async #detectDrivers(): Promise<void> {
    const found = await withDrivers(this.#machine, this.drivers);
    this.#present({ ...found, attributes: { ...found.attributes, ...this.dns.attributes } });
  }

  /** Has the node register again, if this or its devices have changed. */
  #present(found: NodeFingerprint): void {
    const fingerprint = { ...found, devices: this.devices.groups() };
    if (isDeepStrictEqual(fingerprint, this.fingerprint)) return;
    for (const [name, obstacle] of Object.entries(fingerprint.undetectedDrivers ?? {})) {
      if (obstacle !== this.fingerprint.undetectedDrivers?.[name]) log(`driver ${name} is undetected: ${obstacle}`);
    }
    this.fingerprint = fingerprint;
    this.#session.refresh();
  }

  #restore(): void {
    if (this.#isRestored) return;
    this.#isRestored = true;
    for (const id of readdirSync(join(this.config.dataDir, "state"))) {
      try {
        this.#allocations.set(id, AllocRunner.load(this, id));
      } catch (error) {
        if (error instanceof NewerStateError) throw error;
        log(`cannot restore allocation ${id}; its folder stays in ${allocDir(this.config.dataDir, id).root}`, error);
      }
    }
    // One that could not be restored may still have tasks.
    this.dns.resume((id) => existsSync(allocDir(this.config.dataDir, id).state) && !this.allocation(id)?.finishedAtMs);
    for (const alloc of this.#allocations.values()) void alloc.run();
  }

  #accept(assignment: Assignment, sent: Job | undefined): void {
    const known = this.#allocations.get(assignment.id);
    const job = sent ?? known?.job;
    try {
      if (job === undefined) throw new Error("its job was not sent");
      if (known !== undefined) return void known.update({ assignment, job });
      const alloc = new AllocRunner(this, { assignment, job });
      this.#allocations.set(alloc.id, alloc);
      void alloc.run();
    } catch (error) {
      log(`cannot run allocation ${assignment.id}`, error);
      if (known !== undefined) return;
      const status = assignment.action === "stop" ? "complete" : "failed";
      const report = bareReport(assignment.id, (assignment.reportSequence ?? 0) + 1, status);
      this.#reporter.send({
        ...report,
        description: messageOf(error),
        upload: assignment.uploadDisk ? "failed" : null,
      });
    }
  }

  #relay(id: string): void {
    if (this.#seenRelays.has(id)) return;
    this.#seenRelays.add(id);
    const [oldest = ""] = this.#seenRelays;
    if (this.#seenRelays.size > REMEMBERED_RELAYS) this.#seenRelays.delete(oldest);
    for (const handle of RELAY_HANDLERS) handle(this, id).catch((error) => log(`relay request ${id} failed`, error));
  }
}
