import { type Delimiters, Lexer, type Token } from "./lexer.ts";
import { checkTextLength, MAX_NESTING } from "./limits.ts";
import { readCharacter, readNumber, readString } from "./literals.ts";
import type { Block, Branch, Command, Operand, ParsedTemplate, Pipeline, Statement, Term } from "./syntax.ts";
import { located, TemplateError } from "./template-error.ts";
import type { Value } from "./value.ts";

/** Throws if there is no function of that name. */
export type FunctionCheck = (name: string) => void;

const CONSTANTS = new Map<string, Value>([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

const LITERAL_READERS = new Map<Token["kind"], (literal: string) => Value>([
  ["string", readString],
  ["raw", readString],
  ["character", readCharacter],
  ["number", readNumber],
]);

function isBlank(block: Block): boolean {
  return block.every((statement) => statement.kind === "text" && statement.text.trim() === "");
}

/** The names in scope, in the order of their first declaration. */
class VisibleVariables {
  readonly #order = ["$"];
  readonly #names = new Set(this.#order);

  get count(): number {
    return this.#order.length;
  }

  has(name: string): boolean {
    return this.#names.has(name);
  }

  add(name: string): void {
    if (!this.has(name)) this.#order.push(name);
    this.#names.add(name);
  }

  keepFirst(count: number): void {
    for (const name of this.#order.splice(count)) this.#names.delete(name);
  }
}

class Parser {
  readonly #source: string;
  readonly #lexer: Lexer;
  readonly #checkFunction: FunctionCheck;
  readonly #lookahead: Token[] = [];
  readonly #definitions = new Map<string, Block>();
  #variables = new VisibleVariables();
  #inRange = false;
  #depth = 0;

  constructor(source: string, delimiters: Delimiters, checkFunction: FunctionCheck) {
    this.#source = source;
    this.#lexer = new Lexer(source, delimiters);
    this.#checkFunction = checkFunction;
  }

  parse(): ParsedTemplate {
    const body = this.#block();
    if (this.#peek().kind !== "end") throw this.#unexpected(this.#peek(1));
    return { source: this.#source, body, definitions: this.#definitions };
  }

  #peek(distance = 0): Token {
    for (;;) {
      const token = this.#lookahead[distance];
      if (token) return token;
      this.#lookahead.push(this.#lexer.next());
    }
  }

  #take(): Token {
    return this.#lookahead.shift() ?? this.#lexer.next();
  }

  /** Whether a keyword or a symbol is that far ahead. */
  #sees(text: string, distance = 0): boolean {
    const token = this.#peek(distance);
    return token.text === text && (token.kind === "word" || token.kind === "symbol");
  }

  #accept(text: string): boolean {
    const seen = this.#sees(text);
    if (seen) this.#take();
    return seen;
  }

  #close(): void {
    const token = this.#take();
    if (token.kind !== "close") throw this.#unexpected(token);
  }

  #error(offset: number, reason: string): TemplateError {
    return new TemplateError(this.#source, offset, reason);
  }

  #unexpected(token: Token): TemplateError {
    return this.#error(token.offset, `unexpected ${JSON.stringify(token.text)}`);
  }

  #nested<T>(offset: number, parse: () => T): T {
    if (++this.#depth > MAX_NESTING) throw this.#error(offset, `nested more than ${MAX_NESTING} deep`);
    const result = parse();
    this.#depth--;
    return result;
  }

  /** Stops before an `else`, an `end`, or the end of the text. */
  #block(): Block {
    const statements: Statement[] = [];
    for (;;) {
      const { kind, text, offset } = this.#peek();
      if (kind === "end" || (kind === "open" && (this.#sees("end", 1) || this.#sees("else", 1)))) return statements;
      this.#take();
      if (kind === "text") statements.push({ kind, offset, text });
      else if (this.#sees("define")) this.#define(this.#take());
      else statements.push(this.#action());
    }
  }

  #end(opener: Token): void {
    if (this.#take().kind === "end") throw this.#error(opener.offset, `this ${opener.text} has no end`);
    if (!this.#accept("end")) throw this.#unexpected(this.#peek());
    this.#close();
  }

  #action(): Statement {
    const token = this.#peek();
    const { offset } = token;
    const keyword = token.kind === "word" ? token.text : "";
    switch (keyword) {
      case "if":
      case "with":
      case "range":
        return this.#branch(keyword, this.#take());
      case "template":
      case "block":
        return this.#call(this.#take());
      case "break":
      case "continue":
        if (!this.#inRange) throw this.#error(offset, `${keyword} outside a range`);
        this.#take();
        this.#close();
        return { kind: keyword, offset };
      default:
        return { kind: "action", offset, pipeline: this.#closedPipeline() };
    }
  }

  #branch(kind: Branch["kind"], opener: Token): Branch {
    return this.#nested(opener.offset, () => {
      const visibleVariables = this.#variables.count;
      const wasInRange = this.#inRange;
      const pipeline = this.#closedPipeline(kind === "range");
      this.#inRange ||= kind === "range";
      const body = this.#block();
      this.#inRange = wasInRange;
      const otherwise = this.#otherwise(kind, opener);
      this.#variables.keepFirst(visibleVariables);
      return { kind, offset: opener.offset, pipeline, body, otherwise };
    });
  }

  /** Also takes the `end`, which a chain of `else if` shares. */
  #otherwise(kind: Branch["kind"], opener: Token): Block {
    let otherwise: Block = [];
    if (this.#sees("else", 1)) {
      this.#take();
      this.#take();
      if (kind !== "range" && this.#sees(kind)) return [this.#branch(kind, this.#take())];
      this.#close();
      otherwise = this.#block();
    }
    this.#end(opener);
    return otherwise;
  }

  #templateName(): string {
    const token = this.#take();
    if (token.kind !== "string" && token.kind !== "raw") {
      throw this.#error(token.offset, "expected a template's name in quotes");
    }
    return located(this.#source, token.offset, () => readString(token.text));
  }

  #define(opener: Token): void {
    if (this.#depth > 0) throw this.#error(opener.offset, "define is allowed only at the top level");
    const name = this.#templateName();
    this.#close();
    this.#definition(name, opener);
  }

  #call(opener: Token): Statement {
    const name = this.#templateName();
    const pipeline = opener.text === "template" && this.#peek().kind === "close" ? null : this.#pipeline();
    this.#close();
    if (opener.text === "block") this.#definition(name, opener);
    return { kind: "template", offset: opener.offset, name, pipeline };
  }

  #definition(name: string, opener: Token): void {
    const [variables, inRange] = [this.#variables, this.#inRange];
    [this.#variables, this.#inRange] = [new VisibleVariables(), false];
    const body = this.#nested(opener.offset, () => this.#block());
    this.#end(opener);
    [this.#variables, this.#inRange] = [variables, inRange];

    const earlier = this.#definitions.get(name);
    if (!earlier || isBlank(earlier)) this.#definitions.set(name, body);
    else if (!isBlank(body)) throw this.#error(opener.offset, `template ${JSON.stringify(name)} is defined twice`);
  }

  #closedPipeline(allowsPair = false): Pipeline {
    const pipeline = this.#pipeline(allowsPair);
    this.#close();
    return pipeline;
  }

  #pipeline(allowsPair = false): Pipeline {
    const { offset } = this.#peek();
    const targets = this.#targets(allowsPair);
    const declares = targets.length > 0 && this.#take().text === ":=";
    if (!declares) for (const target of targets) this.#checkVariable(target);
    const commands = [this.#command()];
    while (this.#accept("|")) commands.push(this.#command());
    const variables = targets.map(({ text }) => text);
    if (declares) for (const name of variables) this.#variables.add(name);
    return { offset, variables, declares, commands };
  }

  /** Takes the variables before a `:=` or `=`, if the pipeline starts so. */
  #targets(allowsPair: boolean): Token[] {
    if (this.#peek().kind !== "variable") return [];
    const assignsAt = (distance: number): boolean => this.#sees(":=", distance) || this.#sees("=", distance);
    if (assignsAt(1)) return [this.#take()];
    if (!allowsPair || !this.#sees(",", 1) || this.#peek(2).kind !== "variable" || !assignsAt(3)) return [];
    const first = this.#take();
    this.#take();
    return [first, this.#take()];
  }

  #checkVariable({ text, offset }: Token): void {
    if (!this.#variables.has(text)) throw this.#error(offset, `undefined variable ${text}`);
  }

  #endsCommand(): boolean {
    return this.#peek().kind === "close" || this.#sees("|") || this.#sees(")");
  }

  #command(): Command {
    if (this.#endsCommand()) throw this.#error(this.#peek().offset, "missing value");
    if (this.#sees("nil")) throw this.#error(this.#peek().offset, "nil is not a command");
    const head = this.#operand();
    const args: Operand[] = [];
    while (!this.#endsCommand()) {
      if (!this.#peek().afterSpace) throw this.#unexpected(this.#peek());
      args.push(this.#operand());
    }
    return { head, args };
  }

  #operand(): Operand {
    const token = this.#take();
    const term = this.#term(token);
    const fields = token.kind === "field" ? [token.text.slice(1)] : [];
    while (this.#peek().kind === "field" && !this.#peek().afterSpace) fields.push(this.#take().text.slice(1));
    return { offset: token.offset, term, fields };
  }

  #term(token: Token): Term {
    const { kind, text, offset } = token;
    const readLiteral = LITERAL_READERS.get(kind);
    if (readLiteral) return { kind: "constant", value: located(this.#source, offset, () => readLiteral(text)) };
    if (kind === "field" || text === ".") return { kind: "dot" };
    if (kind === "variable") {
      this.#checkVariable(token);
      return { kind, name: text };
    }
    if (kind === "word") {
      const value = CONSTANTS.get(text);
      if (value !== undefined) return { kind: "constant", value };
      if (text !== "and" && text !== "or") located(this.#source, offset, () => this.#checkFunction(text));
      return { kind: "function", name: text };
    }
    if (text !== "(") throw this.#unexpected(token);
    const pipeline = this.#nested(offset, () => this.#pipeline());
    if (!this.#accept(")")) throw this.#error(offset, "unclosed parenthesis");
    return { kind: "parentheses", pipeline };
  }
}

/** Reads Go's text/template language. Throws a `TemplateError`. */
export function parseTemplate(source: string, delimiters: Delimiters, checkFunction: FunctionCheck): ParsedTemplate {
  located(source, 0, () => checkTextLength(source.length));
  return new Parser(source, delimiters, checkFunction).parse();
}
