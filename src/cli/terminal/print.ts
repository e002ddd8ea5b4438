import { escapeControls, render, styled, type Text } from "./text.ts";

function writeLine(stream: NodeJS.WriteStream, parts: Text[]): void {
  stream.write(`${parts.map((part) => render(part, stream)).join("")}\n`);
}

/** Prints one line. Control characters in its parts are shown, never obeyed. */
export function print(...parts: Text[]): void {
  writeLine(process.stdout, parts);
}

/** Prints a line that is not part of the command's result, so that pipes do not get it. */
export function printAside(...parts: Text[]): void {
  writeLine(process.stderr, parts);
}

function printLabelled(label: Text, message: string): void {
  // A tab becomes one space, which keeps a caret under the column that it points at.
  const [first = "", ...rest] = message.trimEnd().replaceAll("\t", " ").split(/\r?\n/);
  printAside(label, first);
  for (const line of rest) printAside(line);
}

export function printError(message: string): void {
  printLabelled(styled("red", "Error: "), message);
}

/** Takes the API's text, which is a count and then a list with "* " before each warning. */
export function printWarnings(text: string): void {
  const [whole = "", ...items] = text.split(/^\s*\* /m);
  for (const warning of items.length > 0 ? items : [whole]) printLabelled(styled("yellow", "Warning: "), warning);
}

export function printJson(value: unknown): void {
  // JSON leaves some control characters bare. Their escapes mean the same to a parser.
  const lines = JSON.stringify(value ?? null, null, 2).split("\n");
  process.stdout.write(`${lines.map(escapeControls).join("\n")}\n`);
}
