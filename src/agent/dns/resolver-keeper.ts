import { messageOf } from "../../model/error-message.ts";
import type { Topic } from "../../model/protocol/discovery.ts";
import type { Discovery, Following } from "../discovery/discovery.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import { type ConsulApiPlace, type KnownTask, keyOfTopic, type Listener } from "./messages.ts";
import { ResolverLink } from "./resolver-link.ts";

const LONGEST_RETRY_MS = 10_000;

/** What the resolver is to know and do. */
export interface ResolverOrders {
  tasks(): KnownTask[];
  consulApi(): ConsulApiPlace | null;
  /** Where something is asking, or may be. */
  listeners(): Listener[];
  /** The resolver knew of these from an earlier agent. */
  inherit(tasks: readonly KnownTask[]): void;
  wanted(topic: Topic): void;
  listened(listener: Listener, obstacle: string | null): void;
}

/** Keeps the resolver running, and tells it what the node knows. */
export class ResolverKeeper {
  readonly #folder: string;
  readonly #discovery: Discovery;
  readonly #orders: ResolverOrders;
  readonly #followed = new Map<string, { readonly topic: Topic; readonly following: Following<Topic["kind"]> }>();
  readonly #listening = new Map<Listener["kind"], Promise<string | null>>();
  #opening: Promise<ResolverLink> | null = null;
  #link: ResolverLink | null = null;
  #ended: Promise<void> = Promise.resolve();
  #isRepairing = false;

  constructor(folder: string, discovery: Discovery, orders: ResolverOrders) {
    this.#folder = folder;
    this.#discovery = discovery;
    this.#orders = orders;
  }

  /** Starts the resolver if need be. Gives the obstacle, if there is one. */
  listen(listener: Listener): Promise<string | null> {
    const known = this.#listening.get(listener.kind);
    if (known) return known;
    this.#opening ??= this.#open();
    const answer = this.#opening.then((link) => link.listen(listener), messageOf);
    this.#listening.set(listener.kind, answer);
    return answer.then((obstacle) => {
      if (obstacle !== null && this.#listening.get(listener.kind) === answer) this.#listening.delete(listener.kind);
      return obstacle;
    });
  }

  /** The tasks' listeners have changed. Gives the first obstacle, if there is one. */
  async listenAnew(): Promise<string | null> {
    await Promise.all(this.#listening.values());
    const wanted = this.#orders.listeners();
    for (const listener of ["node", "bridge"] as const) {
      this.#listening.delete(listener);
      if (!wanted.some(({ kind }) => kind === listener)) this.#link?.send({ kind: "close", listener, except: null });
    }
    const forTasks = wanted.filter(({ kind }) => kind !== "machine");
    const obstacles = await Promise.all(forTasks.map((listener) => this.listen(listener)));
    return obstacles.find((obstacle) => obstacle !== null) ?? null;
  }

  /** Tries until the resolver listens wherever it is needed, as running tasks have no other. */
  async repair(): Promise<void> {
    if (this.#isRepairing) return;
    this.#isRepairing = true;
    const isOpen = async (listener: Listener): Promise<boolean> => {
      const obstacle = await this.listen(listener);
      this.#orders.listened(listener, obstacle);
      return obstacle === null;
    };
    for (let failures = 0; ; failures++) {
      const opened = await Promise.all(this.#orders.listeners().map(isOpen));
      if (opened.length === 0 || (opened.every(Boolean) && this.#link !== null)) break;
      await pause(backoffMs(failures, LONGEST_RETRY_MS));
    }
    this.#isRepairing = false;
  }

  sendTasks(): void {
    const isNeeded = this.#orders.listeners().length > 0;
    this.#link?.send({ kind: "tasks", tasks: this.#orders.tasks(), consulApi: this.#orders.consulApi(), isNeeded });
  }

  followOnly(topics: readonly Topic[]): void {
    const wanted = new Map(topics.map((topic) => [keyOfTopic(topic), topic]));
    for (const [key, { topic, following }] of this.#followed) {
      if (wanted.has(key)) continue;
      following.release();
      this.#followed.delete(key);
      this.#link?.send({ kind: "topic", topic, copy: null });
    }
    for (const [key, topic] of wanted) {
      if (this.#followed.has(key)) continue;
      this.#followed.set(key, { topic, following: this.#discovery.follow(topic, () => this.#sendTopic(key)) });
      this.#sendTopic(key);
    }
  }

  /** Ends a resolver that nothing needs, an earlier agent's too. */
  async stop(): Promise<void> {
    const link = await this.#opening?.catch(() => null);
    if (this.#orders.listeners().length > 0) return;
    this.sendTasks();
    link?.close();
    // Whoever asks from now on gets a new one, once this has given up its ports.
    this.#listening.clear();
    this.#link = null;
    this.#opening = null;
    this.#ended = link?.closed ?? this.#ended.then(() => ResolverLink.endLeftOver(this.#folder));
    await this.#ended;
  }

  #sendTopic(key: string): void {
    const { topic, following } = this.#followed.get(key) ?? {};
    if (!topic || !following?.heard) return;
    const { parts, denied } = following.heard;
    this.#link?.send({ kind: "topic", topic, copy: { parts: [...parts], denied } });
  }

  async #open(): Promise<ResolverLink> {
    await this.#ended;
    const link = await ResolverLink.open(this.#folder).catch((error) => {
      this.#opening = null;
      throw error;
    });
    this.#link = link;
    link.onWanted = (topic): void => this.#orders.wanted(topic);
    void link.closed.then(() => this.#link === link && this.#lost());
    this.#orders.inherit(link.tasks);
    this.sendTasks();
    for (const key of this.#followed.keys()) this.#sendTopic(key);
    const machine = this.#orders.listeners().find(({ kind }) => kind === "machine") ?? null;
    link.send({ kind: "close", listener: "machine", except: machine });
    return link;
  }

  #lost(): void {
    this.#link = null;
    this.#opening = null;
    this.#listening.clear();
    if (this.#orders.listeners().length === 0) return;
    log("the resolver has ended, and is started again");
    void this.repair();
  }
}
