import { TemplateError } from "./template-error.ts";

export interface Delimiters {
  readonly left: string;
  readonly right: string;
}

const TOKEN_PATTERNS = [
  ["string", /"(?:[^"\\\n]|\\.)*"/y],
  ["raw", /`[^`]*`/y],
  ["character", /'(?:[^'\\\n]|\\.)*'/y],
  ["number", /[+-]?\.?\d(?:[eEpP][+-]|[\w.])*(?:[+-]\.?\d(?:[eEpP][+-]|[\d._eE])*i)?/y],
  ["field", /\.[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ["variable", /\$[\p{L}\p{Nd}_]*/uy],
  ["word", /[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ["symbol", /:=|[=|(),.]/y],
] as const;

export interface Token {
  /** `open` and `close` are an action's delimiters. */
  readonly kind: (typeof TOKEN_PATTERNS)[number][0] | "text" | "open" | "close" | "end";
  readonly text: string;
  readonly offset: number;
  /** Tells `$a .b`, two arguments, from `$a.b`. */
  readonly afterSpace: boolean;
}

const UNTERMINATED = new Map([
  ['"', "unterminated quoted string"],
  ["`", "unterminated raw string"],
  ["'", "unterminated character constant"],
]);

function isSpace(character: string | undefined): boolean {
  return character === " " || character === "\t" || character === "\r" || character === "\n";
}

/** Gives tokens one at a time, and `end` for ever after the last. */
export class Lexer {
  readonly #source: string;
  readonly #delimiters: Delimiters;
  #offset = 0;
  /** Where the current action opened; null in plain text. */
  #actionOffset: number | null = null;

  constructor(source: string, delimiters: Delimiters) {
    this.#source = source;
    this.#delimiters = delimiters;
  }

  next(): Token {
    if (this.#actionOffset !== null) return this.#inAction(this.#actionOffset);
    while (this.#offset < this.#source.length) {
      const token = this.#source.startsWith(this.#delimiters.left, this.#offset) ? this.#open() : this.#text();
      if (token) return token;
    }
    return { kind: "end", text: "", offset: this.#offset, afterSpace: false };
  }

  #text(): Token {
    const offset = this.#offset;
    const found = this.#source.indexOf(this.#delimiters.left, offset);
    this.#offset = found < 0 ? this.#source.length : found;
    let end = this.#offset;
    if (this.#trimsLeft(end + this.#delimiters.left.length)) {
      while (end > offset && isSpace(this.#source[end - 1])) end--;
    }
    return { kind: "text", text: this.#source.slice(offset, end), offset, afterSpace: false };
  }

  #trimsLeft(offset: number): boolean {
    return this.#source[offset] === "-" && isSpace(this.#source[offset + 1]);
  }

  /** Null if the action is a comment, which is then skipped. */
  #open(): Token | null {
    const offset = this.#offset;
    this.#offset += this.#delimiters.left.length;
    if (this.#trimsLeft(this.#offset)) this.#offset += 2;
    if (!this.#source.startsWith("/*", this.#offset)) {
      this.#actionOffset = offset;
      return { kind: "open", text: this.#delimiters.left, offset, afterSpace: false };
    }
    const commentEnd = this.#source.indexOf("*/", this.#offset + 2);
    if (commentEnd < 0) throw new TemplateError(this.#source, offset, "unclosed comment");
    this.#offset = commentEnd + 2;
    if (this.#acceptClose()) return null;
    throw new TemplateError(this.#source, this.#offset, "a comment must end right at the closing delimiter");
  }

  #acceptClose(): boolean {
    const { right } = this.#delimiters;
    if (isSpace(this.#source[this.#offset]) && this.#source.startsWith(`-${right}`, this.#offset + 1)) {
      this.#offset += 2 + right.length;
      while (isSpace(this.#source[this.#offset])) this.#offset++;
      return true;
    }
    if (!this.#source.startsWith(right, this.#offset)) return false;
    this.#offset += right.length;
    return true;
  }

  #inAction(actionOffset: number): Token {
    for (let afterSpace = false; this.#offset < this.#source.length; afterSpace = true) {
      const offset = this.#offset;
      if (this.#acceptClose()) {
        this.#actionOffset = null;
        return { kind: "close", text: this.#delimiters.right, offset, afterSpace };
      }
      if (!isSpace(this.#source[offset])) return this.#match(afterSpace);
      this.#offset++;
    }
    throw new TemplateError(this.#source, actionOffset, "unclosed action");
  }

  #match(afterSpace: boolean): Token {
    const offset = this.#offset;
    for (const [kind, pattern] of TOKEN_PATTERNS) {
      pattern.lastIndex = offset;
      const text = pattern.exec(this.#source)?.[0];
      if (text === undefined) continue;
      this.#offset += text.length;
      return { kind, text, offset, afterSpace };
    }
    const character = this.#source.charAt(offset);
    const reason = UNTERMINATED.get(character) ?? `unexpected ${JSON.stringify(character)} in an action`;
    throw new TemplateError(this.#source, offset, reason);
  }
}
