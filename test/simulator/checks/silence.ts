import type { Allocation } from "../../../src/model/allocation.ts";
import type { Node } from "../../../src/model/node.ts";
import type { Agent } from "../world/agent.ts";
import { type ControlPlane, HEARTBEAT_TTL_MS as TTL_MS } from "../world/control-plane.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

/** A region learns that it was frozen from a pulse that comes late, so this much of each freeze may pass for listening. */
const UNNOTICED_MS = TTL_MS / 6;

export function isHeld(now: scene.Scene, alloc: Allocation, { hold }: Pick<Node, "hold"> = now.node(alloc) ?? {}) {
  return (
    hold === "region" || (hold === "datacenter" && (scene.isBatch(alloc.jobType) || scene.isSticky(now.pinned(alloc))))
  );
}

/** Rule 11, as far as it speaks of silence. It goes by when each agent's requests really reached the region. */
export class SilenceAuditor {
  readonly #world: World;
  readonly #plane: ControlPlane;
  /** By node id, on the clock that stands still while the region is frozen. */
  readonly #heardAtMs = new Map<string, number>();
  readonly #freezesWhenHeard = new Map<string, number>();
  #lastHoldAtMs = -Infinity;

  constructor(world: World, plane: ControlPlane) {
    this.#world = world;
    this.#plane = plane;
  }

  hear(agent: Agent) {
    if (!this.#plane.engine.loop) return;
    this.#heardAtMs.set(agent.fingerprint.id, this.#plane.awakeMs);
    this.#freezesWhenHeard.set(agent.fingerprint.id, this.#plane.freezes);
  }

  check(decision: Decision, mayEndEarly: boolean) {
    for (const node of decision.nodes) {
      const before = decision.before("node", node.id);
      if (before?.status === "ready" && node.status !== "ready") this.#checkMissed(decision, node);
    }
    for (const alloc of decision.placed) this.#checkNotHeld(decision, alloc);
    if (!mayEndEarly) this.#checkLength(decision);
    if (decision.records.get("cluster", "region")?.holds.length) this.#lastHoldAtMs = decision.nowMs;
  }

  #silenceMs({ id }: Node) {
    return this.#plane.awakeMs - (this.#heardAtMs.get(id) ?? -Infinity);
  }

  #checkMissed(decision: Decision, node: Node) {
    const world = this.#world;
    const silenceMs = this.#silenceMs(node);
    const freezes = this.#plane.freezes - (this.#freezesWhenHeard.get(node.id) ?? 0);
    const leastMs = TTL_MS - UNNOTICED_MS * Math.max(1, freezes);
    world.demand(silenceMs >= leastMs, "rule 11", () => `${node.name} is down after ${silenceMs} ms`);
    if (node.hold) world.count(`holds: ${node.hold}`);

    // The region's own count starts afresh when it loads, so only a silence that it has seen whole is judged.
    const isPlain = silenceMs <= TTL_MS * 1.25 && decision.nowMs - this.#lastHoldAtMs > 2 * TTL_MS;
    const alike = decision.nodes.filter(
      (other) => other.eligible && Math.abs(this.#silenceMs(other) - silenceMs) < TTL_MS / 4,
    );
    if (!isPlain || alike.length < 2 || alike.length <= decision.nodes.length / 2) return;
    world.demand(
      node.hold === "region",
      "rule 11",
      () => `${alike.length} nodes fell silent, and ${node.name} is not held`,
    );
  }

  #checkNotHeld(decision: Decision, alloc: Allocation) {
    const previous = decision.predecessorOf(alloc);
    const node = previous && decision.node(previous);
    if (!previous || !node || alloc.role !== "holder" || previous.role !== "holder" || !scene.isMeantToRun(previous))
      return;
    const isDrained = (node.drain?.deadlineAtMs ?? Infinity) <= decision.nowMs;
    const isSpared = isDrained || !isHeld(decision, previous);
    this.#world.demand(isSpared, "rule 11", () => `${scene.nameOf(previous)} is replaced during a hold`);
  }

  #checkLength(decision: Decision) {
    const after = decision.records.get("cluster", "region")?.holds ?? [];
    for (const { datacenter, startedAtMs } of decision.before("cluster", "region")?.holds ?? []) {
      if (after.some((hold) => hold.datacenter === null || hold.datacenter === datacenter)) continue;
      const isNeeded = decision.nodes.some((node) => node.hold && (datacenter ?? node.datacenter) === node.datacenter);
      const isOver =
        decision.nowMs >= startedAtMs + 5 * TTL_MS && decision.nodes.some(({ status }) => status === "ready");
      this.#world.demand(
        isOver || !isNeeded,
        "rule 11",
        () => `the hold on ${datacenter ?? "the region"} ends too soon`,
      );
    }
  }
}
