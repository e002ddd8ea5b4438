import { HclError, quote } from "../error.ts";
import type { Position } from "../source-file.ts";
import type { Primitive } from "../values/value.ts";

export interface Body {
  attributes: Attribute[];
  blocks: Block[];
}

export interface Attribute {
  at: Position;
  name: string;
  expression: Expression;
}

export interface Block {
  at: Position;
  type: string;
  labels: string[];
  body: Body;
}

export type BinaryOperator = "||" | "&&" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%";

/** One step into a value. A splat applies its own steps to each element. */
export type Step =
  { kind: "key"; at: Position; key: Expression; end: number } | { kind: "splat"; at: Position; steps: Step[] };

export interface Loop {
  keyName: string | undefined;
  valueName: string;
  collection: Expression;
}

export type TemplatePart =
  | { kind: "text"; text: string }
  | { kind: "interpolation"; expression: Expression; written: string }
  | { kind: "if"; condition: Expression; whenTrue: TemplatePart[]; whenFalse: TemplatePart[] }
  | { kind: "for"; loop: Loop; parts: TemplatePart[] };

export interface ObjectEntry {
  key: Expression;
  value: Expression;
}

export type Expression = { at: Position } & (
  | { kind: "literal"; value: Primitive | null }
  | { kind: "template"; parts: TemplatePart[] }
  | { kind: "tuple"; items: Expression[] }
  | { kind: "object"; entries: ObjectEntry[] }
  | { kind: "reference"; root: string; steps: Step[] }
  | { kind: "traversal"; source: Expression; steps: Step[] }
  | { kind: "parentheses"; inner: Expression }
  | { kind: "call"; name: string; args: Expression[]; expandsLast: boolean }
  | { kind: "unary"; operator: "-" | "!"; operand: Expression }
  | { kind: "binary"; operator: BinaryOperator; left: Expression; right: Expression }
  | { kind: "conditional"; condition: Expression; whenTrue: Expression; whenFalse: Expression }
  | { kind: "for"; loop: Loop; key?: Expression; value: Expression; groups: boolean; filter?: Expression }
);

export type ExpressionOf<Kind extends Expression["kind"]> = Extract<Expression, { kind: Kind }>;

/** The name, if the expression is a single word such as `string`. */
export function bareName(expression: Expression): string | undefined {
  return expression.kind === "reference" && expression.steps.length === 0 ? expression.root : undefined;
}

/** The members of an object with constant keys, as every JSON object is. */
export function entriesAsAttributes(expression: Expression): Attribute[] {
  if (expression.kind !== "object") throw new HclError(expression.at, "Expected an object in braces.");
  const names = new Set<string>();
  return expression.entries.map(({ key, value }) => {
    if (key.kind !== "literal") throw new HclError(key.at, "Expected a constant key.");
    const name = String(key.value);
    if (names.has(name)) throw new HclError(key.at, `${quote(name)} is set twice.`);
    names.add(name);
    return { at: key.at, name, expression: value };
  });
}

export function findArgument(block: Block, name: string): Expression | undefined {
  return block.body.attributes.find((attribute) => attribute.name === name)?.expression;
}
