import { ValueLimitError } from "../error.ts";
import { MAX_BLOCKS, MAX_EVALUATION_DEPTH, MAX_STEPS, MAX_VALUE_SIZE, SIZE_PER_STEP } from "../limits.ts";
import { sizeOf } from "../values/size.ts";
import type { Value } from "../values/value.ts";

/** Counts the work that one file causes, so that none can hold a process for long or fill its memory. */
export class Budget {
  #steps = 0;
  #depth = 0;
  #blocks = 0;
  #outputSize = 0;

  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) {
      throw new ValueLimitError(`Evaluating this file takes more than the limit of ${MAX_STEPS} steps.`);
    }
  }

  /** Pays for reading or building a whole value. */
  spendOn(value: Value): void {
    this.spend(sizeOf(value) / SIZE_PER_STEP);
  }

  /** Each call must be paired with `leave`, even if it throws. */
  enter(): void {
    if (++this.#depth > MAX_EVALUATION_DEPTH) {
      throw new ValueLimitError(`This expression depends on more than the limit of ${MAX_EVALUATION_DEPTH} levels.`);
    }
    this.spend(1);
  }

  leave(): void {
    this.#depth--;
  }

  countBlock(): void {
    if (++this.#blocks > MAX_BLOCKS) {
      throw new ValueLimitError(`The file expands to more than the limit of ${MAX_BLOCKS} blocks.`);
    }
  }

  countOutput(size: number): void {
    this.#outputSize += size;
    if (this.#outputSize > MAX_VALUE_SIZE) {
      throw new ValueLimitError(`The file expands to more than the limit of ${MAX_VALUE_SIZE} characters.`);
    }
  }
}
