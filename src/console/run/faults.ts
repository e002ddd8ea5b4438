import { inFileWords, keywordOf, stepsOf } from "./file-words.ts";

export type Pane = "source" | "variables";

export interface Fault {
  readonly message: string;
  readonly pane: Pane;
  /** Counted from 1. Null for a fault with no one place. */
  readonly line: number | null;
}

/** The parser's message is `file:line:column: cause`, then an excerpt. */
export function parserFault(message: string): Fault {
  const [, file, line, cause] = /^(input\.hcl|variables):(\d+):\d+: (.*)/.exec(message) ?? [];
  if (cause === undefined) return { message, pane: "source", line: null };
  return { message: cause, pane: file === "variables" ? "variables" : "source", line: Number(line) };
}

/**
 * Validation names a field, as `TaskGroups[1].Tasks[0].Driver: cause`. This follows that path down the text, as far
 * as its blocks are written out, to the line of the field or of the nearest block around it.
 */
export function validationFault(fault: string, source: string, job: object): Fault {
  const message = inFileWords(fault, source, job);
  const lines = source.split("\n");
  const indentOf = (line: string): number => line.search(/\S/);
  let at = lines.findIndex((line) => /^\s*job\b/.test(line));
  if (at < 0) return { message, pane: "source", line: null };

  const [path = ""] = fault.split(": ");
  for (const step of stepsOf(path)) {
    const start = at;
    const depth = indentOf(lines[start] ?? "");
    const end = lines.findIndex((line, index) => index > start && /^\s*\}/.test(line) && indentOf(line) <= depth);
    const inside = [...lines.entries()].slice(start + 1, end < 0 ? undefined : end);
    const childDepth = indentOf(inside.find(([, line]) => line.trim() !== "")?.[1] ?? "");
    const keyword = new RegExp(`^\\s{${Math.max(childDepth, 0)}}${keywordOf(step)}\\b`);
    const found = inside.filter(([, line]) => keyword.test(line))[step.position ?? 0];
    if (!found) break;
    [at] = found;
  }
  return { message, pane: "source", line: at + 1 };
}
