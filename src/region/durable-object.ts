import { DurableObject } from "cloudflare:workers";
import type { Author } from "../model/history.ts";
import type { KeyList } from "../model/keyring.ts";
import type { PollRequest } from "../model/protocol/poll.ts";
import { PING, PONG } from "../model/protocol/socket.ts";
import type { UsageReport } from "../model/protocol/usage.ts";
import { memoryBudgetBytes } from "../model/region-limits.ts";
import type { HeartbeatReply, PollReply } from "../model/replies/agent.ts";
import type { Empty } from "../model/replies/fields.ts";
import { openStore } from "../store/d1-store.ts";
import { bucketOf, type DatabaseEnv, databaseOf } from "../store/databases.ts";
import { DiskBucket } from "../store/disk-bucket.ts";
import { Transfer } from "../store/transfers.ts";
import type { CommandInput, CommandName, CommandResult } from "./commands.ts";
import type { NodeDiscovery } from "./core/discovery.ts";
import type { TaskLookup } from "./core/lookups.ts";
import { DiskSweeper } from "./disk-sweeper.ts";
import { RegionEngine } from "./engine/engine.ts";
import { NodeSockets } from "./node-sockets.ts";
import type { ChangeSet, Outcome, RegionCounters, RestorableRegion, SealedAnswer } from "./port.ts";
import type { Answer, QuestionInput, QuestionName } from "./questions.ts";

interface RegionEnv extends DatabaseEnv {
  readonly REGION: DurableObjectNamespace;
  readonly HEARTBEAT_TTL_MS: number;
}

/** Anything further off is left to the alarm, so that a timer does not keep an idle region in memory. */
const LONGEST_TIMER_MS = 10 * 60_000;
/** The runtime allows 32,768 sockets, and 256 characters in the tag that names a socket's node. */
const MAX_SOCKETS = 30_000;
const MAX_TAG_LENGTH = 256;

/** Gives the engine a Durable Object's clock, alarm, sockets and bindings. It decides nothing itself. */
export class Region extends DurableObject<RegionEnv> implements RestorableRegion {
  readonly #name: string;
  readonly #engine: RegionEngine;
  readonly #sockets: NodeSockets<WebSocket>;
  #alarms = 0;
  #timer: { readonly atMs: number; readonly id: number } | null = null;
  #alarmAtMs: number | null = null;

