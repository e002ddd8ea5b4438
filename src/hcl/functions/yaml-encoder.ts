import type { CallContext } from "../evaluation/scope.ts";
import { asList, isSequence, sortedEntries, toJsonText, type Value } from "../values/value.ts";

const LINE_WIDTH = 80;

/**
 * Lays YAML out exactly as Nomad does, which no library's options give. The text ends up in templates,
 * where any other layout would count as a change to the job and restart it.
 */
export function encodeYaml(value: Value, { budget }: CallContext): string {
  const lines: string[] = [];
  const emit = (line: string): void => {
    budget.spendOn(line);
    lines.push(line);
  };
  writeNode(value, "", 0, emit);
  const isPlainScalar = typeof value !== "string" && !isSequence(value) && !(value instanceof Map);
  if (isPlainScalar) emit("...");
  return `${lines.join("\n")}\n`;
}

/** `lead` is what already stands on the node's first line, and `indent` the column of the node's own entries. */
function writeNode(value: Value, lead: string, indent: number, emit: (line: string) => void): void {
  const margin = " ".repeat(indent);
  if (typeof value === "string") {
    for (const line of stringLines(value, lead, margin || "  ")) emit(line);
  } else if (!hasEntries(value)) {
    emit(lead + toJsonText(value));
  } else if (value instanceof Map) {
    for (const [index, [key, item]] of sortedEntries(value).entries()) {
      const start = `${index === 0 ? lead : margin}${JSON.stringify(key)}:`;
      const itemIndent = isSequence(item) ? indent : indent + 2;
      if (hasEntries(item)) emit(start);
      writeNode(item, hasEntries(item) ? " ".repeat(itemIndent) : `${start} `, itemIndent, emit);
    }
  } else {
    for (const [index, item] of asList(value).entries()) {
      writeNode(item, `${index === 0 ? lead : margin}- `, indent + 2, emit);
    }
  }
}

function hasEntries(value: Value): boolean {
  return value instanceof Map ? value.size > 0 : isSequence(value) && asList(value).length > 0;
}

function stringLines(text: string, lead: string, margin: string): string[] {
  const suitsBlock = text.includes("\n") && !/ \n| $|[^\P{Cc}\n]/u.test(text);
  if (!suitsBlock) return foldQuoted(JSON.stringify(text), lead, margin);

  const indentHint = /^[ \n]/.test(text) ? "2" : "";
  const keepHint = text === "\n" || text.endsWith("\n\n") ? "+" : "";
  const body = text.replace(/\n$/, "").split("\n");
  const header = `${lead}|${indentHint}${text.endsWith("\n") ? keepHint : "-"}`;
  return [header, ...body.map((line) => line && margin + line)];
}

/** Breaks at the first space past the line width. A backslash protects a second space there. */
function foldQuoted(quoted: string, lead: string, margin: string): string[] {
  const lines: string[] = [];
  const [first = "", ...words] = quoted.split(/(?<!^"| ) (?!"$)/);
  let line = lead + first;
  for (const word of words) {
    if (line.length > LINE_WIDTH) {
      lines.push(line);
      line = margin + (word.startsWith(" ") ? "\\" : "") + word;
    } else {
      line += ` ${word}`;
    }
  }
  return [...lines, line];
}
