import { MAX_FORGOTTEN_IDS } from "../../model/protocol/forgotten.ts";
import { agentRoute } from "../../model/protocol/routes.ts";
import type { ForgottenReply } from "../../model/replies/agent.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { log } from "../log.ts";
import type { NodeHandle } from "../runner/handles.ts";

/** Follows the region's collections. No request can reach the folder of an allocation that one has removed. */
export class Collections {
  readonly #node: NodeHandle;
  #isUpToDate = false;

  constructor(node: NodeHandle) {
    this.#node = node;
  }

  /** Those of the ids that the region has forgotten. It asks only once for each collection, and `onNext` tells of the next. */
  async forgotten(allocIds: readonly string[], onNext: () => void): Promise<readonly string[]> {
    if (this.#isUpToDate || allocIds.length === 0) return [];
    this.#isUpToDate = true;
    const { client, fingerprint, watches } = this.#node;
    try {
      const request = { allocIds: allocIds.slice(0, MAX_FORGOTTEN_IDS) };
      const reply = await client.post<ForgottenReply>(agentRoute.forgotten(fingerprint.id), request);
      watches.add(watchKey.all("collection"), reply.index, () => {
        this.#isUpToDate = false;
        onNext();
      });
      return reply.allocIds;
    } catch (error) {
      this.#isUpToDate = false;
      log("cannot learn which allocations the region has collected", error);
      return [];
    }
  }
}
