import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { figure } from "./format.ts";

/** The first `step` items, and a button for the next ones if there are any. */
export function useFirst<T>(items: readonly T[], step: number): [readonly T[], VNode | null] {
  const [limit, setLimit] = useState(step);
  if (items.length <= limit) return [items, null];
  const more = (
    <button type="button" class="more" onClick={() => setLimit(limit * 4)}>
      Show more of {figure(items.length)}
    </button>
  );
  return [items.slice(0, limit), more];
}

interface TableProps<Row> {
  rows: readonly Row[];
  keyOf(row: Row, position: number): string | number;
  /** What each cell holds, by its column's heading. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  step?: number;
}

export function Table<Row>({ rows, keyOf, columns, step = 50 }: TableProps<Row>): VNode {
  const [shown, more] = useFirst(rows, step);
  return (
    <div class="table">
      <table>
        <thead>
          <tr>{Object.keys(columns).map((heading) => (heading ? <th key={heading}>{heading}</th> : <td key="" />))}</tr>
        </thead>
        <tbody>
          {shown.map((row, position) => (
            <tr key={keyOf(row, position)}>
              {Object.entries(columns).map(([heading, cell]) => (
                <td key={heading} data-heading={heading}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}
