import { HclError, locate, quote, ValueError } from "../error.ts";
import { didYouMean } from "../suggestion.ts";
import type { Expression, ExpressionOf } from "../syntax/tree.ts";
import { convert } from "../values/type.ts";
import { asList, type Value } from "../values/value.ts";
import { attempt, evaluate, evaluateAs } from "./evaluate.ts";
import type { Scope } from "./scope.ts";
import { evaluateType } from "./type-expression.ts";

/** Functions that look at their arguments as written, before any is evaluated. */
const SPECIAL_FORMS = new Map<string, (args: Expression[], scope: Scope) => Value>([
  ["try", firstThatWorks],
  ["can", works],
  ["convert", convertTo],
]);

export function evaluateCall({ name, args, expandsLast, at }: ExpressionOf<"call">, scope: Scope): Value {
  if (scope.functions.size === 0) throw new HclError(at, "Functions cannot be called here.");
  const specialForm = SPECIAL_FORMS.get(name);
  if (specialForm && expandsLast) throw new HclError(at, `${name}() does not take "...".`);
  if (specialForm) return specialForm(args, scope);

  const definition = scope.functions.get(name);
  if (!definition) {
    const hint = didYouMean(name, [...scope.functions.keys(), ...SPECIAL_FORMS.keys()]);
    throw new HclError(at, `There is no function ${quote(name)}.${hint}`);
  }
  const values = args.flatMap((arg, index) =>
    expandsLast && index === args.length - 1 ? evaluateAs(arg, scope, asList) : [evaluate(arg, scope)],
  );
  const call = (): Value => {
    checkCount(values.length, definition.minArgs, definition.maxArgs);
    scope.budget.spendOn(values);
    const result = definition.call(values, scope);
    scope.budget.spendOn(result);
    return result;
  };
  return locate(at, call, `${name}(): `);
}

function checkCount(count: number, min: number, max: number): void {
  if (count >= min && count <= max) return;
  const bound = count < min ? min : max;
  const qualifier = count < min ? "at least " : "at most ";
  const noun = bound === 1 ? "argument" : "arguments";
  throw new ValueError(`Expected ${min === max ? "" : qualifier}${bound} ${noun}, but got ${count}.`);
}

function firstThatWorks(args: Expression[], scope: Scope): Value {
  let failure: Error = new ValueError("try() takes at least one argument.");
  for (const arg of args) {
    const outcome = attempt(arg, scope);
    if (!(outcome instanceof HclError)) return outcome;
    failure = outcome;
  }
  throw failure;
}

function works([arg, ...extra]: Expression[], scope: Scope): Value {
  if (!arg || extra.length > 0) throw new ValueError("can() takes one argument.");
  return !(attempt(arg, scope) instanceof HclError);
}

function convertTo([arg, type, ...extra]: Expression[], scope: Scope): Value {
  if (!arg || !type || extra.length > 0) throw new ValueError("convert() takes a value and a type.");
  const value = evaluate(arg, scope);
  scope.budget.spendOn(value);
  const result = convert(value, evaluateType(type, scope));
  scope.budget.spendOn(result);
  return result;
}
