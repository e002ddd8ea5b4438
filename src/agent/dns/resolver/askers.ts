import { covers } from "../../../model/acl/credentials.ts";
import { OPEN_GRANT, type TaskGrant } from "../../../model/protocol/discovery.ts";
import type { KnownTask, Listener, TopicCopy } from "../messages.ts";
import type { Knowledge } from "./knowledge.ts";
import { ownerOf, type Peer } from "./socket-owner.ts";

/** What one who asks may learn. */
export interface View {
  readonly namespace: string;
  readonly readsServices: boolean;
  readonly readsNodes: boolean;
}

/** `unheard` is for a task whose rights the node has yet to be told. */
export type Asker = View | "stranger" | "unheard";

/** The tasks of a group may share an address, so each gets only what all of them may read. */
function viewOf({ namespace, jobId, group, groupTasks }: KnownTask, grants: TopicCopy<"grants">): View {
  const all = grants.parts.map(([, grant]) => grant);
  const ofTasks = groupTasks.map((task) =>
    all.filter(({ workload }) => covers(workload, { namespace, jobId, group, task })),
  );
  const readsNodes = (own: TaskGrant[]): boolean =>
    own.some(({ nodes }) => nodes === "read") && !own.some(({ nodes }) => nodes === "deny");
  return {
    namespace,
    readsServices: !grants.denied && !ofTasks.flat().some(({ deniesServices }) => deniesServices),
    readsNodes: ofTasks.every(readsNodes),
  };
}

/** Finds out which task a query is from. */
export class Askers {
  readonly #knowledge: Knowledge;
  /** The allocation that last asked from the node's own network is the likeliest to ask next. */
  #lastAllocId = "";

  constructor(knowledge: Knowledge) {
    this.#knowledge = knowledge;
  }

  /** Only this machine reaches a loopback address. The bridges' address may be reached from next door. */
  async mayForward({ kind }: Listener, peer: Peer): Promise<boolean> {
    return kind === "node" || (kind === "bridge" && (await this.#taskAt(peer)) !== undefined);
  }

  async identify(listener: Listener, peer: Peer): Promise<Asker> {
    if (listener.kind === "machine") return { namespace: listener.namespace, readsServices: true, readsNodes: true };
    const task = await (listener.kind === "bridge" ? this.#taskAt(peer) : this.#taskInNodeNetwork(peer));
    if (task === undefined) return "stranger";
    if (task === "unheard") return task;
    const grants = await this.#knowledge.copyOf({ kind: "grants", namespace: task.namespace });
    return grants === undefined ? "unheard" : viewOf(task, grants);
  }

  /** A task that has just ended may not be known to have, so the last to be given the address has it. */
  #taskAt(peer: Peer): Promise<KnownTask | undefined> {
    return this.#knowledge.once(() => this.#knowledge.tasks.findLast(({ address }) => address === peer.address));
  }

  async #taskInNodeNetwork(peer: Peer): Promise<KnownTask | "unheard" | undefined> {
    const [first, ...others] = this.#inNodeNetwork();
    if (first === undefined) return undefined;
    if (others.every(({ namespace }) => namespace === first.namespace)) {
      // Where anyone may read anything, all that matters is the namespace.
      const grants = await this.#knowledge.copyOf({ kind: "grants", namespace: first.namespace });
      if (grants === undefined) return "unheard";
      if (grants.parts.some(([name]) => name === OPEN_GRANT)) return first;
    }
    const isLikely = ({ allocId }: KnownTask): number => Number(allocId === this.#lastAllocId);
    const owner = await this.#knowledge.once(() => {
      const tasks = this.#inNodeNetwork().sort((a, b) => isLikely(b) - isLikely(a));
      const isOneStarting = tasks.some(({ pid }) => pid === null);
      return ownerOf(peer, tasks) ?? (isOneStarting ? undefined : null);
    });
    this.#lastAllocId = owner?.allocId ?? this.#lastAllocId;
    return owner ?? undefined;
  }

  #inNodeNetwork(): KnownTask[] {
    return this.#knowledge.tasks.filter(({ address }) => address === null);
  }
}
