import { HclError, HclLimitError, locate, withPlace } from "../error.ts";
import type { Expression, Loop } from "../syntax/tree.ts";
import { sizeOf } from "../values/size.ts";
import { elementsOf, type Value } from "../values/value.ts";
import { bind, type Scope } from "./scope.ts";

/** An error costs far more to build than a value. */
const STEPS_PER_HIDDEN_ERROR = 100;

export function evaluate(expression: Expression, scope: Scope): Value {
  try {
    scope.budget.enter();
    const value = scope.compute(expression, scope);
    sizeOf(value);
    return value;
  } catch (error) {
    throw withPlace(error, expression.at);
  } finally {
    scope.budget.leave();
  }
}

/** Evaluates and converts, so that a value of the wrong type is reported where it is written. */
export function evaluateAs<Result>(expression: Expression, scope: Scope, convert: (value: Value) => Result): Result {
  const value = evaluate(expression, scope);
  return locate(expression.at, () => convert(value));
}

/** Gives the error rather than throwing it, unless a limit was passed. */
export function attempt(expression: Expression, scope: Scope): Value | HclError {
  try {
    return evaluate(expression, scope);
  } catch (error) {
    if (!(error instanceof HclError) || error instanceof HclLimitError) throw error;
    scope.budget.spend(STEPS_PER_HIDDEN_ERROR);
    return error;
  }
}

/** One scope for each turn of a loop. */
export function* iterate(loop: Loop, scope: Scope): Generator<Scope> {
  const elements = evaluateAs(loop.collection, scope, elementsOf);
  scope.budget.spend(elements.length);
  for (const [key, value] of elements) {
    scope.budget.spendOn(key);
    yield bind(loop.keyName === undefined ? scope : bind(scope, loop.keyName, key), loop.valueName, value);
  }
}
