import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import type { Topic } from "../../model/protocol/discovery.ts";
import type { Assignment } from "../../model/replies/agent.ts";
import type { AgentConfig } from "../config.ts";
import type { Discovery } from "../discovery/discovery.ts";
import type { TaskNetwork } from "../drivers/driver.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import { chooseAddresses, type ResolverAddresses } from "./addresses.ts";
import { tryBridge, trySparePort } from "./bridge-trial.ts";
import { type ConsulApiPlace, DNS_PORT, type KnownTask, keyOfTopic, type Listener, SPARE_PORT } from "./messages.ts";
import { ResolverKeeper, type ResolverOrders } from "./resolver-keeper.ts";

/** Batch tasks come one after another, and each would otherwise start the resolver anew. */
const LINGER_MS = 60_000;
/** For a DNS server's task to start and take its port, or to be restarted or replaced. */
const YIELD_MS = 60_000;
const PORT_IS_TAKEN = /EADDRINUSE/;
const TRIAL_HOLDS_MS = 300_000;
/** The resolver has changed its port since a trial began, so the trial says nothing. */
const MOVED = Symbol("moved");

/** An allocation whose tasks have been given one of the resolver's addresses. */
interface User {
  readonly allocId: string;
  readonly namespace: string;
  readonly network: "node" | "bridge";
}

interface Saved {
  readonly addresses: ResolverAddresses;
  readonly users: readonly User[];
  /** What has been asked for. */
  readonly topics: readonly Topic[];
  /** The resolver is on its spare port, and leaves port 53 to another server. */
  readonly standsAside?: boolean;
}

export interface DnsOwner {
  readonly config: Pick<AgentConfig, "dataDir" | "dns" | "consulApi">;
  readonly discovery: Discovery;
  /** `attributes` has changed. */
  dnsChanged(): void;
}

/** Which of the node's tasks use its resolver, and what they have asked for. With none, nothing runs. */
export class NodeDns implements ResolverOrders {
  readonly #owner: DnsOwner;
  readonly #path: string;
  readonly #keeper: ResolverKeeper;
  readonly #tasks = new Map<string, KnownTask>();
  readonly #obstacles = new Map<TaskNetwork | "machine", string>();
  /** Why an allocation's tasks were left with the machine's resolvers. */
  readonly #leftOut = new Map<string, string>();
  #saved: Saved;
  /** Whether an earlier agent may have left a resolver running. */
  #hasRun: boolean;
  #trial: Promise<string | null> | null = null;
  #lingering: NodeJS.Timeout | undefined;
  #isHalted = false;
  #yieldsUntilMs = 0;
  #turns: Promise<unknown> = Promise.resolve();

