import { HclError, HclLimitError, quote } from "../error.ts";
import { MAX_NESTING, MAX_SOURCE_LENGTH, MAX_TOKENS } from "../limits.ts";
import type { Position, SourceFile } from "../source-file.ts";

export interface Token {
  kind: "name" | "number" | "symbol" | "heredoc" | "newline" | "end";
  text: string;
  at: Position;
}

const NAME = String.raw`[\p{ID_Start}_][\p{ID_Continue}-]*`;
const PATTERNS: [Token["kind"], RegExp][] = [
  ["newline", /\n/y],
  ["name", new RegExp(NAME, "uy")],
  ["number", /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y],
  ["heredoc", new RegExp(String.raw`<<-?${NAME}[ \t]*\n`, "uy")],
  ["symbol", /\.\.\.|=>|[=!<>]=|&&|\|\||~\}|[-+*/%!<>=?:.,(){}[\]"]/y],
];
const BLANK = /[ \t\r]+|(?:#|\/\/)[^\n]*/y;

const HINTS = new Map([
  ["'", "Put strings in double quotes."],
  ["“", "Put strings in straight double quotes."],
  ["”", "Put strings in straight double quotes."],
  [";", "Put each argument on its own line."],
  ["$", 'Outside quotes, write a reference without "${" and "}".'],
  ["\u00A0", "It is a non-breaking space; use an ordinary one."],
]);

/** Gives tokens on demand, because what a character means depends on whether the parser is inside a string. */
export class Lexer {
  readonly file: SourceFile;
  /** Just past the last thing read. */
  offset = 0;
  #depth = 0;
  #tokens = 0;
  #skipsNewlines = false;
  #peeked: { from: number; skipsNewlines: boolean; token: Token } | undefined;

  constructor(file: SourceFile) {
    this.file = file;
    if (file.text.length > MAX_SOURCE_LENGTH) {
      throw new HclLimitError(this.here(), `The file is longer than the limit of ${MAX_SOURCE_LENGTH} characters.`);
    }
  }

  here(): Position {
    return { file: this.file, offset: this.offset };
  }

  peek(): Token {
    if (this.#peeked?.from !== this.offset || this.#peeked.skipsNewlines !== this.#skipsNewlines) {
      this.#peeked = { from: this.offset, skipsNewlines: this.#skipsNewlines, token: this.#scan() };
    }
    return this.#peeked.token;
  }

  countToken(): void {
    if (++this.#tokens > MAX_TOKENS) {
      throw new HclLimitError(this.here(), `The file has more than the limit of ${MAX_TOKENS} tokens.`);
    }
  }

  take(): Token {
    this.countToken();
    const token = this.peek();
    this.offset = token.at.offset + token.text.length;
    return token;
  }

  sees(text: string): boolean {
    return this.peek().text === text;
  }

  accept(text: string): boolean {
    const found = this.sees(text);
    if (found) this.take();
    return found;
  }

  expect(text: string, wanted = quote(text)): void {
    if (!this.accept(text)) throw this.unexpected(wanted);
  }

  expectName(wanted: string): string {
    if (this.peek().kind !== "name") throw this.unexpected(wanted);
    return this.take().text;
  }

  skipNewlines(): void {
    while (this.sees("\n")) this.take();
  }

  /** Reads raw text that a sticky pattern matches right here. */
  match(pattern: RegExp): string | undefined {
    const text = this.#matchAt(pattern, this.offset);
    this.offset += text?.length ?? 0;
    return text;
  }

  /** Parses one level further in. Within round and square brackets a line end means nothing; within braces it does. */
  nested<Result>(newlines: "skip" | "keep" | "same", parse: () => Result): Result {
    if (++this.#depth > MAX_NESTING) {
      throw new HclLimitError(this.here(), `This is nested deeper than the limit of ${MAX_NESTING} levels.`);
    }
    const outer = this.#skipsNewlines;
    if (newlines !== "same") this.#skipsNewlines = newlines === "skip";
    const result = parse();
    this.#skipsNewlines = outer;
    this.#depth--;
    return result;
  }

  unexpected(wanted: string): HclError {
    const token = this.peek();
    return new HclError(token.at, `Expected ${wanted}, but found ${describeToken(token)}.`);
  }

  #matchAt(pattern: RegExp, offset: number): string | undefined {
    pattern.lastIndex = offset;
    return pattern.exec(this.file.text)?.[0];
  }

  #scan(): Token {
    const at = { file: this.file, offset: this.#skipBlanks() };
    if (at.offset >= this.file.text.length) return { kind: "end", text: "", at };
    for (const [kind, pattern] of PATTERNS) {
      const text = this.#matchAt(pattern, at.offset);
      if (text !== undefined) return { kind, text, at };
    }
    const character = String.fromCodePoint(this.file.text.codePointAt(at.offset) ?? 0);
    throw new HclError(at, `The character ${quote(character)} is not valid here. ${HINTS.get(character) ?? ""}`.trim());
  }

  #skipBlanks(): number {
    const { text } = this.file;
    let offset = this.offset;
    for (;;) {
      if (text[offset] === "\n" && this.#skipsNewlines) {
        offset++;
      } else if (text.startsWith("/*", offset)) {
        const end = text.indexOf("*/", offset + 2);
        if (end < 0) throw new HclError({ file: this.file, offset }, 'This comment has no closing "*/".');
        offset = end + 2;
      } else {
        const blank = this.#matchAt(BLANK, offset);
        if (blank === undefined) return offset;
        offset += blank.length;
      }
    }
  }
}

function describeToken(token: Token): string {
  if (token.kind === "end") return "the end of the file";
  if (token.kind === "newline") return "the end of the line";
  return token.text === '"' ? "a string" : quote(token.text);
}