  constructor(state: DurableObjectState, env: RegionEnv) {
    super(state, env);
    // An object is not told its name when an alarm wakes it.
    const region = env.REGIONS.find(({ name }) => env.REGION.idFromName(name).equals(state.id));
    if (!region) throw new Error("this object's region is no longer listed in REGIONS");
    this.#name = region.name;
    const bucket = new DiskBucket(bucketOf(env, region.name), region.name);
    const sweeper = new DiskSweeper(bucket, databaseOf(env, region.name), (error) => this.#log(error));
    this.#engine = new RegionEngine({
      store: openStore(databaseOf(env, region.name)),
      heartbeatTtlMs: Number(env.HEARTBEAT_TTL_MS),
      memoryBudgetBytes: memoryBudgetBytes(region.memory_budget_mb),
      now: () => Date.now(),
      newId: () => crypto.randomUUID(),
      random: () => Math.random(),
      sleep: (ms) => scheduler.wait(ms),
      wake: (timerAtMs, alarmAtMs) => this.#wake(timerAtMs, alarmAtMs),
      collectSignsOfLife: () => this.#sockets.readPings(),
      committed: (changes) => sweeper.committed(changes),
      fault: (error) => this.#log(error),
    });
    this.#sockets = new NodeSockets(this.#engine, {
      heartbeatTtlMs: Number(env.HEARTBEAT_TTL_MS),
      now: () => Date.now(),
      socketsOf: (nodeId) => state.getWebSockets(nodeId),
      pingedAtMs: (socket) => state.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? null,
      sweepBy: (atMs) => this.#setAlarm(atMs),
      fault: (error) => this.#log(error),
    });
    state.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    for (const socket of state.getWebSockets()) this.#sockets.inherited(socket, state.getTags(socket)[0] ?? "");
  }

  execute<Name extends CommandName>(
    name: Name,
    input: CommandInput<Name>,
    author: Author,
  ): Promise<Outcome<CommandResult<Name>>> {
    return this.#engine.execute(name, input, author);
  }

  ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>): Promise<Outcome<Answer<Name>>> {
    return this.#engine.ask(name, input);
  }

  waitForChange(keys: readonly string[], index: number, timeoutMs: number): Promise<Outcome<boolean>> {
    return this.#engine.waitForChange(keys, index, timeoutMs);
  }

  changesSince(index: number, timeoutMs: number): Promise<Outcome<readonly ChangeSet[]>> {
    return this.#engine.changesSince(index, timeoutMs);
  }

  poll(nodeId: string, request: PollRequest): Promise<Outcome<PollReply>> {
    return this.#engine.poll(nodeId, request);
  }

  lookUp(lookup: TaskLookup): Promise<Outcome<SealedAnswer[]>> {
    return this.#engine.lookUp(lookup);
  }

  discover(request: NodeDiscovery): Promise<Outcome<string>> {
    return this.#engine.discover(request);
  }

  heartbeat(nodeId: string): Promise<Outcome<HeartbeatReply>> {
    return this.#engine.heartbeat(nodeId);
  }

  reportUsage(nodeId: string, report: UsageReport): Promise<Outcome<Empty>> {
    return this.#engine.reportUsage(nodeId, report);
  }

  requestRelay(nodeId: string, relayId: string): Promise<Outcome<null>> {
    return this.#engine.requestRelay(nodeId, relayId);
  }

  probe(nodeId: string): Promise<Outcome<boolean>> {
    return this.#engine.probe(nodeId);
  }

  async counters(): Promise<Outcome<RegionCounters>> {
    const outcome = await this.#engine.counters();
    if (!outcome.ok) return outcome;
    const { size: sockets, counts } = this.#sockets;
    const own = { sockets, socketMessages: counts.messages, socketPings: counts.pings, alarms: this.#alarms };
    return { ...outcome, value: { ...outcome.value, ...own } };
  }

  restore(restoreId: string, snapshotIndex: number, keyring: KeyList, author: Author): Promise<Outcome<null>> {
    const transfer = new Transfer(databaseOf(this.env, this.#name), "restore", restoreId);
    return this.#engine.reloadAfter(() => transfer.replaceRegion(snapshotIndex, keyring, author));
  }

  override fetch(request: Request): Response {
    const nodeId = new URL(request.url).searchParams.get("nodeId") ?? "";
    if (nodeId.length > MAX_TAG_LENGTH) return new Response("node not found", { status: 404 });
    if (this.#sockets.size >= MAX_SOCKETS) {
      return new Response(`the region has reached its limit of ${MAX_SOCKETS} sockets`, { status: 429 });
    }
    const { 0: theirs, 1: ours } = new WebSocketPair();
    this.ctx.acceptWebSocket(ours, [nodeId]);
    this.#sockets.opened(ours, nodeId);
    return new Response(null, { status: 101, webSocket: theirs });
  }

  override webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): void {
    this.#sockets.received(socket, data);
  }

  override webSocketClose(socket: WebSocket): void {
    this.#sockets.closed(socket);
  }

  override webSocketError(socket: WebSocket): void {
    this.#sockets.closed(socket);
  }

  override async alarm(): Promise<void> {
    this.#alarmAtMs = null;
    this.#sockets.sweep();
    await this.#engine.tick();
  }

  /** Both are only ever brought forward: a call that comes too early costs less than resetting them for each poll. */
  #wake(timerAtMs: number | null, alarmAtMs: number | null): void {
    if (alarmAtMs !== null) this.#setAlarm(alarmAtMs);

    const delayMs = timerAtMs === null ? Infinity : timerAtMs - Date.now();
    if (timerAtMs !== null && timerAtMs >= (this.#timer?.atMs ?? Infinity)) return;
    clearTimeout(this.#timer?.id ?? null);
    this.#timer = null;
    if (timerAtMs === null || delayMs > LONGEST_TIMER_MS) return;
    const fire = (): void => {
      this.#timer = null;
      this.#engine.tick().catch((error: unknown) => this.#log(error));
    };
    this.#timer = { atMs: timerAtMs, id: setTimeout(fire, Math.max(1, delayMs)) };
  }

  #setAlarm(atMs: number): void {
    if (atMs >= (this.#alarmAtMs ?? Infinity)) return;
    this.#alarmAtMs = atMs;
    this.#alarms++;
    this.ctx.storage.setAlarm(atMs, { allowUnconfirmed: true }).catch((error: unknown) => this.#log(error));
  }

  #log(error: unknown): void {
    console.error(`region ${this.#name}:`, error instanceof Error ? error.stack : error);
  }
}
