import { Refusal } from "../model/refusal.ts";
import type { Position } from "./source-file.ts";

/** How much of a long line is shown on each side of the fault. */
const EXCERPT_REACH = 100;

/** A fault in a file. Its message gives the place, the cause, and the line with a caret under the fault. */
export class HclError extends Refusal {
  readonly filename: string;
  readonly line: number;
  readonly column: number;
  /** The cause alone, without the place and the line. */
  readonly reason: string;

  constructor(at: Position, reason: string) {
    const { line, start } = at.file.lineAt(at.offset);
    const column = at.offset - start + 1;
    super(400, `${at.file.name}:${line}:${column}: ${reason}\n${excerpt(at)}`);
    this.name = "HclError";
    this.filename = at.file.name;
    this.line = line;
    this.column = column;
    this.reason = reason;
  }
}

/** A file went past a stated limit. Unlike other faults, `try` and `can` do not hide it. */
export class HclLimitError extends HclError {}

/** A fault found by code that sees values, not files. `locate` gives it a place. */
export class ValueError extends Error {}

export class ValueLimitError extends ValueError {}

export function withPlace(error: unknown, at: Position, prefix = ""): unknown {
  if (error instanceof ValueLimitError) return new HclLimitError(at, prefix + error.message);
  return error instanceof ValueError ? new HclError(at, prefix + error.message) : error;
}

export function locate<Result>(at: Position, work: () => Result, prefix = ""): Result {
  try {
    return work();
  } catch (error) {
    throw withPlace(error, at, prefix);
  }
}

/** Users' text for a message: quoted, with control characters escaped, and cut if long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > EXCERPT_REACH ? `${text.slice(0, EXCERPT_REACH)}…` : text);
}

function excerpt({ file, offset }: Position): string {
  const { line, start, end } = file.lineAt(offset);
  const from = Math.max(start, offset - EXCERPT_REACH);
  const to = Math.min(end, offset + EXCERPT_REACH);
  const before = (from > start ? "…" : "") + printable(file.text.slice(from, offset));
  const after = printable(file.text.slice(offset, to)) + (to < end ? "…" : "");
  const margin = " ".repeat(String(line).length);
  return `  ${line} | ${before}${after}\n  ${margin} | ${" ".repeat(Array.from(before).length)}^`;
}

function printable(text: string): string {
  return text.replaceAll("\t", "  ").replace(/\p{Cc}/gu, "\uFFFD");
}
