/** One row of a file, by the names of its columns or keys. What it leaves empty is absent. */
export interface Row {
  /** The line on which it starts, from 1. */
  readonly line: number;
  readonly values: ReadonlyMap<string, string>;
}

export interface Fault {
  readonly line: number;
  readonly message: string;
}

export interface Rows {
  /** Of a table: its named columns, and their line. */
  readonly header?: { readonly line: number; readonly names: readonly string[] };
  readonly rows: readonly Row[];
  readonly faults: readonly Fault[];
}
