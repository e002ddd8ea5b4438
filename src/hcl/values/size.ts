import { ValueLimitError } from "../error.ts";
import { ITEM_SIZE, MAX_NESTING, MAX_VALUE_SIZE } from "../limits.ts";
import { formatNumber } from "./number.ts";
import { asList, isNumber, isPrimitive, type Value } from "./value.ts";

interface Measure {
  size: number;
  depth: number;
}

// A few lines can build a huge value out of shared parts. Remembering each part's measure finds that at once.
const measures = new WeakMap<object, Measure>();

/** About the length of the value when written out. Refuses one that is too large or too deep. */
export function sizeOf(value: Value): number {
  return measure(value).size;
}

/** For code about to build a value that may be far larger than its inputs. */
export function checkSize(size: number): void {
  if (size > MAX_VALUE_SIZE) {
    throw new ValueLimitError(`This value is larger than the limit of ${MAX_VALUE_SIZE} characters.`);
  }
}

export function checkDepth(depth: number): void {
  if (depth > MAX_NESTING) {
    throw new ValueLimitError(`This value is nested deeper than the limit of ${MAX_NESTING} levels.`);
  }
}

function measure(value: Value): Measure {
  if (value === null || isPrimitive(value)) {
    const size = (isNumber(value) ? formatNumber(value) : String(value)).length;
    checkSize(size);
    return { size, depth: 0 };
  }
  const known = measures.get(value);
  if (known) return known;

  const total = { size: 0, depth: 1 };
  if (value instanceof Map) for (const key of value.keys()) total.size += key.length;
  for (const item of value instanceof Map ? value.values() : asList(value)) {
    const { size, depth } = measure(item);
    total.size += ITEM_SIZE + size;
    total.depth = Math.max(total.depth, depth + 1);
    checkSize(total.size);
  }
  checkDepth(total.depth);
  measures.set(value, total);
  return total;
}
