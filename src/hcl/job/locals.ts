import { HclError, quote } from "../error.ts";
import { evaluate } from "../evaluation/evaluate.ts";
import type { Namespace, Scope } from "../evaluation/scope.ts";
import { checkShape } from "../syntax/shape.ts";
import type { Attribute, Block } from "../syntax/tree.ts";
import type { Value } from "../values/value.ts";

/** Adds `local` to a scope. Local values may refer to one another in any order, so each is worked out on first use. */
export function withLocals(blocks: Block[], outer: Scope): Scope {
  const members = new Map<string, () => Value>();
  const namespace: Namespace = { noun: "local value", members };
  const scope = { ...outer, namespaces: new Map([...outer.namespaces, ["local", namespace]]) };
  for (const block of blocks) {
    checkShape(block, undefined, []);
    for (const local of block.body.attributes) {
      if (members.has(local.name)) throw new HclError(local.at, `The local value ${quote(local.name)} is set twice.`);
      members.set(local.name, evaluateOnce(local, scope));
    }
  }
  // A mistake in a local value is reported even if nothing uses it.
  for (const read of members.values()) read();
  return scope;
}

function evaluateOnce({ at, name, expression }: Attribute, scope: Scope): () => Value {
  let value: Value | undefined;
  let isUnderWay = false;
  return () => {
    if (value !== undefined) return value;
    if (isUnderWay) throw new HclError(at, `The local value ${quote(name)} depends on itself.`);
    isUnderWay = true;
    try {
      value = evaluate(expression, scope);
      return value;
    } finally {
      isUnderWay = false;
    }
  };
}
