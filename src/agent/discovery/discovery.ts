import type { Topic } from "../../model/protocol/discovery.ts";
import { type DiscoverySource, FollowedTopic, type Heard } from "./followed-topic.ts";

/** One part of the agent's hold on a topic. */
export interface Following<Kind extends Topic["kind"]> {
  /** What the node last heard, before a restart of the agent too. Null if it has yet to hear anything. */
  readonly heard: Heard<Kind> | null;
  /** Resolves once `heard` is not null, or the signal aborts. */
  untilHeard(signal: AbortSignal): Promise<void>;
  /** Whether the region has vouched for `heard` since a second before the call. It is asked if need be. */
  confirm(signal: AbortSignal): Promise<boolean>;
  /** When the last follower lets go, the node stops listening and forgets the topic. */
  release(): void;
}

/** The node's one subscription to the region. However many follow a topic, it is read once, and watched in the poll. */
export class Discovery {
  readonly #source: DiscoverySource;
  readonly #topics = new Map<string, FollowedTopic>();

  constructor(source: DiscoverySource) {
    this.#source = source;
  }

  /** `onChange` is called whenever `heard` becomes another object, and never from within this call. */
  follow<Chosen extends Topic>(topic: Chosen, onChange: () => void = () => {}): Following<Chosen["kind"]> {
    const key = JSON.stringify(topic, Object.keys(topic).sort());
    const followed = this.#topics.get(key) ?? new FollowedTopic(this.#source, topic, key);
    this.#topics.set(key, followed);
    const follower = { onChange };
    followed.followers.add(follower);
    return {
      get heard(): Heard<Chosen["kind"]> | null {
        return followed.heard as Heard<Chosen["kind"]> | null;
      },
      untilHeard: (signal) => followed.untilHeard(signal),
      confirm: (signal) => followed.confirm(signal),
      release: (): void => {
        if (!followed.followers.delete(follower) || followed.followers.size > 0) return;
        this.#topics.delete(key);
        followed.close();
      },
    };
  }

  /** The region answers again, so nothing need wait out its pause between tries. */
  retryNow(): void {
    for (const followed of this.#topics.values()) followed.retryNow();
  }
}
