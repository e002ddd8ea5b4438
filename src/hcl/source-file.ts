export interface Position {
  file: SourceFile;
  offset: number;
}

/** A file's text, the same however an editor saved it: without a byte-order mark, and with LF line ends. */
export class SourceFile {
  readonly name: string;
  readonly text: string;
  #lineStarts: number[] | undefined;

  constructor(name: string, text: string) {
    this.name = name;
    this.text = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  }

  /** The line that holds an offset: its number, counted from 1, and where it starts and ends. */
  lineAt(offset: number): { line: number; start: number; end: number } {
    this.#lineStarts ??= this.#findLineStarts();
    const starts = this.#lineStarts;
    let low = 0;
    let high = starts.length - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, start: starts[low] ?? 0, end: (starts[low + 1] ?? this.text.length + 1) - 1 };
  }

  #findLineStarts(): number[] {
    const starts = [0];
    for (let end = this.text.indexOf("\n"); end >= 0; end = this.text.indexOf("\n", end + 1)) starts.push(end + 1);
    return starts;
  }
}

export function lineOf(at: Position): number {
  return at.file.lineAt(at.offset).line;
}
