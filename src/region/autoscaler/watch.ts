import type { LoadCheck } from "../../model/job/scaling-policy.ts";

export interface CheckValue {
  readonly check: LoadCheck;
  readonly value: number;
}

/** What has become of a group's slots. Any others are starting. */
export interface Headcount {
  readonly measured: number;
  /** They have crashed, and have no figures since. */
  readonly crashed: number;
  /** They have no room. */
  readonly unplaced: number;
}

export interface Figures extends Headcount {
  readonly values: readonly CheckValue[];
  /** Of the oldest report among them. */
  readonly atMs: number;
}

/** The load has called for a higher count, or for a lower one, at every look since then. */
export interface Trend {
  readonly isUp: boolean;
  readonly sinceMs: number;
  /** The highest count that it has called for. */
  readonly highest: number;
}

export interface GroupWatch {
  readonly nextLookMs: number;
  /** As the last look left it. */
  readonly count: number;
  /** The last figures that there were. */
  readonly seen?: Figures;
  readonly trend?: Trend;
  /** What came of the last look, in words. */
  readonly verdict: string;
}

/** What the autoscaler remembers of a job between two looks. To lose it only delays the next step. */
export interface JobWatch {
  /** The job's `currentSinceId`. Any change but to a count makes all this void. */
  readonly specId: number;
  readonly groups: ReadonlyMap<string, GroupWatch>;
}
