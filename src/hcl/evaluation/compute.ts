import { HclError, quote } from "../error.ts";
import type { Expression, ExpressionOf } from "../syntax/tree.ts";
import { unify } from "../values/unify.ts";
import { asBool, asString, type Value, type ValueMap } from "../values/value.ts";
import type { Budget } from "./budget.ts";
import { evaluateCall } from "./call.ts";
import { attempt, evaluate, evaluateAs, iterate } from "./evaluate.ts";
import { applyBinary, applyUnary } from "./operators.ts";
import { evaluateReference, traverse } from "./reference.ts";
import type { Scope } from "./scope.ts";
import { evaluateTemplate } from "./template.ts";

/** A scope with no names and no functions, for files that only hold data. Every other scope extends it. */
export function dataScope(budget: Budget): Scope {
  return {
    compute,
    budget,
    files: {},
    functions: new Map(),
    namespaces: new Map(),
    keepsUnknownNames: false,
    binding: undefined,
  };
}

function compute(expression: Expression, scope: Scope): Value {
  switch (expression.kind) {
    case "literal":
      return expression.value;
    case "template":
      return evaluateTemplate(expression.parts, scope);
    case "tuple":
      return expression.items.map((item) => evaluate(item, scope));
    case "object":
      return new Map(expression.entries.map(({ key, value }) => [evaluateKey(key, scope), evaluate(value, scope)]));
    case "reference":
      return evaluateReference(expression, scope);
    case "traversal":
      return traverse(evaluate(expression.source, scope), expression.steps, scope);
    case "parentheses":
      return evaluate(expression.inner, scope);
    case "call":
      return evaluateCall(expression, scope);
    case "unary":
      return applyUnary(expression.operator, evaluate(expression.operand, scope));
    case "binary":
      return evaluateBinary(expression, scope);
    case "conditional":
      return evaluateConditional(expression, scope);
    case "for":
      return evaluateFor(expression, scope);
  }
}

function evaluateKey(expression: Expression, scope: Scope): string {
  const key = evaluateAs(expression, scope, asString);
  scope.budget.spendOn(key);
  return key;
}

function evaluateBinary({ operator, left, right }: ExpressionOf<"binary">, scope: Scope): Value {
  const operands = [evaluate(left, scope), evaluate(right, scope)] as const;
  for (const operand of operands) scope.budget.spendOn(operand);
  return applyBinary(operator, ...operands);
}

/** The result that is not chosen may fail, but if it does not, it has a say in the type. */
function evaluateConditional({ condition, whenTrue, whenFalse }: ExpressionOf<"conditional">, scope: Scope): Value {
  const holds = evaluateAs(condition, scope, asBool);
  const chosen = evaluate(holds ? whenTrue : whenFalse, scope);
  const other = attempt(holds ? whenFalse : whenTrue, scope);
  if (other instanceof HclError || other === null || typeof chosen === "string") return chosen;
  scope.budget.spendOn(chosen);
  scope.budget.spendOn(other);
  return unify([chosen, other])[0] ?? null;
}

function evaluateFor({ loop, key, value, groups, filter }: ExpressionOf<"for">, scope: Scope): Value {
  const items: Value[] = [];
  const object: ValueMap = new Map();
  for (const turn of iterate(loop, scope)) {
    if (filter && !evaluateAs(filter, turn, asBool)) continue;
    const item = evaluate(value, turn);
    if (!key) {
      items.push(item);
      continue;
    }
    const name = evaluateKey(key, turn);
    const earlier = object.get(name);
    if (earlier === undefined) object.set(name, groups ? [item] : item);
    else if (groups && Array.isArray(earlier)) earlier.push(item);
    else
      throw new HclError(key.at, `Two elements have the key ${quote(name)}. To group them, put "..." after the value.`);
  }
  return key ? object : items;
}
