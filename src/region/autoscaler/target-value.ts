// The count that a group's load calls for.

import { type LoadCheck, queryOf } from "../../model/job/scaling-policy.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import type { CheckValue, Headcount } from "./watch.ts";

/**
 * A step down leaves the load this much below its target. Otherwise a load that just fits in fewer allocations would
 * pass the target with its first ripple, and the count would go down and up for ever.
 */
const HEADROOM = 0.1;
/** 3 × (0.1 / 0.3) is a little over 1 in floating point. */
const ROUNDING = 1e-9;

export interface Size extends Headcount {
  readonly count: number;
  readonly min: number;
  readonly max: number;
}

export interface Wish {
  readonly count: number;
  /** What the deciding check saw, and any limit that changed its count. */
  readonly reason: string;
}

/** The check that calls for the highest count decides. */
export function wishFor(values: readonly CheckValue[], size: Size): Wish {
  const wishes = values.map((value) => ({ ...wishOfCheck(value, size), load: value.value / value.check.target }));
  const { count, reason } = wishes.reduce((a, b) => ((b.count - a.count || b.load - a.load) > 0 ? b : a));
  return { count, reason };
}

function wishOfCheck({ check, value }: CheckValue, size: Size): Wish {
  const needed = neededFor(value / check.target, check.threshold, size);
  const seen = `${queryOf(check)} is ${inUnit(check, value)}, for a target of ${inUnit(check, check.target)}`;
  const most = Math.min(size.max, size.count + check.maxStepUp);
  const fewest = Math.max(size.min, size.count - check.maxStepDown);
  if (needed > most) {
    const limit = most === size.max ? `max is ${most}` : `max_scale_up is ${check.maxStepUp}`;
    return { count: most, reason: `${seen}; that calls for ${needed}, but ${limit}` };
  }
  if (needed < fewest) {
    const limit = fewest === size.min ? `min is ${fewest}` : `max_scale_down is ${check.maxStepDown}`;
    return { count: fewest, reason: `${seen}; that calls for ${needed}, but ${limit}` };
  }
  return { count: needed, reason: seen };
}

/** Never 0, since nothing would be left whose load could bring the group back. */
function neededFor(load: number, threshold: number, size: Size): number {
  const { count, measured, unplaced } = size;
  if (load > 1 + threshold) return unplaced > 0 ? count : Math.max(count, neededUnderStrain(load, size));
  // A step down stops the highest indexes, which may be the only ones that serve.
  if (measured + unplaced < count) return count;
  if (load >= 1 - threshold) return measured;
  return Math.max(1, Math.min(measured, Math.ceil((measured * load) / (1 - HEADROOM) - ROUNDING)));
}

/** It makes up for no more crashed allocations than there are working ones, or a count whose new ones all crash would run away. */
function neededUnderStrain(load: number, { measured, crashed }: Size): number {
  return Math.ceil(measured * load - ROUNDING) + Math.min(crashed, measured);
}

function inUnit({ metric }: LoadCheck, value: number): string {
  return metric === "memory" ? `${Number((value / BYTES_PER_MB).toFixed(1))} MiB` : `${Number(value.toFixed(1))}%`;
}
