import { decode } from "../../../src/model/codec.ts";
import { withSpecs } from "../../../src/model/derived-version.ts";
import type { Change } from "../../../src/model/records.ts";
import { memoryBudgetBytes, SHELF_LIMITS } from "../../../src/model/region-limits.ts";
import type { RegionCore } from "../../../src/region/core/core.ts";
import { RegionEngine } from "../../../src/region/engine/engine.ts";
import type { Outcome } from "../../../src/region/port.ts";
import type { State } from "../../../src/region/state/state.ts";
import type { Commit, CommitOutcome, RecordStore } from "../../../src/store/contract.ts";
import { readFront, readNamed } from "../../support/shelves.ts";
import { SECOND_MS } from "./clock.ts";
import type { Questioner } from "./questions.ts";
import { countSlicing } from "./slicing.ts";
import { type Snapshot, Storage } from "./store.ts";
import type { World } from "./world.ts";

export const HEARTBEAT_TTL_MS = 60 * SECOND_MS;

/** A large run has so many more requests in the same time that it would otherwise never have a region. */
const LARGE_RUN_FAULT_DIVISOR = 20;

/** So that a few dozen children make a tail. */
const FAN_OUT_HEAD = 3;

/** Marks a fault that must not cost the region its memory. */
const ALONE = "injected, in one step";

/** Sees each transaction as it is accepted. `state` has its changes already. */
export type Observer = (state: State, changes: readonly Change[]) => void;

/** Null if no answer came. */
export type Reply<T> = Outcome<T> | null;

interface Instance {
  readonly engine: RegionEngine;
  /** Each breaks the connection of one request that is in flight. */
  readonly connections: Set<() => void>;
  isDead: boolean;
  timer?: Timer;
}

interface Timer {
  readonly atMs: number;
  readonly cancel: () => void;
}

/** The order of a commit's changes means nothing, and a preview may alter it, so it must not steer a run. */
function byAge(a: Change, b: Change) {
  return a.record.createIndex - b.record.createIndex || (a.kind + a.key < b.kind + b.key ? -1 : 1);
}

/** The real engine on a platform that does all that Cloudflare's may: it loses answers, restarts, and runs twice. */
export class ControlPlane {
  readonly storage: Storage;
  readonly #world: World;
  readonly #observer: Observer;
  readonly #questioner: Questioner;
  readonly #observed = new WeakSet<RegionCore>();
  /** How likely a request or a commit is to go wrong. */
  readonly #faultRate: number;
  #current: Instance;
  /** An instance that has been replaced and does not know it yet. */
  #stale: Instance | undefined;
  #alarm: Timer | undefined;
  #thawsAtMs = 0;
  freezes = 0;
  #frozenMs = 0;
  /** While it is, every step that would complete a drain throws. */
  isPoisoned = false;
  /** The storage is not the cluster's own. */
  isEmptied = false;
  /** A declaration is being applied. */
  isDeclaring = false;
  /** Rises whenever what is stored is replaced. */
  era = 0;

  constructor(world: World, observer: Observer, questioner: Questioner) {
    this.#questioner = questioner;
    this.#world = world;
    this.#observer = observer;
    this.#faultRate = world.random.pick([0, 0.003, 0.01, 0.04]) / (world.isLarge ? LARGE_RUN_FAULT_DIVISOR : 1);
    this.storage = new Storage(world);
    this.#current = this.#newInstance();
  }

  get engine() {
    return this.#current.engine;
  }

