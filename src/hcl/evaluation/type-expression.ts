import { HclError, locate } from "../error.ts";
import { didYouMean } from "../suggestion.ts";
import { bareName, type Expression } from "../syntax/tree.ts";
import { type AttributeType, convert, type Type } from "../values/type.ts";
import { asString } from "../values/value.ts";
import { evaluateAs } from "./evaluate.ts";
import type { Scope } from "./scope.ts";

const TYPE_NAMES = ["string", "number", "bool", "any", "list", "set", "map", "tuple", "object"];

/** Reads a type such as `list(object({ name = string, port = optional(number, 80) }))`. */
export function evaluateType(expression: Expression, scope: Scope): Type {
  locate(expression.at, () => scope.budget.spend(1));
  const word = bareName(expression);
  if (word === "string" || word === "number" || word === "bool" || word === "any") return { kind: word };

  const name = expression.kind === "call" ? expression.name : word;
  const inner = expression.kind === "call" && expression.args.length === 1 ? expression.args[0] : undefined;
  if (inner && (name === "list" || name === "set" || name === "map")) {
    return { kind: name, element: evaluateType(inner, scope) };
  }
  if (name === "tuple" && inner?.kind === "tuple") {
    return { kind: name, elements: inner.items.map((item) => evaluateType(item, scope)) };
  }
  if (name === "object" && inner?.kind === "object") {
    const attributes = new Map<string, AttributeType>();
    for (const { key, value } of inner.entries) {
      attributes.set(evaluateAs(key, scope, asString), evaluateAttributeType(value, scope));
    }
    return { kind: name, attributes };
  }
  const hint = name === undefined || TYPE_NAMES.includes(name) ? "" : didYouMean(name, TYPE_NAMES);
  throw new HclError(expression.at, `Expected a type without quotes, such as string, number or list(string).${hint}`);
}

function evaluateAttributeType(expression: Expression, scope: Scope): AttributeType {
  if (expression.kind !== "call" || expression.name !== "optional") return { type: evaluateType(expression, scope) };
  const [inner, fallback, ...extra] = expression.args;
  if (!inner || extra.length > 0) throw new HclError(expression.at, "optional() takes a type, and may take a default.");
  const type = evaluateType(inner, scope);
  if (!fallback) return { type, fallback: null };
  const value = evaluateAs(fallback, scope, (given) => convert(given, type));
  locate(fallback.at, () => scope.budget.spendOn(value));
  return { type, fallback: value };
}
