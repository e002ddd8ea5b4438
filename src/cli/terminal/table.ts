import { print } from "./print.ts";
import { plain, styled, type Text } from "./text.ts";

const GAP = 2;
const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}]/gu;

/** How many columns of a terminal the text takes. */
function widthOf(cell: Text): number {
  const text = plain(cell);
  if (/^[ -~]*$/.test(text)) return text.length;
  return [...text.replace(/\p{M}/gu, "")].length + (text.match(WIDE)?.length ?? 0);
}

export function printColumns(rows: Text[][], indent = "", after?: (position: number) => void): void {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  }
  for (const [position, row] of rows.entries()) {
    const cells = row.slice(0, row.findLastIndex((cell) => plain(cell) !== "") + 1);
    const padded = cells.flatMap((cell, column) => {
      return column === cells.length - 1 ? [cell] : [cell, " ".repeat((widths[column] ?? 0) - widthOf(cell) + GAP)];
    });
    print(indent, ...padded);
    after?.(position);
  }
}

/** Prints one row an item, under the keys of `columns`. A column that is empty throughout is left out. */
export function printTable<T>(
  items: readonly T[],
  columns: Record<string, (item: T) => Text>,
  ifEmpty = "None.",
  printBelow?: (item: T) => void,
): void {
  if (items.length === 0) {
    print(ifEmpty);
    return;
  }
  const used = Object.entries(columns).filter(([, cell]) => items.some((item) => plain(cell(item)) !== ""));
  const rows = items.map((item) =>
    used.map(([, cell]) => (plain(cell(item)) === "" ? styled("dim", "-") : cell(item))),
  );
  printColumns([used.map(([title]) => styled("dim", title)), ...rows], "", (position) => {
    const item = items[position - 1];
    if (item !== undefined) printBelow?.(item);
  });
}

/** Prints labelled values, leaving out the empty ones. */
export function printFields(fields: Record<string, Text | undefined>): void {
  const rows = Object.entries(fields).flatMap(([label, value]) => {
    return value === undefined || plain(value) === "" ? [] : [[styled("dim", label), value]];
  });
  printColumns(rows);
}

/** Prints a user's keys and values, sorted, empty ones included. */
export function printMap(map: Record<string, string> | null | undefined): void {
  const entries = Object.entries(map ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) print("None.");
  printColumns(entries);
}

export function printHeading(title: string): void {
  print();
  print(styled("bold", title));
}
