import { HclError, HclLimitError, quote } from "../error.ts";
import { MAX_LABELS } from "../limits.ts";
import { lineOf, type Position, type SourceFile } from "../source-file.ts";
import { EMBEDDED, parseExpression } from "./expression-parser.ts";
import { Lexer } from "./lexer.ts";
import { parseQuoted } from "./template-parser.ts";
import type { Attribute, Block, Body, Expression } from "./tree.ts";

/** HCL 1, in which policies are written, also allows quoted or dotted names, commas, and several items on a line. */
export type Dialect = "hcl1" | "hcl2";

const DOTTED_REST = /\.[\p{ID_Continue}.-]*/uy;

export function parseBody(file: SourceFile, dialect: Dialect): Body {
  const lexer = new Lexer(file);
  const body = parseItems(lexer, dialect);
  if (lexer.sees("}")) throw new HclError(lexer.peek().at, 'This "}" closes no block.');
  return body;
}

/** Parses text that is one expression and nothing else, such as the value of `--var`. */
export function parseLoneExpression(file: SourceFile): Expression {
  const lexer = new Lexer(file);
  return lexer.nested("skip", () => {
    const expression = parseExpression(lexer);
    if (lexer.peek().kind !== "end") throw lexer.unexpected("the end of the value");
    return expression;
  });
}

function parseItems(lexer: Lexer, dialect: Dialect): Body {
  const attributes = new Map<string, Attribute>();
  const blocks: Block[] = [];
  for (lexer.skipNewlines(); !endsBody(lexer); lexer.skipNewlines()) {
    const { at } = lexer.peek();
    const name = parseItemName(lexer, dialect);
    if (lexer.accept("=")) {
      const earlier = attributes.get(name);
      if (earlier) throw new HclError(at, `${quote(name)} is already set on line ${lineOf(earlier.at)}.`);
      attributes.set(name, { at, name, expression: parseExpression(lexer) });
    } else {
      blocks.push(parseBlock(lexer, dialect, name, at));
    }
    if (dialect === "hcl1") lexer.accept(",");
    else if (!endsBody(lexer)) lexer.expect("\n", `a new line after ${quote(name)}`);
  }
  return { attributes: [...attributes.values()], blocks };
}

function endsBody(lexer: Lexer): boolean {
  return lexer.sees("}") || lexer.peek().kind === "end";
}

function parseItemName(lexer: Lexer, dialect: Dialect): string {
  if (!lexer.sees('"')) {
    const name = lexer.expectName("an argument or a block");
    return dialect === "hcl1" ? name + (lexer.match(DOTTED_REST) ?? "") : name;
  }
  if (dialect === "hcl1") return parseLabel(lexer);
  throw new HclError(lexer.peek().at, 'A name in a block has no quotes. For such keys, write env = { "a.b" = "c" }.');
}

function parseBlock(lexer: Lexer, dialect: Dialect, type: string, at: Position): Block {
  const labels: string[] = [];
  while (lexer.sees('"') || lexer.peek().kind === "name") labels.push(parseLabel(lexer));
  if (labels.length > MAX_LABELS)
    throw new HclLimitError(at, `This block has more than the limit of ${MAX_LABELS} labels.`);
  if (dialect === "hcl1") lexer.skipNewlines();
  lexer.expect("{", `"=" after ${quote(type)} to set it, or "{" to open a block`);
  const body = lexer.nested("keep", () => parseItems(lexer, dialect));
  if (!lexer.accept("}")) throw new HclError(at, `This ${quote(type)} block has no closing "}".`);
  return { at, type, labels, body };
}

function parseLabel(lexer: Lexer): string {
  if (!lexer.sees('"')) return lexer.take().text;
  const label = parseQuoted(lexer, EMBEDDED);
  if (label.kind === "literal") return String(label.value);
  throw new HclError(label.at, "A label is plain text. To compute one, use a dynamic block with labels = [...].");
}
