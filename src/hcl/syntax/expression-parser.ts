import { HclError, locate } from "../error.ts";
import type { Position } from "../source-file.ts";
import { parseNumber } from "../values/number.ts";
import type { Lexer } from "./lexer.ts";
import { type Embedded, parseHeredoc, parseQuoted } from "./template-parser.ts";
import { type BinaryOperator, bareName, type Expression, type Loop, type ObjectEntry, type Step } from "./tree.ts";

/** From the loosest binding to the tightest. */
const PRECEDENCE: BinaryOperator[][] = [
  ["||"],
  ["&&"],
  ["==", "!="],
  ["<", "<=", ">", ">="],
  ["+", "-"],
  ["*", "/", "%"],
];

const KEYWORDS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
]);

export const EMBEDDED: Embedded = { parseExpression, parseLoop };

export function parseExpression(lexer: Lexer): Expression {
  const condition = parseBinary(lexer, 0);
  if (!lexer.accept("?")) return condition;
  return lexer.nested("same", () => {
    const whenTrue = parseExpression(lexer);
    lexer.expect(":", '":" and the value for a false condition');
    return { kind: "conditional", at: condition.at, condition, whenTrue, whenFalse: parseExpression(lexer) };
  });
}

/** Reads `key, value in collection`, which follows the word `for`. */
function parseLoop(lexer: Lexer): Loop {
  const first = lexer.expectName('a name after "for"');
  const second = lexer.accept(",") ? lexer.expectName("a second name") : undefined;
  lexer.expect("in");
  const collection = parseExpression(lexer);
  return { keyName: second === undefined ? undefined : first, valueName: second ?? first, collection };
}

function parseBinary(lexer: Lexer, level: number): Expression {
  const operators = PRECEDENCE[level];
  if (!operators) return parseUnary(lexer);
  let left = parseBinary(lexer, level + 1);
  for (;;) {
    const operator = operators.find((candidate) => lexer.sees(candidate));
    if (!operator) return left;
    const { at } = lexer.take();
    left = { kind: "binary", at, operator, left, right: parseBinary(lexer, level + 1) };
  }
}

function parseUnary(lexer: Lexer): Expression {
  const { text: operator, at } = lexer.peek();
  if (operator === "-" || operator === "!") {
    lexer.take();
    return { kind: "unary", at, operator, operand: lexer.nested("same", () => parseUnary(lexer)) };
  }
  const source = parseTerm(lexer);
  const steps = parseSteps(lexer);
  if (steps.length === 0) return source;
  return source.kind === "reference" ? { ...source, steps } : { kind: "traversal", at, source, steps };
}

function parseSteps(lexer: Lexer): Step[] {
  const steps: Step[] = [];
  for (;;) {
    const { at } = lexer.peek();
    if (lexer.accept(".")) {
      steps.push(lexer.accept("*") ? parseAttributeSplat(lexer, at) : parseDottedKey(lexer));
    } else if (lexer.accept("[")) {
      const key = lexer.nested("skip", () => {
        const inner = lexer.accept("*") ? undefined : parseExpression(lexer);
        lexer.expect("]");
        return inner;
      });
      if (key) steps.push({ kind: "key", at, key, end: lexer.offset });
      else steps.push({ kind: "splat", at, steps: lexer.nested("same", () => parseSteps(lexer)) });
    } else {
      return steps;
    }
  }
}

/** The older `.*` reaches only as far as the dots that follow it. */
function parseAttributeSplat(lexer: Lexer, at: Position): Step {
  const steps: Step[] = [];
  while (lexer.accept(".")) steps.push(parseDottedKey(lexer));
  return { kind: "splat", at, steps };
}

function parseDottedKey(lexer: Lexer): Step {
  const { at, kind, text } = lexer.peek();
  const isIndex = kind === "number" && /^\d+$/.test(text);
  const value = isIndex ? Number(lexer.take().text) : lexer.expectName('a name after "."');
  return { kind: "key", at, key: { kind: "literal", at, value }, end: lexer.offset };
}

