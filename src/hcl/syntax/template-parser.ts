import { HclError, quote } from "../error.ts";
import type { Position } from "../source-file.ts";
import { didYouMean } from "../suggestion.ts";
import type { Lexer } from "./lexer.ts";
import { assembleTemplate, type Piece, removeIndentation, type Sequence, stripWhitespace } from "./template-pieces.ts";
import type { Expression, Loop } from "./tree.ts";

const SEQUENCE_START = /[$%]\{~?/y;
const ESCAPED_SEQUENCE_START = /\$\$\{|%%\{/y;
const QUOTED_TEXT = /[^"\\\n$%]+|[$%](?!\{)/y;
const HEREDOC_TEXT = /[^\n$%]+|[$%](?!\{)/y;
const BACKSLASH_ESCAPE = /\\(?:[nrt"\\]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})/y;
const ESCAPES = new Map([
  ["\\n", "\n"],
  ["\\r", "\r"],
  ["\\t", "\t"],
  ['\\"', '"'],
  ["\\\\", "\\"],
]);

/** Templates and expressions nest in each other, so a template is handed the parsers of what it embeds. */
export interface Embedded {
  parseExpression(lexer: Lexer): Expression;
  parseLoop(lexer: Lexer): Loop;
}

export function parseQuoted(lexer: Lexer, embedded: Embedded): Expression {
  const { at } = lexer.take();
  const pieces: Piece[] = [];
  for (;;) {
    const text = readText(lexer, QUOTED_TEXT, readBackslashEscape);
    if (text !== "") pieces.push({ kind: "text", text });
    if (lexer.match(/"/y)) break;
    const sequence = readSequence(lexer, embedded);
    if (!sequence)
      throw new HclError(at, "This string has no closing quote on its line. For several lines, use <<EOF.");
    pieces.push(sequence);
  }
  stripWhitespace(pieces);
  return assembleTemplate(at, pieces);
}

/** Each line is a piece of its own, so a strip marker reaches no further than one line. */
export function parseHeredoc(lexer: Lexer, embedded: Embedded): Expression {
  const { at, text: opener } = lexer.take();
  const marker = opener.replace(/^<<-?/, "").trim();
  const pieces: Piece[] = [];
  while (!acceptClosingLine(lexer, marker)) {
    lexer.countToken();
    for (;;) {
      const text = readText(lexer, HEREDOC_TEXT) + (lexer.match(/\n/y) ?? "");
      if (text !== "") pieces.push({ kind: "text", text });
      if (text.endsWith("\n")) break;
      const sequence = readSequence(lexer, embedded);
      if (!sequence) throw new HclError(at, `This heredoc has no closing line that holds only ${quote(marker)}.`);
      pieces.push(sequence);
    }
  }
  stripWhitespace(pieces);
  if (opener.startsWith("<<-")) removeIndentation(pieces);
  return assembleTemplate(at, pieces);
}

function acceptClosingLine(lexer: Lexer, marker: string): boolean {
  const start = lexer.offset;
  if (lexer.match(/[^\n]*/y)?.trim() === marker) return true;
  lexer.offset = start;
  return false;
}

function readText(lexer: Lexer, plain: RegExp, readEscape?: (lexer: Lexer) => string | undefined): string {
  let text = "";
  for (;;) {
    const more = lexer.match(ESCAPED_SEQUENCE_START)?.slice(1) ?? lexer.match(plain) ?? readEscape?.(lexer);
    // HCL defines strings as Unicode's composed form, so "é" is one value however it was typed.
    if (more === undefined) return text.normalize("NFC");
    text += more;
  }
}

function readBackslashEscape(lexer: Lexer): string | undefined {
  if (lexer.file.text[lexer.offset] !== "\\") return undefined;
  const at = lexer.here();
  const written = lexer.match(BACKSLASH_ESCAPE);
  if (!written)
    throw new HclError(at, 'This is not a valid escape. Write \\\\ for a backslash, and $${ for a literal "${".');
  const simple = ESCAPES.get(written);
  if (simple !== undefined) return simple;
  const codePoint = Number.parseInt(written.slice(2), 16);
  const isSurrogate = codePoint >= 0xd800 && codePoint <= 0xdfff;
  if (isSurrogate || codePoint > 0x10ffff) throw new HclError(at, `${written} is not a Unicode character.`);
  return String.fromCodePoint(codePoint);
}

function readSequence(lexer: Lexer, embedded: Embedded): Piece | undefined {
  const at = lexer.here();
  const opener = lexer.match(SEQUENCE_START);
  if (!opener) return undefined;
  return lexer.nested("skip", () => {
    const sequence: Sequence = opener.startsWith("$")
      ? { kind: "interpolation", expression: embedded.parseExpression(lexer) }
      : parseDirective(lexer, at, embedded);
    const stripsAfter = lexer.accept("~}");
    if (!stripsAfter && !lexer.accept("}")) {
      const start = opener.slice(0, 2);
      const { reason } = lexer.unexpected('"}"');
      throw new HclError(lexer.peek().at, `${reason} To keep "${start}" as text, write "${start[0]}${start}".`);
    }
    const written = lexer.file.text.slice(at.offset, lexer.offset);
    return { ...sequence, at, written, stripsBefore: opener.endsWith("~"), stripsAfter };
  });
}

function parseDirective(lexer: Lexer, at: Position, embedded: Embedded): Sequence {
  const word = lexer.expectName('"if", "for", "else", "endif" or "endfor"');
  if (word === "if") return { kind: word, condition: embedded.parseExpression(lexer) };
  if (word === "for") return { kind: word, loop: embedded.parseLoop(lexer) };
  if (word === "else" || word === "endif" || word === "endfor") return { kind: word };
  const hint = didYouMean(word, ["if", "for", "else", "endif", "endfor"]) || ' To keep "%{" as text, write "%%{".';
  throw new HclError(at, `${quote(word)} is not a template directive.${hint}`);
}