  /** The region's memory, if it has nothing to do and all of it is stored. */
  idleState() {
    const { loop } = this.engine;
    const isStored = loop?.core.state.index === this.storage.index && loop.committedIndex === this.storage.index;
    return isStored && !loop.core.hasWork(this.#world.clock.nowMs) && !loop.shelves.hasWork
      ? loop.core.state
      : undefined;
  }

  /** Called between any two steps. */
  misbehave() {
    if (this.isFrozen) return;
    if (this.#world.strikes("restart", this.#faultRate / 10)) this.restart();
    else if (this.#world.strikes("stale instance", this.#faultRate / 10)) this.#supersede();
  }

  restart() {
    this.#kill(this.#current);
    this.#current = this.#newInstance();
  }

  /** The time for which the region has not been frozen. */
  get awakeMs() {
    const { nowMs } = this.#world.clock;
    return nowMs - this.#frozenMs + Math.max(0, this.#thawsAtMs - nowMs);
  }

  get isFrozen() {
    return this.#world.clock.nowMs < this.#thawsAtMs;
  }

  /** As when a machine sleeps: the instance keeps its memory, hears nothing, and its timers come late. */
  freeze(durationMs: number) {
    if (this.isFrozen) return;
    this.#thawsAtMs = this.#world.clock.nowMs + durationMs;
    this.#frozenMs += durationMs;
    this.freezes++;
    if (this.#stale) this.#kill(this.#stale);
    for (const fail of this.#current.connections) fail();
    this.#current.connections.clear();
  }

  /** As when a server starts on the wrong data directory. */
  empty() {
    this.#replaceStorage(() => this.storage.empty());
    this.isEmptied = true;
  }

  restore(snapshot: Snapshot) {
    this.#replaceStorage(() => this.storage.restore(snapshot, this.#world.random.id()));
    this.isEmptied = false;
  }

  #replaceStorage(replace: () => void) {
    if (this.#stale) this.#kill(this.#stale);
    this.era++;
    this.restart();
    replace();
  }

  async #thawed() {
    while (this.isFrozen) await this.#world.clock.sleep(this.#thawsAtMs - this.#world.clock.nowMs);
  }

  /** A request over the network. Only one that `mayGoAstray` can reach a stale instance. */
  send<T>(call: (engine: RegionEngine) => Promise<Outcome<T>>, mayGoAstray = true) {
    const world = this.#world;
    return new Promise<Reply<T>>((resolve) => {
      const fail = () => void world.clock.after(world.random.between(10, 20 * SECOND_MS), () => resolve(null));
      if (world.strikes("request lost", this.#faultRate)) return fail();

      world.clock.after(this.#latencyMs(), async () => {
        if (this.isFrozen) return fail();
        const stale = mayGoAstray && this.#stale?.engine.loop && world.random.chance(0.5) ? this.#stale : undefined;
        const { engine, connections } = stale ?? this.#current;
        connections.add(fail);
        const outcome = await call(engine).catch((error) => this.#fault(error));
        if (!connections.delete(fail) || !outcome) return;
        const isStored = !outcome.ok || outcome.index <= this.storage.index;
        world.demand(isStored, "durability", () => `an answer left before the commit that covers it`);
        if (world.strikes("answer lost", this.#faultRate)) fail();
        else world.clock.after(this.#latencyMs(), () => resolve(outcome));
      });
    });
  }

  #latencyMs() {
    const isSlow = this.#world.strikes("delay", this.#faultRate);
    return this.#world.random.between(1, isSlow ? 10 * SECOND_MS : 40);
  }

  #supersede() {
    const stale = this.#current;
    if (this.#stale) this.#kill(this.#stale);
    this.#stale = stale;
    this.#current = this.#newInstance();
    // The platform makes a new instance for a request, so that takes the fence at once.
    void this.engine.counters();
    const lifeMs = stale.engine.loop ? this.#world.random.between(100, 20 * SECOND_MS) : 0;
    this.#world.clock.after(lifeMs, () => this.#kill(stale));
  }

  #kill(instance: Instance) {
    instance.isDead = true;
    instance.timer?.cancel();
    for (const fail of instance.connections) fail();
    instance.connections.clear();
    if (this.#stale === instance) this.#stale = undefined;
  }

  #newInstance() {
    const { clock } = this.#world;
    const whileAlive = <T>(value: T) => (instance.isDead ? new Promise<T>(() => {}) : value);
    const engine = new RegionEngine({
      store: this.#storeFor(whileAlive),
      heartbeatTtlMs: HEARTBEAT_TTL_MS,
      memoryBudgetBytes: memoryBudgetBytes(),
      now: () => clock.nowMs,
      newId: () => this.#questioner.newId(),
      // Every round trip takes a random time already.
      random: () => 0.5,
      sleep: (ms) =>
        clock
          .sleep(ms)
          .then(() => this.#thawed())
          .then(whileAlive),
      wake: (timerAtMs, alarmAtMs) => this.#wake(instance, timerAtMs, alarmAtMs),
      committed: (changes) => {
        for (const { kind, key, record } of changes) {
          if (kind === "allocation" && record.retired) this.storage.disks.delete(key);
        }
      },
      fault: (error) => this.#fault(error, engine),
    });
    const instance: Instance = { engine, connections: new Set(), isDead: false };
    return instance;
  }

  #fault(error: unknown, engine?: RegionEngine) {
    const world = this.#world;
    const cause = String(error instanceof Error ? error.stack : error);
    world.demand(cause.includes("injected"), "no fault", () => cause);
    const loop = engine?.loop;
    if (!cause.includes(ALONE) || !loop) return;
    world.count("steps that failed alone");
    void Promise.resolve().then(() => world.demand(!loop.ended, "rule 13", () => `the region restarts for: ${cause}`));
  }

  /** Like the Durable Object, it only ever brings a timer forward. The alarm outlives the instance. */
  #wake(instance: Instance, timerAtMs: number | null, alarmAtMs: number | null) {
    if (instance.isDead) return;
    this.#observe(instance.engine.loop?.core);
    instance.timer = this.#broughtForward(instance.timer, timerAtMs, () => {
      instance.timer = undefined;
      if (instance === this.#current || instance.engine.loop) this.#tick(instance);
    });
    if (instance === this.#current) this.#setAlarm(alarmAtMs);
  }

  #setAlarm(atMs: number | null) {
    this.#alarm = this.#broughtForward(this.#alarm, atMs, () => {
      this.#alarm = undefined;
      this.#tick(this.#current);
    });
  }

  #tick(instance: Instance) {
    const { clock } = this.#world;
    if (this.isFrozen) clock.after(this.#thawsAtMs - clock.nowMs, () => instance.isDead || this.#tick(instance));
    else instance.engine.tick().catch(() => this.#setAlarm(clock.nowMs + 2 * SECOND_MS));
  }

  #broughtForward(timer: Timer | undefined, atMs: number | null, fire: () => void) {
    if (atMs === null || (timer && timer.atMs <= atMs)) return timer;
    const { clock } = this.#world;
    timer?.cancel();
    return { atMs, cancel: clock.after(Math.max(1, atMs - clock.nowMs), fire) };
  }

  /** A commit merges transactions, and the rules speak of single decisions, so those are watched where they end. */
  #observe(core: RegionCore | undefined) {
    if (!core || this.#observed.has(core)) return;
    this.#observed.add(core);
    this.#questioner.intercept(core);
    const takeCommit = core.takeCommit.bind(core);
    core.takeCommit = () => {
      const commit = takeCommit();
      if (commit) countSlicing(this.#world, commit.changes, core.waitingPriority !== null);
      return commit && { ...commit, changes: [...commit.changes].sort(byAge) };
    };
    const { state } = core;
    if (this.#world.scenario === "fan-out") state.shelfLimits = { ...SHELF_LIMITS, head: FAN_OUT_HEAD };
    const execute = core.execute.bind(core);
    core.execute = (name, ...rest) => {
      this.isDeclaring = name === "declareAllocations";
      try {
        return execute(name, ...rest);
      } finally {
        this.isDeclaring = false;
      }
    };
    const accept = state.accept.bind(state);
    state.accept = () => {
      const completesDrain = state.journal.some(
        ({ kind, record, previous }) => kind === "node" && previous?.drain && record.lastDrain?.status === "complete",
      );
      if (completesDrain && this.isPoisoned) throw new Error(`${ALONE}: the drain cannot be completed`);
      try {
        if (state.journal.length > 0) this.#observer(state, state.journal);
      } catch (error) {
        this.#fault(error);
      }
      accept();
    };
  }

  /** What an instance has sent still lands after its death. */
  #storeFor(whileAlive: <T>(value: T) => T | Promise<T>): RecordStore {
    const world = this.#world;
    const { storage } = this;
    const { era } = this;
    const roundTrip = async <T>(act: () => T) => {
      await world.clock.sleep(this.#latencyMs());
      const result = act();
      // Virtual time stands still while the region works, so in a large run this stands for that too.
      await world.clock.sleep(world.isLarge ? world.random.between(200, 900) : world.random.between(1, 20));
      await this.#thawed();
      return whileAlive(result);
    };
    const shelfRead = async <T>(read: () => T) => {
      const found = await roundTrip(read);
      if (world.strikes("shelf read fails", this.#faultRate)) throw new Error(`${ALONE}: the read timed out`);
      return found;
    };
    return {
      takeFence: (token) => roundTrip(() => (era === this.era ? this.storage.takeFence(token) : 0)),
      load: async (sink) => {
        const rows = await roundTrip(() => this.storage.live());
        if (world.strikes("load fails", this.#faultRate)) throw new Error("injected: the load failed");
        if (world.random.chance(0.5)) rows.reverse();
        const versions = withSpecs(
          rows.flatMap(([kind, , { body }]) => (kind === "version" ? decode(kind, body) : [])),
        );
        for (const [kind, key, { body }] of rows) {
          const record = kind === "version" ? versions.get(Number(key)) : decode(kind, body);
          if (record) sink(kind, record);
        }
      },
      readFront: (query) => shelfRead(() => readFront(storage, query)),
      readNamed: (query) => shelfRead(() => readNamed(storage, query)),
      trimHistory: async () => {},
      commit: (commit) => roundTrip(() => this.#commit(commit)),
      deleteRetired: async function* (throughMs) {
        await roundTrip(() => {});
        if (world.strikes("collection fails", 0.3)) throw new Error(`${ALONE}: the deletion timed out`);
        yield await roundTrip(() => storage.deleteRetired(throughMs));
      },
    };
  }

  #commit(commit: Commit): CommitOutcome {
    const world = this.#world;
    const unknown = { status: "unknown", cause: "injected: no answer" } as const;
    if (!this.storage.hasLanded(commit) && world.strikes("commit fails", this.#faultRate / 2)) {
      return { status: "refused", cause: "injected: a statement failed" };
    }
    if (world.strikes("commit lost", this.#faultRate)) return unknown;
    const outcome = this.storage.commit(commit);
    return world.strikes("commit unacknowledged", this.#faultRate) ? unknown : outcome;
  }
}
