import { HclError } from "./error.ts";
import { Budget } from "./evaluation/budget.ts";
import { dataScope } from "./evaluation/compute.ts";
import { evaluate } from "./evaluation/evaluate.ts";
import type { Position, SourceFile } from "./source-file.ts";
import { parseBody } from "./syntax/body-parser.ts";
import { isJson, parseJson } from "./syntax/json-parser.ts";
import type { Block, Body, Expression } from "./syntax/tree.ts";
import type { Value } from "./values/value.ts";

/** One named thing in a file of settings: a value, or a block of further entries. */
export interface Entry {
  readonly at: Position;
  readonly name: string;
  readonly content: Expression | Entry[];
}

/**
 * A file's entries in their order, the same however they are written. As in HCL 1, a label is one more level, and a
 * block may also be an object or a list of objects.
 */
export function parseEntries(file: SourceFile): Entry[] {
  return isJson(file) ? membersOf(parseJson(file)) : entriesOf(parseBody(file, "hcl1"));
}

/** These files have no variables, so `${...}` is plain text. */
export function constantOf(expression: Expression): Value {
  if (expression.kind === "tuple") return expression.items.map(constantOf);
  if (expression.kind !== "template") return evaluate(expression, dataScope(new Budget()));
  const texts = expression.parts.map((part) => {
    if (part.kind === "text") return part.text;
    if (part.kind === "interpolation") return part.written;
    throw new HclError(expression.at, 'This file has no templates. Write "%%{" for "%{".');
  });
  return texts.join("");
}

function entriesOf({ attributes, blocks }: Body): Entry[] {
  const assigned = attributes.flatMap(({ at, name, expression }) => assignedEntries(at, name, expression));
  return [...assigned, ...blocks.map(blockEntry)].sort((a, b) => a.at.offset - b.at.offset);
}

function blockEntry({ at, type, labels, body }: Block): Entry {
  const content = labels.reduceRight((inner, name): Entry[] => [{ at, name, content: inner }], entriesOf(body));
  return { at, name: type, content };
}

function assignedEntries(at: Position, name: string, expression: Expression): Entry[] {
  if (expression.kind === "literal" && expression.value === null) return [];
  const items = expression.kind === "tuple" ? expression.items : [expression];
  if (items[0]?.kind !== "object") return [{ at, name, content: expression }];
  return items.map((item) => ({ at, name, content: membersOf(item) }));
}

function membersOf(expression: Expression): Entry[] {
  if (expression.kind !== "object") throw new HclError(expression.at, "Expected an object in braces.");
  return expression.entries.flatMap(({ key, value }) => {
    if (key.kind !== "literal") throw new HclError(key.at, "Expected a constant key.");
    return assignedEntries(key.at, String(key.value), value);
  });
}
