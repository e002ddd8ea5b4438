import { isLive } from "../../model/client-status.ts";
import type { NodeReply } from "../../model/replies/node.ts";
import { pathTo } from "../../model/replies/paths.ts";
import type { Api } from "../client/api.ts";
import { styled } from "../terminal/text.ts";
import { counted } from "../terminal/wording.ts";
import type { Progress } from "./progress.ts";

/** Each look reads this many of the nodes that still drain, so a large drain costs the server no more than a small one. */
const NODES_PER_LOOK = 10;

/** Every move holds a drain up for a moment. Only a cause that lasts this long is worth a line. */
const NOTABLE_DELAY_MS = 3000;

export interface DrainedNode {
  ID: string;
  Name: string;
  Drain: "complete" | "canceled";
}

class DrainWatch {
  readonly #api: Api;
  readonly #progress: Progress;
  readonly #seenNodes = new Set<string>();
  /** When each cause of delay is due to be logged: never again, once it has been. */
  readonly #causesDueAtMs = new Map<string, number>();
  /** Allocations that were live on a draining node, and so may get a successor. */
  readonly #leaving = new Set<string>();
  readonly #startingSuccessors = new Map<string, string>();

  constructor(api: Api, progress: Progress) {
    this.#api = api;
    this.#progress = progress;
  }

  /** Logs what is new on a node. Gives a result once its drain is over and its last process has exited. */
  async look(id: string): Promise<DrainedNode | undefined> {
    const node = await this.#api.get(pathTo("/v1/node/:id", id));
    const allocations = await this.#api.list(pathTo("/v1/node/:id/allocations", id));
    if (!this.#seenNodes.has(id)) {
      this.#progress.skip(allocations.filter((alloc) => alloc.DesiredStatus === "run" || !isLive(alloc)));
      this.#seenNodes.add(id);
    }
    for (const alloc of allocations) {
      if (isLive(alloc)) this.#leaving.add(alloc.ID);
      if (alloc.NextAllocation && this.#leaving.has(alloc.ID))
        this.#startingSuccessors.set(alloc.NextAllocation, alloc.Namespace);
    }
    await this.#lookAtSuccessors();
    this.#progress.allocations(allocations);
    this.#logCauses(node);

    if (node.DrainStrategy) return undefined;
    if (node.LastDrain?.Status === "canceled") return { ID: id, Name: node.Name, Drain: "canceled" };
    const isStopping = allocations.some((alloc) => isLive(alloc) && alloc.DesiredStatus !== "run");
    return isStopping ? undefined : { ID: id, Name: node.Name, Drain: "complete" };
  }

  async #lookAtSuccessors(): Promise<void> {
    for (const [id, namespace] of this.#startingSuccessors) {
      const successor = await this.#api.within(namespace).find(pathTo("/v1/allocation/:id", id));
      if (successor) this.#progress.allocations([successor]);
      if (successor?.ClientStatus === "pending") continue;
      this.#startingSuccessors.delete(id);
      this.#leaving.delete(successor?.PreviousAllocation ?? "");
    }
  }

  #logCauses(node: NodeReply): void {
    for (const cause of node.DrainStrategy?.WaitingFor ?? []) {
      const line = `${node.Name} waits for ${cause}`;
      const dueAtMs = this.#causesDueAtMs.get(line) ?? Date.now() + NOTABLE_DELAY_MS;
      const isDue = Date.now() >= dueAtMs;
      if (isDue) this.#progress.log(styled("yellow", line));
      this.#causesDueAtMs.set(line, isDue ? Number.POSITIVE_INFINITY : dueAtMs);
    }
  }
}

export function followDrain(api: Api, nodeIds: string[], progress: Progress): Promise<DrainedNode[]> {
  const watch = new DrainWatch(api, progress);
  const draining = new Set(nodeIds);
  const drained: DrainedNode[] = [];
  return progress.until(async () => {
    for (const id of [...draining].slice(0, NODES_PER_LOOK)) {
      const result = await watch.look(id);
      // A node that still drains goes to the back of the line.
      draining.delete(id);
      if (result) drained.push(result);
      else draining.add(id);
      if (result && nodeIds.length > 1) progress.log(`${result.Name}: drain ${result.Drain}`);
    }
    if (draining.size === 0) return drained;
    progress.status(`${counted(draining.size, "node")} still draining. Ctrl-C stops watching, not the drain.`);
    return undefined;
  });
}