  constructor(owner: DnsOwner) {
    const folder = join(owner.config.dataDir, "dns");
    this.#owner = owner;
    this.#path = join(folder, "state.json");
    this.#keeper = new ResolverKeeper(folder, owner.discovery, this);
    const saved = readState<Saved>(this.#path);
    this.#hasRun = saved !== null;
    this.#saved = saved ?? { addresses: chooseAddresses(), users: [], topics: [] };
  }

  /** For the node's fingerprint. */
  get attributes(): Record<string, string> {
    return Object.fromEntries(
      [...this.#obstacles].map(([kind, obstacle]) => [`drover.dns.obstacle.${kind}`, obstacle]),
    );
  }

  /** Takes up where an earlier agent left off. */
  resume(isUnfinished: (allocId: string) => boolean): void {
    const { machine } = this.#owner.config.dns;
    if (!this.#hasRun && machine === null) return;
    const users = this.#saved.users.filter(({ allocId }) => isUnfinished(allocId));
    this.#change({ users, standsAside: this.#saved.standsAside && users.length > 0 });
    if (machine !== null) this.wanted({ kind: "services", namespace: machine.namespace });
    void (this.listeners().length > 0 ? this.#keeper.repair() : this.#keeper.stop());
  }

  /** The address for a task's resolv.conf. Null leaves the task with the machine's resolvers. */
  async nameserverFor({ id, namespace, ports }: Assignment, network: TaskNetwork): Promise<string | null> {
    // A DNS server must start even on a node where the resolver cannot stand aside.
    if (!this.#owner.config.dns.servesTasks || ports.some(({ value }) => value === DNS_PORT)) return null;
    const alloc = { allocId: id, namespace };
    const obstacle = await this.#admit(alloc, network).catch(messageOf);
    this.#note(network, obstacle);
    if (obstacle === null && network !== "elsewhere") return this.#saved.addresses[network];
    this.#leftOut.set(alloc.allocId, obstacle ?? "");
    this.#review();
    return null;
  }

  /** A task may soon take port 53 on every address, so a resolver that starts meanwhile must leave it free. */
  expectServer(): void {
    this.#yieldsUntilMs = performance.now() + YIELD_MS;
  }

  /** Frees port 53 for such a task. Gives the obstacle, if there is one. */
  yieldPort(): Promise<string | null> {
    this.expectServer();
    return this.#inTurn(async () => {
      const { machine } = this.#owner.config.dns;
      if (machine?.port === DNS_PORT) return `--dns-listen names that port of ${machine.host}`;
      if (this.#saved.users.length > 0) return this.#standAside();
      if (this.#hasRun) await this.#rest();
      return null;
    });
  }

  obstacleFor(allocId: string): string | undefined {
    return this.#leftOut.get(allocId);
  }

  uses(allocId: string, network?: User["network"]): boolean {
    return this.#saved.users.some((user) => user.allocId === allocId && user.network === (network ?? user.network));
  }

  noteTask(task: KnownTask): void {
    const key = `${task.allocId}/${task.name}`;
    // The order tells which of two tasks was last given an address.
    this.#tasks.delete(key);
    this.#tasks.set(key, task);
    this.#keeper.sendTasks();
  }

  forgetTask(allocId: string, name: string): void {
    if (this.#tasks.delete(`${allocId}/${name}`)) this.#keeper.sendTasks();
  }

  /** The allocation has finished. */
  release(allocId: string): void {
    this.#leftOut.delete(allocId);
    for (const task of this.#tasks.values()) if (task.allocId === allocId) this.forgetTask(allocId, task.name);
    if (this.uses(allocId)) this.#change({ users: this.#saved.users.filter((user) => user.allocId !== allocId) });
  }

  /** The node's tasks have been ended. */
  async halt(): Promise<void> {
    this.#isHalted = true;
    if (this.#hasRun) await this.#keeper.stop();
  }

  tasks(): KnownTask[] {
    return [...this.#tasks.values()];
  }

  consulApi(): ConsulApiPlace | null {
    return this.#owner.config.consulApi;
  }

  listeners(): Listener[] {
    if (this.#isHalted) return [];
    const { machine } = this.#owner.config.dns;
    const networks = [...new Set(this.#saved.users.map(({ network }) => network))];
    const forTasks = networks.map((network) => this.#listenerFor(network));
    return machine === null ? forTasks : [...forTasks, { ...machine, kind: "machine" }];
  }

  inherit(tasks: readonly KnownTask[]): void {
    for (const task of tasks) {
      const key = `${task.allocId}/${task.name}`;
      if (this.uses(task.allocId) && !this.#tasks.has(key)) this.#tasks.set(key, task);
    }
  }

  wanted(topic: Topic): void {
    // A task's rights are needed as soon as its services are, and the two are read side by side.
    const namespace = "namespace" in topic ? topic.namespace : null;
    const asked: Topic[] = namespace === null ? [topic] : [{ kind: "services", namespace }, topic];
    const known = this.#saved.topics;
    const topics = [...new Map([...known, ...asked].map((each) => [keyOfTopic(each), each])).values()];
    if (topics.length > known.length) this.#change({ topics });
  }

  listened({ kind }: Listener, obstacle: string | null): void {
    this.#note(kind, obstacle);
  }

  /** The resolver's port must not change under a task that is being given its address. */
  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turns.then(work);
    this.#turns = result.catch(() => {});
    return result;
  }

  async #move(standsAside: boolean): Promise<string | null> {
    if (standsAside === (this.#saved.standsAside ?? false)) return null;
    this.#trial = null;
    this.#change({ standsAside });
    return this.#keeper.listenAnew();
  }

  /** Unless its tasks can follow it, the resolver stays where it is. */
  async #standAside(): Promise<string | null> {
    if (this.#saved.standsAside) return null;
    // Two trials would take the same address.
    await this.#trial;
    const hasBridges = this.#saved.users.some(({ network }) => network === "bridge");
    const obstacle = (hasBridges ? await trySparePort(this.#saved.addresses) : null) ?? (await this.#move(true));
    if (obstacle !== null) await this.#move(false);
    return obstacle;
  }

  /** The first task to use the resolver decides its port, which is 53 unless another server has that or is expected. */
  async #listen(network: User["network"]): Promise<string | null> {
    const listen = (): Promise<string | null> => this.#keeper.listen(this.#listenerFor(network));
    if (this.#saved.users.length > 0) return listen();
    if (performance.now() >= this.#yieldsUntilMs) {
      const obstacle = await listen();
      if (obstacle === null || !(this.#saved.standsAside || PORT_IS_TAKEN.test(obstacle))) return obstacle;
    }
    await this.#move(true);
    const obstacle = await listen();
    if (obstacle !== null) await this.#move(false);
    return obstacle;
  }

  /** Ends a resolver that nothing needs. The next one begins on port 53 again. */
  async #rest(): Promise<void> {
    if (this.#saved.users.length > 0) return;
    await this.#move(false);
    await this.#keeper.listenAnew();
    await this.#keeper.stop();
  }

  #listenerFor(network: User["network"]): Listener {
    return {
      kind: network,
      host: this.#saved.addresses[network],
      port: this.#saved.standsAside ? SPARE_PORT : DNS_PORT,
    };
  }

  async #admit(alloc: Omit<User, "network">, network: TaskNetwork): Promise<string | null> {
    if (process.getuid?.() !== 0) return "the agent is not root";
    if (network === "elsewhere")
      return "the container engine is rootless, remote, or in another network than the agent";
    this.#hasRun = true;
    clearTimeout(this.#lingering);
    const { obstacle, trial } = await this.#inTurn(async () => {
      const found = await this.#listen(network);
      const isUntried = found === null && network === "bridge" && !this.uses(alloc.allocId, network);
      // A trial may take seconds, so it only begins in turn.
      return { obstacle: found, trial: isUntried ? this.#tryBridge() : null };
    });
    if (obstacle !== null) return obstacle;
    const firewall = await trial;
    const outcome = await this.#inTurn(async () => {
      const lateObstacle = await this.#listen(network);
      if (lateObstacle === null && trial !== null && trial !== this.#trial) return MOVED;
      return lateObstacle ?? firewall ?? this.#addUser({ ...alloc, network });
    });
    return outcome === MOVED ? this.#admit(alloc, network) : outcome;
  }

  #addUser(user: User): null {
    if (this.uses(user.allocId, user.network)) return null;
    // A task must not be given an address that the next agent would not know of.
    const saved = { ...this.#saved, users: [...this.#saved.users, user] };
    writeState(this.#path, saved, true);
    this.#saved = saved;
    this.#review();
    return null;
  }

  #tryBridge(): Promise<string | null> {
    this.#trial ??= tryBridge(this.#saved.addresses).finally(() =>
      setTimeout(() => (this.#trial = null), TRIAL_HOLDS_MS),
    );
    return this.#trial;
  }

  #note(kind: TaskNetwork | "machine", obstacle: string | null): void {
    if ((this.#obstacles.get(kind) ?? null) === obstacle) return;
    if (obstacle === null) this.#obstacles.delete(kind);
    else this.#obstacles.set(kind, obstacle);
    if (obstacle !== null) log(`services cannot be looked up by DNS: ${obstacle}`);
    this.#owner.dnsChanged();
  }

  /** A topic is followed for as long as anyone who could ask for it is there. */
  #change(changes: Partial<Saved>): void {
    const { users, topics, ...rest } = { ...this.#saved, ...changes };
    const { machine } = this.#owner.config.dns;
    const namespaces = new Set([...users, ...(machine ? [machine] : [])].map(({ namespace }) => namespace));
    const mayBeAsked = (topic: Topic): boolean =>
      "namespace" in topic ? namespaces.has(topic.namespace) : namespaces.size > 0;
    this.#saved = { ...rest, users, topics: topics.filter(mayBeAsked) };
    this.#hasRun = true;
    try {
      writeState(this.#path, this.#saved, true);
    } catch (error) {
      log("cannot save who uses the node's resolver", error);
    }
    this.#review();
  }

  #review(): void {
    this.#keeper.followOnly(this.#saved.topics);
    this.#keeper.sendTasks();
    clearTimeout(this.#lingering);
    if (!this.#hasRun || this.listeners().length > 0) return;
    this.#lingering = setTimeout(() => void this.#inTurn(() => this.#rest()), LINGER_MS);
  }
}
