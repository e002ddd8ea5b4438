import type { Mutation } from "./load.ts";
import type { Promised } from "./world/world.ts";

interface Sabotage extends Mutation {
  readonly name: string;
  /** The promise that the simulator must then find broken. */
  readonly breaks: Promised;
}

const RECONCILE = "src/scheduler/reconcile";

export const SABOTAGES: readonly Sabotage[] = [
  {
    name: "a sticky disk's node is reused without asking whether it fits",
    breaks: "rule 1",
    file: "src/scheduler/allocate/search.ts",
    from: "takesNewWork(node) && fits(this.#demand, node, { neighbours: this.#layout.neighbours, index });",
    to: "takesNewWork(node);",
  },
  {
    name: "an ineligible node is no match for a system job",
    breaks: "rule 2",
    file: `${RECONCILE}/wanted-slots.ts`,
    from: "matching.sort(compareNodes);",
    to: "matching.splice(0, Infinity, ...matching.filter((node) => node.eligible || node.drain)); matching.sort(compareNodes);",
  },
  {
    name: "a change of a node does not wake system jobs",
    breaks: "rule 3",
    file: "src/region/core/propagate.ts",
    from: "this.#clusterHasChanged = true;\n    this.#historyWasMade",
    to: "this.#historyWasMade",
  },
  {
    name: "room that comes free wakes nobody",
    breaks: "convergence",
    file: "src/region/core/propagate.ts",
    from: "holdsAs(before) !== holdsAs(after) || after.retired",
    to: "false",
  },
  {
    name: "a system job's update that matches no node stops the job",
    breaks: "rule 4",
    file: `${RECONCILE}/wanted-slots.ts`,
    from: "if (matchesNone && mayStay(pass, slot))",
    to: "if (false)",
  },
  {
    name: "an allocation that has ended leaves its slot",
    breaks: "rule 5",
    file: "src/region/core/allocations.ts",
    from: "const isNeeded = alloc.role !== undefined ||",
    to: "const isNeeded =",
  },
  {
    name: "a repair uses the job's newest version",
    breaks: "rule 6",
    file: `${RECONCILE}/group.ts`,
    from: "return { slot, demand: this.#pass.demandOf(alloc),",
    to: "return { slot, demand: this.#demand,",
  },
  {
    name: "a claim ends when the stop is asked for",
    breaks: "rule 7",
    file: "src/region/core/allocations.ts",
    from: "if (!other || hasExited(other))",
    to: "if (!other || !isActive(other))",
  },
  {
    name: "the budget allows one disruption too many",
    breaks: "rule 8",
    file: "src/scheduler/slots/budget.ts",
    from: "this.#disrupted.size < this.#limits[purpose]",
    to: "this.#disrupted.size <= this.#limits[purpose]",
  },
  {
    name: "distinctness leaves out allocations that are on their way out",
    breaks: "rule 9",
    file: "src/scheduler/allocate/layout.ts",
    from: "const { distinct, spreads } = this.#demand;",
    to: "if (isLeaving) return; const { distinct, spreads } = this.#demand;",
  },
  {
    name: "a spread counts no allocation at all",
    breaks: "rule 9",
    file: "src/scheduler/allocate/layout.ts",
    from: "this.withValue(position, value) + amount",
    to: "0",
  },
  {
    name: "a spread counts allocations that are on their way out",
    breaks: "rule 9",
    file: "src/scheduler/allocate/layout.ts",
    from: "if (!sameGroup || isLeaving) return;",
    to: "if (!sameGroup) return;",
  },
  {
    name: "a task's environment is classed as live",
    breaks: "rule 10",
    file: "src/model/job/field-classes.ts",
    from: 'Env: "restart"',
    to: 'Env: "live"',
  },
  {
    name: "time in which the region was frozen counts against its nodes",
    breaks: "rule 11",
    file: "src/region/core/heartbeats.ts",
    from: "return Math.min(nowMs, limitMs) - this.#awayMs;",
    to: "return nowMs - this.#awayMs;",
  },
  {
    name: "nodes that fall silent together get no hold",
    breaks: "rule 11",
    file: "src/region/core/silence.ts",
    from: "startHolds(context, certain);",
    to: "",
  },
  {
    name: "an emptied region takes in another cluster's nodes",
    breaks: "rule 11",
    file: "src/model/protocol/registration.ts",
    from: "joinedId !== undefined && joinedId !== ownId",
    to: "false",
  },
  {
    name: "a restored region does not count the batch work that was done since",
    breaks: "rule 11",
    file: "src/region/handlers/declarations.ts",
    from: 'const reported = outcome === "failed" ? "failed" : "complete";',
    to: 'const reported = "failed";',
  },
  {
    name: "a disk that no successor took is kept for seven seconds",
    breaks: "rule 12",
    file: "src/model/allocation.ts",
    from: "7 * 24 * 3_600_000",
    to: "7000",
  },
  {
    name: "a slot that is given up forgets its disk",
    breaks: "rule 12",
    file: "src/region/core/allocations.ts",
    from: "return isOfJob &&",
    to: "return false &&",
  },
  {
    name: "a deadline that throws ends the loop",
    breaks: "rule 13",
    file: "src/region/core/core.ts",
    from: "this.#alone(due, nowMs, (context)",
    to: "this.#transact(nowMs, (context)",
  },
  {
    name: "a node's reserved memory is given away",
    breaks: "capacity",
    file: "src/scheduler/capacity/resources.ts",
    from: "capacity.memoryMb - reserved.memoryMb",
    to: "capacity.memoryMb",
  },
  {
    name: "an answer leaves before its commit",
    breaks: "durability",
    file: "src/region/engine/commit-loop.ts",
    from: "if (index > this.#committedIndex)",
    to: "if (false)",
  },
  {
    name: "an instance that has lost the fence carries on",
    breaks: "durability",
    file: "src/region/engine/commit-loop.ts",
    from: 'if (outcome.status !== "landed")',
    to: 'if (outcome.status !== "landed" && !outcome.cause.includes("fence"))',
  },
  {
    name: "a version that nothing uses stays in memory",
    breaks: "reload",
    file: "src/region/state/tables.ts",
    from: "this.#forgetUnused();",
    to: "",
  },
  {
    name: "a successor is not told of its predecessor's disk",
    breaks: "disks",
    file: "src/scheduler/reconcile/placer.ts",
    from: "if (owner) return {",
    to: 'if (placement.kind === "update") return undefined; if (owner) return {',
  },
  {
    name: "a disk is deleted before it is taken over",
    breaks: "rule 12",
    file: "src/region/core/reports.ts",
    from: "report.diskTaken && alloc.disk && !saved.disk",
    to: "alloc.disk",
  },
  {
    name: "a dry run stops after the first batch",
    breaks: "preview",
    file: "src/region/previews/dry-run.ts",
    from: "turn < 3 &&",
    to: "false &&",
  },
];
