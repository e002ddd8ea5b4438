import type { NodeFacts } from "../../model/node.ts";
import { own } from "../../model/own.ts";

/** Undefined if the node does not have the attribute. */
export type AttributeReader = (node: NodeFacts) => string | undefined;

const NODE_FIELDS = new Map<string, AttributeReader>([
  ["node.unique.id", (node) => node.id],
  ["node.unique.name", (node) => node.name],
  ["node.datacenter", (node) => node.datacenter],
  ["node.class", (node) => node.nodeClass],
  ["node.pool", (node) => node.pool],
]);

/** One side of a constraint: either a reference such as `${meta.rack}`, or plain text. */
export function attributeReader(target: string, region: string): AttributeReader {
  if (!target.startsWith("${") || !target.endsWith("}")) return () => target;

  const name = target.slice(2, -1);
  if (name === "node.region") return () => region;
  const key = name.slice(name.indexOf(".") + 1);
  if (name.startsWith("attr.")) return (node) => own(node.attributes, key);
  if (name.startsWith("meta.")) return (node) => own(node.meta, key);
  return NODE_FIELDS.get(name) ?? (() => undefined);
}

/** A datacenter pattern, where `*` stands for any run of characters. */
export function matchesWildcard(pattern: string, text: string): boolean {
  if (pattern === "*" || pattern === text) return true;
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined || !text.startsWith(first)) return false;

  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - last.length >= position && text.endsWith(last);
}
