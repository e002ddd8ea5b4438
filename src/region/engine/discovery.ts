import type { DiscoveryAnswer, Part } from "../../model/protocol/discovery.ts";
import { MAX_LOOKUP_BYTES } from "../../model/protocol/lookup.ts";
import { SINGLETON } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { isInDoubt, mayFollow, type NodeDiscovery, partsOf, revisionOf, watchKeysOf } from "../core/discovery.ts";
import type { State } from "../state/state.ts";
import { LookupCache } from "./lookup-cache.ts";

/** A part only points at records that memory holds anyway. */
const PART_BYTES = 250;
const POINTER_BYTES = 8;

/** Answers the nodes that follow a topic, with no query of D1. */
export class Discovery {
  readonly #state: State;
  readonly #parts: LookupCache<readonly Part[]>;

  constructor(state: State) {
    this.#state = state;
    this.#parts = new LookupCache(state.memory);
  }

  /** A `DiscoveryAnswer` as JSON. It is from memory, and so to be held for its commit. */
  answer(request: NodeDiscovery): string {
    if (!this.#state.node(request.nodeId)) throw new Refusal(404, "node not found");
    const json = JSON.stringify(mayFollow(this.#state, request) ? this.#news(request) : this.#denial(request));
    if (json.length <= MAX_LOOKUP_BYTES) return json;
    throw new Refusal(413, `the node would be sent more than ${MAX_LOOKUP_BYTES} bytes of services at once`);
  }

  #news(request: NodeDiscovery): DiscoveryAnswer {
    const { topic, known } = request;
    const unmatched = new Map(known);
    const changed: Part[] = [];
    for (const part of this.#partsOf(request)) {
      if (unmatched.get(part.name) !== part.revision) changed.push(part);
      unmatched.delete(part.name);
    }
    const clusterId = this.#state.cluster().id;
    const answer = { clusterId, watchKeys: watchKeysOf(topic), changed, removed: [...unmatched.keys()] };
    if (!isInDoubt(this.#state, topic)) return answer;
    return { ...answer, watchKeys: [...answer.watchKeys, watchKey.one("cluster", SINGLETON)], inDoubt: true };
  }

  #denial({ nodeId, topic }: NodeDiscovery): DiscoveryAnswer {
    const watchKeys = [watchKey.allocationsOfNode(nodeId)];
    if (topic.kind === "services") watchKeys.push(watchKey.inNamespace("intention", topic.namespace));
    return { clusterId: this.#state.cluster().id, watchKeys, changed: [], removed: [], denied: true };
  }

  #partsOf({ topic, hasAcls }: NodeDiscovery): readonly Part[] {
    const key = JSON.stringify([topic, hasAcls]);
    const revision = revisionOf(this.#state, topic);
    const cached = this.#parts.get(key, revision);
    if (cached) return cached;
    const parts = partsOf(this.#state, { topic, hasAcls });
    const pointers = parts.reduce((count, { value }) => count + (Array.isArray(value) ? value.length : 0), 0);
    this.#parts.set(key, revision, parts, parts.length * PART_BYTES + pointers * POINTER_BYTES);
    return parts;
  }
}
