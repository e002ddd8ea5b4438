const MAX_FILTER_DEPTH = 32;

export type Selector = readonly string[];
export type Test = "equals" | "contains" | "matches" | "empty" | "nil";

/** `any Tags as tag { ... }`. Two names are a key or position and its value; one is a list's value or a map's key. */
export interface Quantified {
  readonly kind: "any" | "all";
  readonly selector: Selector;
  readonly names: readonly string[];
  readonly operand: Expression;
}

export type Expression =
  | { readonly kind: "and" | "or"; readonly operands: readonly Expression[] }
  | { readonly kind: "not"; readonly operand: Expression }
  | Quantified
  | { readonly kind: "test"; readonly test: Test; readonly selector: Selector; readonly value: string };

export class FilterError extends Error {}

interface Token {
  readonly kind: "quoted" | "word" | "sign";
  readonly text: string;
}

const TOKEN = /\s*(?:("(?:[^"\\]|\\.)*")|`([^`]*)`|(==|!=|[(){},[\]])|([\w./-]+)|(\S))/gy;

function tokenize(source: string): Token[] {
  return [...source.matchAll(TOKEN)].map(([, quoted, raw, sign, word, other]): Token => {
    if (quoted !== undefined) return { kind: "quoted", text: unquote(quoted) };
    if (raw !== undefined) return { kind: "quoted", text: raw };
    if (sign !== undefined) return { kind: "sign", text: sign };
    if (word !== undefined) return { kind: "word", text: word };
    throw new FilterError(`unexpected ${other}`);
  });
}

function unquote(quoted: string): string {
  try {
    return JSON.parse(quoted);
  } catch {
    throw new FilterError(`${quoted} has a bad escape; between backticks a backslash is plain text`);
  }
}

/** Reads the syntax of Nomad's `filter` parameter, such as `Status == "running" and "web" in Tags`. */
export function parseFilter(source: string): Expression {
  return new Parser(tokenize(source)).whole();
}

class Parser {
  readonly #tokens: readonly Token[];
  #position = 0;

  constructor(tokens: readonly Token[]) {
    this.#tokens = tokens;
  }

  whole(): Expression {
    const expression = this.#either(0);
    if (this.#position < this.#tokens.length) throw this.#expected('"and", "or" or the end');
    return expression;
  }

  #either(depth: number): Expression {
    return this.#joined("or", () => this.#joined("and", () => this.#unary(depth)));
  }

  #joined(kind: "and" | "or", operand: () => Expression): Expression {
    const first = operand();
    const operands = [first];
    while (this.#take(kind)) operands.push(operand());
    return operands.length === 1 ? first : { kind, operands };
  }

  #unary(depth: number): Expression {
    if (depth > MAX_FILTER_DEPTH) throw new FilterError(`nests more than ${MAX_FILTER_DEPTH} levels deep`);
    if (this.#take("not")) return { kind: "not", operand: this.#unary(depth + 1) };
    // In `all in Datacenters` the word is a value.
    const isValue = ["in", "not"].includes(this.#tokens[this.#position + 1]?.text ?? "");
    for (const kind of isValue ? [] : (["any", "all"] as const)) {
      if (this.#take(kind)) return this.#quantified(kind, depth + 1);
    }
    if (!this.#take("(")) return this.#comparison();
    const inner = this.#either(depth + 1);
    if (!this.#take(")")) throw this.#expected('")"');
    return inner;
  }

  #quantified(kind: Quantified["kind"], depth: number): Quantified {
    const selector = this.#selector();
    if (!this.#take("as")) throw this.#expected('"as"');
    const names = [this.#value()];
    if (this.#take(",")) names.push(this.#value());
    if (!this.#take("{")) throw this.#expected('"{"');
    const operand = this.#either(depth);
    if (!this.#take("}")) throw this.#expected('"}"');
    return { kind, selector, names, operand };
  }

  #comparison(): Expression {
    const start = this.#position;
    const value = this.#value();
    const absent = this.#take("not");
    if (this.#take("in")) return comparison("contains", this.#selector(), value, absent);

    this.#position = start;
    const selector = this.#selector();
    if (this.#take("==")) return comparison("equals", selector, this.#value(), false);
    if (this.#take("!=")) return comparison("equals", selector, this.#value(), true);
    const unary = this.#take("is");
    const negated = this.#take("not");
    for (const test of unary ? (["empty", "nil"] as const) : (["contains", "matches"] as const)) {
      if (this.#take(test)) return comparison(test, selector, unary ? "" : this.#value(), negated);
    }
    throw this.#expected(unary ? '"empty" or "nil"' : "==, !=, in, contains, matches or is");
  }

  /** `Meta.rack`, `Attributes["os.name"]`, or the JSON pointer `"/Attributes/os.name"`. */
  #selector(): Selector {
    const token = this.#tokens[this.#position];
    if (token?.kind === "quoted" && token.text.startsWith("/")) {
      const parts = this.#value().slice(1).split("/");
      return parts.map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
    }
    if (token?.kind !== "word") throw this.#expected("a field's name");
    const path = this.#value().split(".");
    while (this.#take("[")) {
      path.push(this.#value());
      if (!this.#take("]")) throw this.#expected('"]"');
      const next = this.#tokens[this.#position];
      if (next?.kind === "word" && next.text.startsWith(".")) path.push(...this.#value().slice(1).split("."));
    }
    return path;
  }

  #value(): string {
    const token = this.#tokens[this.#position];
    if (token === undefined || token.kind === "sign") throw this.#expected("a field's name or a value");
    this.#position++;
    return token.text;
  }

  #take(text: string): boolean {
    const token = this.#tokens[this.#position];
    if (token?.text !== text || token.kind === "quoted") return false;
    this.#position++;
    return true;
  }

  #expected(what: string): FilterError {
    const token = this.#tokens[this.#position];
    return new FilterError(`expected ${what} but found ${token ? JSON.stringify(token.text) : "the end"}`);
  }
}

function comparison(test: Test, selector: Selector, value: string, negated: boolean): Expression {
  const operand: Expression = { kind: "test", test, selector, value };
  return negated ? { kind: "not", operand } : operand;
}
