import type { ComponentChildren, VNode } from "preact";
import type { Loaded } from "../data/use-live.ts";
import { useParameter } from "../navigation/location.ts";
import { Filter } from "./fields.tsx";
import { Await, Empty } from "./states.tsx";

/** The box in which to type what a `Filtered` list must match. */
export function ListFilter({ what }: { what: string }): VNode {
  const [text, setText] = useParameter("filter");
  return <Filter label={`Filter ${what}`} value={text} onChange={setText} />;
}

interface FilteredProps<Row> {
  value: Loaded<readonly Row[]>;
  what: string;
  /** The words by which a row is found. */
  wordsOf(row: Row): readonly string[];
  /** What to show if the list itself is empty. */
  none: ComponentChildren;
  children(rows: Row[]): ComponentChildren;
}

/** The rows of a list that match the filter in the address, or else why there are none. */
export function Filtered<Row>({ value, what, wordsOf, none, children }: FilteredProps<Row>): VNode {
  const text = useParameter("filter")[0].trim().toLowerCase();
  const list = (rows: readonly Row[]): ComponentChildren => {
    if (rows.length === 0) return none;
    const matching = rows.filter((row) => wordsOf(row).some((word) => word.toLowerCase().includes(text)));
    return matching.length > 0 ? children(matching) : <Empty title={`No ${what} match the filter`} />;
  };
  return (
    <Await value={value} what={what}>
      {list}
    </Await>
  );
}
