// The region's core on a virtual clock, with agents that a test steps by hand.

import { isActive } from "../../src/model/allocation.ts";
import { decode, encode } from "../../src/model/codec.ts";
import { withSpecs } from "../../src/model/derived-version.ts";
import { causeOf } from "../../src/model/evaluation.ts";
import { admitJob } from "../../src/model/job/admit.ts";
import { describeDrain } from "../../src/model/node.ts";
import { inWords } from "../../src/model/reasons.ts";
import { MEMORY_SHARES } from "../../src/model/region-limits.ts";
import { ordersFor } from "../../src/region/core/assignments.ts";
import { RegionCore } from "../../src/region/core/core.ts";
import { queryFor, subjectsOf } from "../../src/region/core/shelf-reads.ts";
import { State } from "../../src/region/state/state.ts";
import { readFront, readNamed } from "../support/shelves.ts";

export const SECOND = 1e9;
const HEARTBEAT_TTL_MS = 60_000;

export function jobSpec({ id = "app", type = "service", count = 1, memory = 100, env = "1", job, group, task } = {}) {
  const main = { Name: "main", Driver: "raw_exec", Config: { command: "/bin/true" }, Env: { V: env } };
  const Tasks = [{ ...main, Resources: { CPU: 100, MemoryMB: memory }, ...task }];
  return admitJob({ ID: id, Type: type, TaskGroups: [{ Name: "main", Count: count, Tasks, ...group }], ...job }).job;
}

export function onMeta(key, value) {
  return [{ LTarget: `\${meta.${key}}`, Operand: "=", RTarget: value }];
}

/** Why a group was not placed, as a person is told. */
export function whyUnplaced(failure) {
  return inWords(causeOf(failure));
}

export class World {
  nowMs = Date.UTC(2026, 0, 1);
  core: RegionCore;
  /** The latest form of every record ever committed, as storage would have it. */
  readonly stored = new Map();
  /** The entries of the history that have been committed, oldest first. */
  readonly history = [];
  /** Nodes whose agents neither poll nor report. */
  readonly silent = new Set();
  readonly #nodeIds = new Map();
  #ids = 0;
  #reports = 0;

  constructor(nodes = []) {
    this.core = this.#coreOver(new State(1));
    for (const node of nodes) this.join(node);
  }

  #newId() {
    const serial = (++this.#ids).toString(16).padStart(12, "0");
    return `${serial.slice(4)}-0000-4000-8000-${serial}`;
  }

