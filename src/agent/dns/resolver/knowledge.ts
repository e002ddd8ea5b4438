import type { Parts, Topic } from "../../../model/protocol/discovery.ts";
import { type ConsulApiPlace, type KnownTask, keyOfTopic, type TopicCopy } from "../messages.ts";
import type { Services } from "./records.ts";

/** For a task that has only just started, or a topic that nobody had asked for. Less than a client's own patience. */
const PATIENCE_MS = 3000;

/** What the agent last told the resolver. It stays as it is while the agent is away. */
export class Knowledge {
  tasks: readonly KnownTask[] = [];
  consulApi: ConsulApiPlace | null = null;
  readonly #copies = new Map<string, TopicCopy>();
  /** The copies that the present agent keeps up to date. */
  readonly #followed = new Set<string>();
  readonly #byLowerName = new WeakMap<TopicCopy, Services>();
  readonly #waiting = new Set<() => void>();
  readonly #want: (topic: Topic) => void;

  constructor(want: (topic: Topic) => void) {
    this.#want = want;
  }

  setTasks(tasks: readonly KnownTask[]): void {
    this.tasks = tasks;
    this.#changed();
  }

  setTopic(topic: Topic, copy: TopicCopy | null): void {
    const key = keyOfTopic(topic);
    if (copy === null) {
      this.#copies.delete(key);
      this.#followed.delete(key);
    } else {
      this.#copies.set(key, copy);
      this.#followed.add(key);
    }
    this.#changed();
  }

  noteNewAgent(): void {
    this.#followed.clear();
  }

  /** Tries again at each piece of news. Gives undefined if none has helped in time. */
  async once<Found>(find: () => Found | undefined): Promise<Found | undefined> {
    const known = find();
    if (known !== undefined) return known;
    return new Promise((resolve) => {
      const end = (found?: Found): void => {
        clearTimeout(timer);
        this.#waiting.delete(retry);
        resolve(found);
      };
      const retry = (): void => {
        const found = find();
        if (found !== undefined) end(found);
      };
      const timer = setTimeout(end, PATIENCE_MS);
      this.#waiting.add(retry);
    });
  }

  /** The node begins to follow a topic when it is first asked for. */
  copyOf<Chosen extends Topic>(topic: Chosen): Promise<TopicCopy<Chosen["kind"]> | undefined> {
    const key = keyOfTopic(topic);
    if (!this.#followed.has(key)) this.#want(topic);
    return this.once(() => this.#copies.get(key) as TopicCopy<Chosen["kind"]> | undefined);
  }

  servicesIn(copy: TopicCopy<"services">): Services {
    const known = this.#byLowerName.get(copy);
    if (known) return known;
    const services = new Map<string, Parts["services"]>();
    for (const [name, instances] of copy.parts) {
      services.set(name.toLowerCase(), [...(services.get(name.toLowerCase()) ?? []), ...instances]);
    }
    this.#byLowerName.set(copy, services);
    return services;
  }

  #changed(): void {
    for (const retry of [...this.#waiting]) retry();
  }
}
