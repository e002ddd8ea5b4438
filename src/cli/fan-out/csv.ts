import { dsvFormat } from "d3-dsv";
import { counted } from "../terminal/wording.ts";
import type { Fault, Row, Rows } from "./row.ts";

const SEPARATORS = [",", ";", "\t"];
const BAD_QUOTES = 'a quoted cell must start and end at a separator, and a quote within it is written twice ("")';

interface CsvRecord {
  readonly line: number;
  readonly cells: readonly string[];
}

/** The one that a `sep=` line names, or else the one that the header has most of. */
function separatorOf(text: string): { separator: string; isDeclared: boolean } {
  const [, declared] = /^"?sep=([^"\n])"?[,;\t]*(?:\n|$)/i.exec(text) ?? [];
  if (declared) return { separator: declared, isDeclared: true };
  const header = /\S.*/.exec(text)?.[0].replace(/"[^"]*"/g, "") ?? "";
  const [separator = ","] = SEPARATORS.toSorted((a, b) => header.split(b).length - header.split(a).length);
  return { separator, isDeclared: false };
}

/**
 * The parser gives no positions, and takes a stray quote for a cell that runs on over later rows. So each cell is found
 * again in the text. Nothing after a stray quote can be trusted, and reading ends there.
 */
function readRecords(text: string, separator: string, firstLine: number): { records: CsvRecord[]; faults: Fault[] } {
  const records: CsvRecord[] = [];
  let [offset, line] = [0, firstLine];
  for (const parsed of dsvFormat(separator).parseRows(text)) {
    const record = { line, cells: [] as string[] };
    for (const cell of parsed) {
      const isQuoted = text[offset] === '"';
      const written = isQuoted ? `"${cell.replaceAll('"', '""')}"` : cell;
      const next = text[offset + written.length] ?? "\n";
      const isWhole = text.startsWith(written, offset) && (next === separator || next === "\n");
      if (!isWhole || (!isQuoted && cell.trimStart().startsWith('"'))) {
        return { records, faults: [{ line, message: BAD_QUOTES }] };
      }
      record.cells.push(isQuoted ? cell : cell.trim());
      offset += written.length + 1;
      if (isQuoted) line += cell.split("\n").length - 1;
    }
    line++;
    if (record.cells.some((cell) => cell.trim() !== "")) records.push(record);
  }
  return { records, faults: [] };
}

function rowOf({ line, cells }: CsvRecord, names: readonly string[]): Row | Fault {
  if (cells.length !== names.length) {
    const advice = cells.length > names.length ? "; put quotes around a value that holds the separator" : "";
    return { line, message: `it has ${counted(cells.length, "cell")}, and the header has ${names.length}${advice}` };
  }
  const values = new Map<string, string>();
  for (const [column, cell] of cells.entries()) {
    const name = names[column];
    if (cell === "") continue;
    if (!name) return { line, message: `column ${column + 1} has a value, but no name in the header` };
    values.set(name, cell);
  }
  return { line, values };
}

/** Reads a table whose first row names its columns. Its lines must end in "\n". */
export function readCsv(text: string): Rows {
  const { separator, isDeclared } = separatorOf(text);
  const table = isDeclared ? text.replace(/^.*\n?/, "") : text;
  const { records, faults } = readRecords(table, separator, isDeclared ? 2 : 1);
  const [first] = records;
  if (!first) return { rows: [], faults };

  const names = first.cells.map((cell) => cell.trim());
  const read = records.slice(1).map((record) => rowOf(record, names));
  return {
    header: { line: first.line, names: names.filter((name) => name !== "") },
    rows: read.filter((each) => "values" in each),
    faults: [...read.filter((each) => "message" in each), ...faults],
  };
}
