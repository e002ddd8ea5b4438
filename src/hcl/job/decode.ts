import { HclError, locate, quote } from "../error.ts";
import { expandBlocks, type ScopedBlock } from "../evaluation/dynamic-blocks.ts";
import { evaluateAs } from "../evaluation/evaluate.ts";
import type { Scope } from "../evaluation/scope.ts";
import { ITEM_SIZE } from "../limits.ts";
import { lineOf, type Position } from "../source-file.ts";
import { didYouMean } from "../suggestion.ts";
import type { Attribute } from "../syntax/tree.ts";
import { sizeOf } from "../values/size.ts";
import { asMap, toPlain, toPlainObject, type Value } from "../values/value.ts";
import type { BlockSchema, Decoded, Field } from "./schema.ts";

export function decodeBlock(block: ScopedBlock, schema: BlockSchema): Decoded {
  checkLabels(block, schema.label === undefined ? 0 : 1);
  const decoded: Decoded = schema.label === undefined ? {} : { [schema.label]: block.labels[0] };
  const seen = new Map<string, Position>();

  for (const attribute of block.body.attributes) {
    const field = findField(block, schema, attribute.name, attribute.at);
    const value = decodeArgument(attribute, field, block.scope);
    if (value === undefined) continue;
    decoded[field.key ?? pascalCase(attribute.name)] = value;
    seen.set(attribute.name, attribute.at);
  }

  const labelled = new Map<string, Map<string, unknown>>();
  for (const child of expandBlocks(block.body, block.scope)) {
    const field = findField(block, schema, child.type, child.at);
    const key = field.key ?? pascalCase(child.type);
    const value = decodeChild(child, field);
    const collect = field.kind === "block" ? field.collect : "one";
    if (collect === "list") {
      append(decoded, key, value);
    } else if (collect === "by-label") {
      labelled.set(key, (labelled.get(key) ?? new Map()).set(child.labels[0], value));
    } else {
      const earlier = seen.get(child.type);
      if (earlier) {
        throw new HclError(
          child.at,
          `Only one ${quote(child.type)} is allowed here; another is on line ${lineOf(earlier)}.`,
        );
      }
      seen.set(child.type, child.at);
      decoded[key] = value;
    }
  }
  for (const [key, members] of labelled) decoded[key] = Object.fromEntries(members);

  for (const [name, field] of Object.entries(schema.fields)) {
    if (field.kind === "argument" && field.isRequired && !seen.has(name)) {
      throw new HclError(block.at, `A ${quote(block.type)} block needs the argument ${quote(name)}.`);
    }
  }
  return locate(block.at, () => schema.finish?.(decoded, block.scope.budget) ?? decoded);
}

function pascalCase(name: string): string {
  return name.replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase());
}

function append(decoded: Decoded, key: string, value: unknown): void {
  const list = decoded[key];
  if (Array.isArray(list)) list.push(value);
  else decoded[key] = [value];
}

function checkLabels({ at, type, labels }: ScopedBlock, count: 0 | 1): void {
  if (labels.length === count) return;
  const rule = count === 0 ? "takes no label" : `takes one label, as in ${type} "name"`;
  throw new HclError(at, `A ${quote(type)} block ${rule}.`);
}

function findField(parent: ScopedBlock, { fields }: BlockSchema, name: string, at: Position): Field {
  const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
  if (field) return field;
  throw new HclError(
    at,
    `A ${quote(parent.type)} block has no ${quote(name)}.${didYouMean(name, Object.keys(fields))}`,
  );
}

/** Evaluates an argument that becomes part of the job. Null is the same as leaving it out. */
function output(attribute: Attribute, scope: Scope, convert: (value: Value) => unknown): unknown {
  return evaluateAs(attribute.expression, scope, (value) => {
    scope.budget.countOutput(ITEM_SIZE + attribute.name.length + sizeOf(value));
    return value === null ? undefined : convert(value);
  });
}

function decodeArgument(attribute: Attribute, field: Field, scope: Scope): unknown {
  const { at, name } = attribute;
  switch (field.kind) {
    case "argument":
      return output(attribute, scope, field.convert);
    case "freeform":
      return output(attribute, scope, (value) => toPlainObject(asMap(value)));
    case "map":
      return output(attribute, scope, (value) => {
        const entries = [...asMap(value)].filter(([, item]) => item !== null);
        const convert = (key: string, item: Value): unknown =>
          locate(at, () => field.convertItem(item), `In ${quote(key)}: `);
        return Object.fromEntries(entries.map(([key, item]) => [key, convert(key, item)]));
      });
    case "block":
      throw new HclError(at, `${quote(name)} is a block. Write it without "=", as in ${name} { ... }.`);
  }
}

function decodeChild(child: ScopedBlock, field: Field): unknown {
  if (field.kind === "block") return decodeBlock(child, field.schema);
  if (field.kind === "argument") {
    throw new HclError(child.at, `${quote(child.type)} is an argument. Write it with "=", as in ${child.type} = ...`);
  }
  checkLabels(child, 0);
  if (field.kind === "freeform") return decodeFreeform(child);

  const [nested] = child.body.blocks;
  if (nested) throw new HclError(nested.at, `A ${quote(child.type)} block holds only arguments, as in name = "value".`);
  const entries = child.body.attributes.map((item) => [item.name, output(item, child.scope, field.convertItem)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Drivers get a block as a list of objects, a level for each label. An object written in braces counts as a block. */
function decodeFreeform({ body, scope }: ScopedBlock): Decoded {
  const members = new Map<string, unknown>();
  for (const attribute of body.attributes) {
    const value = output(attribute, scope, toPlain);
    if (value !== undefined) members.set(attribute.name, attribute.expression.kind === "object" ? [value] : value);
  }
  const blocks = new Map<string, Decoded[]>();
  for (const child of expandBlocks(body, scope)) {
    const list = blocks.get(child.type) ?? [];
    list.push(child.labels.reduceRight((inner, label): Decoded => ({ [label]: [inner] }), decodeFreeform(child)));
    blocks.set(child.type, list);
  }
  return Object.fromEntries([...members, ...blocks]);
}