function parseTerm(lexer: Lexer): Expression {
  const { kind, text, at } = lexer.peek();
  if (kind === "name") return parseName(lexer);
  if (kind === "heredoc") return parseHeredoc(lexer, EMBEDDED);
  if (kind === "number") return { kind: "literal", at, value: locate(at, () => parseNumber(lexer.take().text)) };
  if (text === '"') return parseQuoted(lexer, EMBEDDED);
  if (lexer.accept("[")) return lexer.nested("skip", () => parseTuple(lexer, at));
  if (lexer.accept("{")) return lexer.nested("keep", () => parseObject(lexer, at));
  if (!lexer.accept("(")) throw lexer.unexpected("a value");
  return lexer.nested("skip", () => {
    const inner = parseExpression(lexer);
    lexer.expect(")");
    return { kind: "parentheses", at, inner };
  });
}

function parseName(lexer: Lexer): Expression {
  const { text: name, at } = lexer.take();
  if (lexer.accept("(")) return lexer.nested("skip", () => parseCall(lexer, name, at));
  const value = KEYWORDS.get(name);
  return value === undefined ? { kind: "reference", at, root: name, steps: [] } : { kind: "literal", at, value };
}

function parseCall(lexer: Lexer, name: string, at: Position): Expression {
  const args: Expression[] = [];
  let expandsLast = false;
  while (!lexer.sees(")")) {
    args.push(parseExpression(lexer));
    expandsLast = lexer.accept("...");
    if (expandsLast || !lexer.accept(",")) break;
  }
  lexer.expect(")", '"," or ")"');
  return { kind: "call", at, name, args, expandsLast };
}

function parseTuple(lexer: Lexer, at: Position): Expression {
  if (lexer.accept("for")) return parseFor(lexer, at, "]");
  const items: Expression[] = [];
  while (!lexer.sees("]")) {
    items.push(parseExpression(lexer));
    if (!lexer.accept(",")) break;
  }
  lexer.expect("]", '"," or "]"');
  return { kind: "tuple", at, items };
}

function parseObject(lexer: Lexer, at: Position): Expression {
  lexer.skipNewlines();
  if (lexer.accept("for")) return lexer.nested("skip", () => parseFor(lexer, at, "}"));
  const entries: ObjectEntry[] = [];
  while (!lexer.sees("}")) {
    const key = parseObjectKey(lexer);
    if (!lexer.accept(":")) lexer.expect("=", '"=" after the key');
    entries.push({ key, value: parseExpression(lexer) });
    if (!lexer.accept(",") && !lexer.accept("\n")) break;
    lexer.skipNewlines();
  }
  lexer.expect("}", '",", a new line or "}"');
  return { kind: "object", at, entries };
}

/** A single word is the key itself, not a reference. */
function parseObjectKey(lexer: Lexer): Expression {
  const { kind, text, at } = lexer.peek();
  const key = parseExpression(lexer);
  const isWord = kind === "name" && (key.kind === "literal" || bareName(key) !== undefined);
  if (isWord) return { kind: "literal", at, value: text };
  if (key.kind !== "reference") return key;
  throw new HclError(
    at,
    "This key is ambiguous. Put it in quotes if it is a name, or in parentheses if it is a reference.",
  );
}

function parseFor(lexer: Lexer, at: Position, closer: "]" | "}"): Expression {
  const loop = parseLoop(lexer);
  lexer.expect(":");
  const key = closer === "}" ? parseExpression(lexer) : undefined;
  if (key) lexer.expect("=>");
  const value = parseExpression(lexer);
  const groups = key !== undefined && lexer.accept("...");
  const filter = lexer.accept("if") ? parseExpression(lexer) : undefined;
  lexer.expect(closer);
  return { kind: "for", at, loop, key, value, groups, filter };
}
