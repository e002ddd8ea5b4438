import { HclError, HclLimitError } from "../error.ts";
import { MAX_NESTING } from "../limits.ts";
import type { Position } from "../source-file.ts";
import type { Expression, Loop, TemplatePart } from "./tree.ts";

/** What stands between `${` or `%{` and `}`. */
export type Sequence =
  | { kind: "interpolation"; expression: Expression }
  | { kind: "if"; condition: Expression }
  | { kind: "for"; loop: Loop }
  | { kind: "else" | "endif" | "endfor" };

interface Text {
  kind: "text";
  text: string;
}

/** A template as it is read: flat, before directives are paired with their ends. */
export type Piece = Text | (Sequence & { at: Position; written: string; stripsBefore: boolean; stripsAfter: boolean });

interface OpenDirective {
  at: Position;
  part: Extract<TemplatePart, { kind: "if" | "for" }>;
  /** Where the parts that follow go. */
  parts: TemplatePart[];
}

/** Applies the `~` markers. */
export function stripWhitespace(pieces: Piece[]): void {
  for (const [index, piece] of pieces.entries()) {
    if (piece.kind === "text") continue;
    const [before, after] = [pieces[index - 1], pieces[index + 1]];
    if (piece.stripsBefore && before?.kind === "text") before.text = before.text.trimEnd();
    if (piece.stripsAfter && after?.kind === "text") after.text = after.text.trimStart();
  }
}

/** Removes the indentation that all lines of a `<<-` heredoc share. Blank lines neither count nor change. */
export function removeIndentation(pieces: Piece[]): void {
  const lineStarts: Text[] = [];
  let shared = Number.POSITIVE_INFINITY;
  let startsLine = true;
  for (const piece of pieces) {
    if (piece.kind !== "text") {
      if (startsLine) return;
      continue;
    }
    const indentation = piece.text.length - piece.text.trimStart().length;
    const endsLine = piece.text.endsWith("\n");
    if (startsLine && !(endsLine && indentation === piece.text.length)) {
      lineStarts.push(piece);
      shared = Math.min(shared, indentation);
    }
    startsLine = endsLine;
  }
  for (const piece of lineStarts) piece.text = piece.text.slice(shared);
}

export function assembleTemplate(at: Position, pieces: Piece[]): Expression {
  const parts = pairDirectives(pieces);
  const [first = { kind: "text", text: "" }] = parts;
  if (parts.length <= 1 && first.kind === "text") return { kind: "literal", at, value: first.text };
  return { kind: "template", at, parts };
}

function pairDirectives(pieces: Piece[]): TemplatePart[] {
  const top: TemplatePart[] = [];
  const open: OpenDirective[] = [];
  for (const piece of pieces) {
    const inner = open.at(-1);
    const parts = inner?.parts ?? top;
    const last = parts.at(-1);
    if (piece.kind === "text") {
      if (last?.kind === "text") last.text += piece.text;
      else parts.push(piece);
    } else if (piece.kind === "interpolation") {
      parts.push({ kind: "interpolation", expression: piece.expression, written: piece.written });
    } else if (piece.kind === "if" || piece.kind === "for") {
      if (open.length >= MAX_NESTING) {
        throw new HclLimitError(piece.at, `This is nested deeper than the limit of ${MAX_NESTING} levels.`);
      }
      const directive = openDirective(piece);
      parts.push(directive.part);
      open.push(directive);
    } else if (piece.kind === "else" && inner?.part.kind === "if" && inner.parts === inner.part.whenTrue) {
      inner.parts = inner.part.whenFalse;
    } else if (inner && piece.kind === `end${inner.part.kind}`) {
      open.pop();
    } else {
      const instead = inner ? `expected %{ end${inner.part.kind} }` : "no directive is open";
      throw new HclError(piece.at, `Unexpected %{ ${piece.kind} }: ${instead}.`);
    }
  }
  const unclosed = open.at(-1);
  if (unclosed) throw new HclError(unclosed.at, `This directive has no %{ end${unclosed.part.kind} }.`);
  return top;
}

function openDirective(piece: Extract<Piece, { kind: "if" | "for" }>): OpenDirective {
  const parts: TemplatePart[] = [];
  const part: TemplatePart =
    piece.kind === "if"
      ? { kind: "if", condition: piece.condition, whenTrue: parts, whenFalse: [] }
      : { kind: "for", loop: piece.loop, parts };
  return { at: piece.at, part, parts };
}
