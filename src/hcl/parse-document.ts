import { HclError, quote } from "./error.ts";
import { Budget } from "./evaluation/budget.ts";
import { dataScope } from "./evaluation/compute.ts";
import { evaluateAs } from "./evaluation/evaluate.ts";
import type { Scope } from "./evaluation/scope.ts";
import { SourceFile } from "./source-file.ts";
import { type Dialect, parseBody } from "./syntax/body-parser.ts";
import { isJson, parseJson } from "./syntax/json-parser.ts";
import { type Attribute, type Body, entriesAsAttributes } from "./syntax/tree.ts";
import { sizeOf } from "./values/size.ts";
import { toPlainObject, type ValueMap } from "./values/value.ts";

/**
 * Reads plain data, such as a namespace's specification, from HCL or JSON. A block becomes an object, one level
 * deeper for each label, so `node_pool "a" { meta { b = 1 } }` gives `{ node_pool: { a: { meta: { b: 1 } } } }`.
 */
export function parseDocument(source: string, filename: string): Record<string, unknown> {
  const body = readBody(new SourceFile(filename, source), "hcl1");
  return toPlainObject(evaluateBody(body, dataScope(new Budget())));
}

/** A JSON object's members are read as arguments. */
export function readBody(file: SourceFile, dialect: Dialect): Body {
  return isJson(file) ? { attributes: entriesAsAttributes(parseJson(file)), blocks: [] } : parseBody(file, dialect);
}

/** The `name = value` pairs of a variable file. */
export function readAttributes(file: SourceFile): Attribute[] {
  const { attributes, blocks } = readBody(file, "hcl2");
  const [block] = blocks;
  if (block) throw new HclError(block.at, 'A variable file holds no blocks, only lines such as name = "value".');
  return attributes;
}

function evaluateBody({ attributes, blocks }: Body, scope: Scope): ValueMap {
  const object: ValueMap = new Map();
  for (const { name, expression } of attributes) {
    evaluateAs(expression, scope, (value) => {
      scope.budget.countOutput(sizeOf(value));
      object.set(name, value);
    });
  }
  for (const { at, type, labels, body } of blocks) {
    let parent = object;
    let name = type;
    for (const label of labels) {
      const child = parent.get(name) ?? new Map();
      if (!(child instanceof Map)) throw new HclError(at, `${quote(name)} is set twice.`);
      parent.set(name, child);
      [parent, name] = [child, label];
    }
    if (parent.has(name)) throw new HclError(at, `${quote(name)} is set twice.`);
    parent.set(name, evaluateBody(body, scope));
  }
  return object;
}
