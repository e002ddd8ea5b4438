import type { Allocation } from "../../../src/model/allocation.ts";
import type { World } from "../world/world.ts";
import type { Decision } from "./decision.ts";
import * as scene from "./scene.ts";

type Cause = "Update" | "Migrate" | "restart";

const isSound = ({ health }: Allocation) => health === "healthy" || health === "recovered";

/** Keeps its own list of what was disrupted on purpose, and so does not rely on the region's marks. */
export class BudgetAuditor {
  readonly #world: World;
  /** Allocations that are not healthy yet after a disruption, by id and restart turn. */
  readonly #recovering = new Map<string, Cause>();

  constructor(world: World) {
    this.#world = world;
  }

  check(decision: Decision) {
    const disruptions: [Allocation, Cause][] = [];
    for (const alloc of decision.placed) {
      const previous = decision.predecessorOf(alloc);
      if (!previous || alloc.role === "canary") continue;
      const cause = this.#recovering.get(keyOf(previous));
      if (cause) this.#recovering.set(keyOf(alloc), cause);
      else if (isCostly(decision, previous)) {
        // It may have been updated in place just before it moved.
        const { versionId } = decision.shifted(previous.id) ?? previous;
        // A move takes up a version that has only been scaled since.
        const isMove = alloc.versionId === versionId || decision.isCurrent({ ...previous, versionId });
        disruptions.push([alloc, isMove ? "Migrate" : "Update"]);
      }
    }
    for (const { before, after } of decision.shifts) {
      if (isSound(after)) this.#recovering.delete(keyOf(after));
      if (after.restartGranted === before.restartGranted) continue;
      this.#world.count("template restarts");
      if (isCostly(decision, before)) disruptions.push([after, "restart"]);
    }

    const judged = disruptions.filter(([alloc]) => !scene.isBatch(alloc.jobType));
    for (const [alloc, cause] of judged) this.#recovering.set(keyOf(alloc), cause);
    const restarted = new Set(judged.filter(([, cause]) => cause === "restart").map(([{ id }]) => id));
    // The answer is the same for all of one group and cause.
    const distinct = new Map(
      judged
        .filter(([alloc]) => decision.wanted(alloc))
        .map((each) => [`${each[0].jobId}.${each[0].group} ${each[1]}`, each]),
    );
    for (const [alloc, cause] of distinct.values()) {
      const spec = decision.wanted(alloc);
      if (!spec || decision.changesVersionOf(alloc)) continue;
      const limits = judged
        .filter(([other]) => other.group === alloc.group)
        .map(([, block]) =>
          block === "Migrate" ? (spec.group.Migrate?.MaxParallel ?? 1) : spec.group.Update?.MaxParallel || Infinity,
        );
      // A restart passes what is left broken, and may have been granted after this decision's other disruptions.
      const down = decision
        .membersOf(spec)
        .filter((member) => this.#counts(decision, member))
        .filter((member) => (cause === "restart" ? !this.#isLeftBroken(decision, member) : !restarted.has(member.id)));
      const slots = new Set(down.map(scene.slotOf));
      this.#world.demand(slots.size <= Math.max(...limits), "rule 8", () => `${[...slots]} are all disrupted at once`);
    }
  }

  #isLeftBroken(decision: Decision, alloc: Allocation) {
    if (this.#recovering.get(keyOf(alloc)) === "restart") return false;
    const hasFailed = !scene.isPresent(alloc) || alloc.health === "unhealthy" || alloc.retries !== undefined;
    const versionId = decision.job(alloc)?.versionId;
    const isHalted = [...decision.records.all("deployment")].some(
      (deployment) => deployment.versionId === versionId && ["failed", "paused"].includes(deployment.status),
    );
    return hasFailed || isHalted;
  }

  /** A system job's slot on a node that takes no new work cannot recover, and must not hold the others up. */
  #counts(decision: Decision, alloc: Allocation) {
    const node = decision.node(alloc);
    const canRecover = !scene.isOnEveryNode(alloc.jobType) || (node && scene.isOpen(node));
    // An original has been replaced, and its replacement speaks for the slot.
    return canRecover && alloc.role !== "original" && this.#recovering.has(keyOf(alloc));
  }
}

function keyOf({ id, restartGranted = 0 }: Allocation) {
  return `${id}/${restartGranted}`;
}

/** It was a healthy holder, and no drain's deadline has forced it out. */
function isCostly(decision: Decision, alloc: Allocation) {
  const deadlineAtMs = decision.before("node", alloc.nodeId)?.drain?.deadlineAtMs ?? Infinity;
  const serves = scene.isPresent(alloc) && alloc.reported === "running" && isSound(alloc);
  return alloc.role === "holder" && serves && deadlineAtMs > decision.nowMs;
}
