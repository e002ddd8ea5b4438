import { HclError, locate, quote, ValueError } from "../error.ts";
import { didYouMean } from "../suggestion.ts";
import type { Expression, ExpressionOf, Step } from "../syntax/tree.ts";
import { asInteger, asList, asString, describe, isSequence, type Value } from "../values/value.ts";
import { evaluate, evaluateAs } from "./evaluate.ts";
import { boundValue, type Namespace, type Scope } from "./scope.ts";

/** Whether this names something that only a node knows, such as `node.pool` or `NOMAD_PORT_http`. */
export function isRuntimeReference(expression: Expression, scope: Scope): boolean {
  return (
    scope.keepsUnknownNames &&
    expression.kind === "reference" &&
    !scope.namespaces.has(expression.root) &&
    boundValue(scope, expression.root) === undefined
  );
}

export function evaluateReference(reference: ExpressionOf<"reference">, scope: Scope): Value {
  const { root, steps, at } = reference;
  scope.budget.spendOn(root);
  scope.budget.spend(steps.length);
  const bound = boundValue(scope, root);
  if (bound !== undefined) return traverse(bound, steps, scope);
  const namespace = scope.namespaces.get(root);
  if (namespace) return readNamespace(namespace, steps, scope);
  if (!scope.keepsUnknownNames) {
    throw new HclError(at, `${quote(root)} is not known here. If it is text, put it in double quotes.`);
  }

  let end = at.offset + root.length;
  for (const step of steps) {
    if (step.kind === "splat" || step.key.kind !== "literal") {
      throw new HclError(step.at, `${quote(root)} is filled in when the job runs, so it takes only constant keys.`);
    }
    end = step.end;
  }
  const text = `\${${at.file.text.slice(at.offset, end)}}`;
  scope.budget.spendOn(text);
  return text;
}

export function traverse(start: Value, steps: Step[], scope: Scope): Value {
  let value = start;
  for (const step of steps) {
    const source = value;
    if (step.kind === "key") {
      const key = evaluate(step.key, scope);
      scope.budget.spendOn(key);
      value = locate(step.at, () => member(source, key));
    } else {
      const items = isSequence(source) ? asList(source) : [source].filter((item) => item !== null);
      scope.budget.spend(1 + items.length);
      value = items.map((item) => traverse(item, step.steps, scope));
    }
  }
  return value;
}

export function member(collection: Value, key: Value): Value {
  if (collection instanceof Map) {
    const name = asString(key);
    const value = collection.get(name);
    if (value !== undefined) return value;
    throw new ValueError(`This object has no attribute ${quote(name)}.${didYouMean(name, collection.keys())}`);
  }
  if (!Array.isArray(collection)) throw new ValueError(`Cannot look up ${describe(key)} in ${describe(collection)}.`);
  const value = collection[asInteger(key)];
  if (value !== undefined) return value;
  throw new ValueError(`There is no element ${describe(key)} in a list of ${collection.length}.`);
}

function readNamespace({ noun, members }: Namespace, steps: Step[], scope: Scope): Value {
  const [first] = steps;
  if (first?.kind !== "key") {
    scope.budget.spend(members.size);
    return traverse(new Map([...members].map(([name, read]) => [name, read()])), steps, scope);
  }
  const name = evaluateAs(first.key, scope, asString);
  const read = members.get(name);
  if (!read) throw new HclError(first.at, `There is no ${noun} ${quote(name)}.${didYouMean(name, members.keys())}`);
  return traverse(read(), steps.slice(1), scope);
}
