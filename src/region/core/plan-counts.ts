import type { PlanCounts } from "../../model/evaluation.ts";
import type { Verdict } from "../../scheduler/index.ts";

type Column = keyof PlanCounts;

function columnOf(verdict: Verdict): Column {
  switch (verdict.kind) {
    case "place":
    case "unplaced":
    case "repair":
      return "place";
    case "update":
      return verdict.next.canary ? "canary" : "destructive";
    case "in-place":
      return "inPlace";
    case "migrate":
    case "stop":
      return verdict.kind;
    case "keep":
    case "wait":
    case "blocked":
      return "ignore";
  }
}

/** Counts what the passes of one evaluation decide, by group. */
export class PlanCounter {
  readonly #counts = new Map<string, Partial<Record<Column, number>>>();
  #isFirstPass: boolean;

  /** `earlier` is what the evaluation counted in its earlier slices. */
  constructor(earlier: Readonly<Record<string, PlanCounts>> | undefined) {
    for (const [group, counts] of Object.entries(earlier ?? {})) this.#counts.set(group, { ...counts });
    this.#isFirstPass = earlier === undefined;
  }

  addPass(verdicts: readonly Verdict[]): void {
    for (const verdict of verdicts) {
      if (verdict.kind === "unplaced" && verdict.nodeId !== null) continue;
      const column = columnOf(verdict);
      // Every pass repeats what it leaves as it is.
      if (!this.#isFirstPass && (column === "ignore" || verdict.kind === "unplaced")) continue;
      const { group } = "alloc" in verdict ? verdict.alloc : "next" in verdict ? verdict.next : verdict;
      const counts = this.#counts.get(group) ?? {};
      counts[column] = (counts[column] ?? 0) + 1;
      const victims = "next" in verdict ? verdict.next.preempted?.length : 0;
      if (victims) counts.preemptions = (counts.preemptions ?? 0) + victims;
      this.#counts.set(group, counts);
    }
    this.#isFirstPass = false;
  }

  byGroup(): Record<string, PlanCounts> {
    return Object.fromEntries(this.#counts);
  }
}