  #coreOver(state) {
    const onFault = (error) => {
      throw error;
    };
    return new RegionCore(state, { heartbeatTtlMs: HEARTBEAT_TTL_MS, newId: () => this.#newId(), onFault }, this.nowMs);
  }

  /** Lets the region do all that it has to, and gives the changes that it committed. */
  work() {
    const changes = [];
    do {
      this.core.work(this.nowMs);
      changes.push(...this.commit());
      for (const query of this.core.frontsToRead()) this.core.takeFront(query, readFront(this, query), this.nowMs);
    } while (this.core.hasWork(this.nowMs));
    return changes;
  }

  /** Stores what the region has done so far. */
  commit() {
    const changes = this.core.takeCommit()?.changes ?? [];
    for (const { kind, key, record, deleted, details } of changes) {
      if (kind === "historyPage") this.history.push(...JSON.parse(details));
      else if (deleted) this.stored.delete(`${kind}:${key}`);
      else this.stored.set(`${kind}:${key}`, { kind, record });
    }
    return changes;
  }

  do(name, input = {}, author = undefined) {
    const result = this.core.execute(name, input, this.nowMs, this.#shelved(name, input), author);
    this.work();
    return result;
  }

  ask(name, input = {}) {
    return this.core.ask(name, input, this.nowMs, this.#shelved(name, input));
  }

  #shelved(name, input) {
    const query = queryFor(this.core.state, subjectsOf(name, input));
    if (!query) return undefined;
    this.commit();
    return readNamed(this, query);
  }

  /** Drops memory and loads what was committed. */
  restart() {
    const state = new State(this.core.state.index + 1);
    for (const { kind, record } of this.stored.values()) {
      if (kind === "version") continue;
      const isRetired =
        record.retired ||
        record.shelved ||
        kind === "formerNode" ||
        (kind === "evaluation" && !["pending", "blocked"].includes(record.status));
      if (!isRetired) state.load(kind, decode(kind, encode(kind, record)));
    }
    // Storage promises no order, so these come after the records that refer to them.
    const versions = this.records("version").map((version) => decode("version", encode("version", version)));
    for (const version of withSpecs(versions).values()) state.load("version", version);
    this.core = this.#coreOver(state);
    return this.work();
  }

  /** Shrinks the memory budget, until the next restart, so that only so many more bytes fit for one purpose. */
  leaveRoom(bytes, purpose = "new work") {
    const { memory } = this.core.state;
    memory.budgetBytes = (memory.recordBytes + bytes) / MEMORY_SHARES[purpose];
  }

  /** Gives what `restore` takes. */
  save() {
    return { index: this.core.state.index, stored: new Map(this.stored) };
  }

  restore(snapshot) {
    const { record } = snapshot.stored.get("cluster:region");
    const restore = {
      id: this.#newId(),
      snapshotIndex: record.restore?.awaitsNodes ? record.restore.snapshotIndex : snapshot.index,
      index: this.core.state.index + 1,
      awaitsNodes: true,
    };
    this.stored.clear();
    for (const [key, entry] of snapshot.stored) this.stored.set(key, entry);
    this.stored.set("cluster:region", { kind: "cluster", record: { ...record, restore } });
    this.restart();
    return restore.id;
  }

  join({ name, datacenter = "dc1", pool = "default", meta = {}, cpu = 4000, memory = 4000, ...more }) {
    const id = this.#nodeIds.get(name) ?? this.#newId();
    this.#nodeIds.set(name, id);
    this.silent.delete(name);
    const healthy = { healthy: true, description: "" };
    return this.do("registerNode", {
      ...{ id, name, datacenter, pool, nodeClass: "", address: "127.0.0.1", attributes: {}, staticMeta: meta },
      drivers: { raw_exec: healthy, docker: healthy },
      capacity: { cpuMhz: cpu, memoryMb: memory, diskMb: 1_000_000, cores: 4 },
      reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
      ...{ hostNetworks: {}, hostVolumes: {}, ...more },
    });
  }

  node(name) {
    return this.core.state.node(this.#nodeIds.get(name));
  }

  records(kind) {
    return [...this.stored.values()].filter((entry) => entry.kind === kind).map(({ record }) => record);
  }

  ref(jobId = "app") {
    return { namespace: "default", jobId };
  }

  /** From memory, or from its shelf. */
  job(jobId = "app") {
    const stored = this.stored.get(`job:default/${jobId}`)?.record;
    return this.core.state.job(this.ref(jobId)) ?? (stored?.shelved && stored);
  }

  deployment(jobId = "app") {
    return this.core.state.latestDeployment(this.job(jobId));
  }

  /** The job's allocations that are meant to run, by node and index. */
  active(jobId = "app") {
    const allocs = [...this.core.state.allocationsOfJob(this.ref(jobId))].filter(isActive);
    return allocs.sort((a, b) => a.nodeName.localeCompare(b.nodeName) || a.index - b.index);
  }

  /** The nodes on which the job is reported running: "a,a,b". */
  where(jobId = "app") {
    const running = this.active(jobId).filter((alloc) => alloc.reported === "running" && !alloc.absence);
    return running.map((alloc) => alloc.nodeName).join();
  }

  ids(jobId = "app") {
    return this.active(jobId).map((alloc) => alloc.id);
  }

  /** Registers a job, and gives its evaluation. No agent has acted yet. */
  submit(options = {}) {
    const { evalId } = this.do("registerJob", { job: jobSpec(options) });
    return this.stored.get(`evaluation:${evalId}`)?.record;
  }

  run(options = {}) {
    const evaluation = this.submit(options);
    this.settle();
    return evaluation;
  }

  plan(options = {}) {
    return this.ask("planJob", { job: jobSpec(options) });
  }

  setEligible(name, eligible) {
    this.do("setEligibility", { nodeIds: [this.node(name).id], eligible, reason: "" });
  }

  drainOrder(names, spec = {}) {
    const nodeIds = names.map((name) => this.node(name).id);
    return { nodeIds, spec: { deadlineMs: 0, ignoreSystemJobs: false, surge: false, waitFor: [], ...spec } };
  }

  drain(names, spec = {}) {
    this.do("setDrain", { ...this.drainOrder(names, spec), markEligible: false, meta: null });
  }

  drainWaitsOn(name) {
    return describeDrain(this.node(name)).waitingFor;
  }

  assignment(alloc) {
    return this.#assignments(alloc.nodeName).find(({ id }) => id === alloc.id);
  }

  #assignments(name) {
    const request = { known: {}, nodeRevision: 0, watches: {} };
    return ordersFor(this.core.state, this.node(name), request, this.nowMs).assignments;
  }

  report(alloc, fields) {
    const report = {
      ...{ id: alloc.id, sequence: ++this.#reports, status: "running", description: "", tasks: {}, checks: [] },
      ...{ services: [], prepared: true, health: null, restartWanted: 0, diskReceived: false, upload: null, ...fields },
    };
    this.do("reportAllocations", { nodeId: alloc.nodeId, reports: [report] });
  }

  /** Every agent does once what it is told. True if any had something to do. */
  step({ healthy = true } = {}) {
    const reports = this.dueReports(healthy);
    for (const [alloc, fields] of reports) this.report(alloc, fields);
    return reports.length > 0;
  }

  /** What the agents have to say next, as pairs of an allocation and a report. */
  dueReports(healthy = true) {
    const names = [...this.#nodeIds.keys()].filter((name) => !this.silent.has(name) && this.node(name));
    const todo = names
      .flatMap((name) => this.#assignments(name))
      .map((assignment) => {
        const alloc = this.core.state.allocation(assignment.id);
        return [alloc, obedience(alloc, assignment, healthy)];
      });
    return todo.filter(([, fields]) => fields);
  }

  /** Steps until nothing is left to do, calling `watch` after each step. */
  settle({ watch = () => {}, ...options } = {}) {
    for (let steps = 0; this.step(options); steps++) {
      if (steps > 1000) throw new Error("the agents never come to rest");
      watch();
    }
  }

  /** Lets time pass, with heartbeats from every node that is not silent. */
  pass(ms) {
    for (const endMs = this.nowMs + ms; this.nowMs < endMs; this.work()) {
      for (const [name, id] of this.#nodeIds) {
        if (!this.silent.has(name) && this.node(name)) this.core.heardFrom(id, this.nowMs);
      }
      const nextMs = [this.core.nextDeadlineMs(), this.core.nextPulseMs()].map((atMs) => atMs ?? Infinity);
      this.nowMs = Math.min(endMs, this.nowMs + HEARTBEAT_TTL_MS / 2, ...nextMs);
    }
  }

  lose(...names) {
    for (const name of names) this.silent.add(name);
    this.pass(HEARTBEAT_TTL_MS);
  }

  revive(name) {
    this.silent.delete(name);
    this.core.heardFrom(this.node(name).id, this.nowMs);
    this.work();
  }
}

/** The report that a faultless agent would send next, if any. With `healthy` null it gives no verdict. */
function obedience(alloc, { action, uploadDisk, discardDisk, health }, healthy) {
  if (discardDisk && alloc.diskBytes !== undefined) return { status: alloc.reported, diskBytes: null };
  if (alloc.exitedAtMs !== undefined) return uploadDisk && { status: alloc.reported, upload: "done" };
  if (action === "stop") return { status: "complete" };
  if (action === "prepare") return alloc.handover === "prepared" && !alloc.prepared && { status: "pending" };
  if (alloc.reported === "pending" || alloc.absentSinceMs !== undefined) return { diskReceived: true };
  const isUnjudged = health !== null && health.check !== "manual" && !alloc.health;
  return isUnjudged && healthy !== null && { health: { epoch: health.epoch, healthy } };
}
