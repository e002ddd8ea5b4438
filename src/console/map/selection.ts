import { useMemo, useState } from "preact/hooks";
import type { MapNode } from "../../model/replies/cluster-map.ts";
import { useParameter } from "../navigation/location.ts";
import type { Atlas } from "./atlas.ts";

/** A larger selection would make the address too long to load, so it is kept in the page alone. */
const MOST_IN_ADDRESS = 50;
const KEPT_IN_PAGE = "many";

export interface Selection {
  readonly ids: ReadonlySet<string>;
  /** Those that are in view. Nothing acts on the others. */
  readonly nodes: readonly MapNode[];
  /** How many more a filter hides. */
  readonly hidden: number;
  set(nodes: readonly MapNode[], selected: boolean): void;
  clear(): void;
}

/** The start of an id will do, if only one node has it. */
function wholeId({ nodes }: Atlas, written: string): string {
  const [first, second] = written === "" ? [] : nodes.filter(({ ID }) => ID.startsWith(written.toLowerCase()));
  return first && !second ? first.ID : written;
}

export function useSelection(atlas: Atlas, inView: readonly MapNode[]): Selection {
  const [written, write] = useParameter("select");
  const [many, setMany] = useState<readonly string[]>([]);
  const ids = useMemo(
    () => new Set(written === KEPT_IN_PAGE ? many : written.split(",").map((id) => wholeId(atlas, id))),
    [atlas, written, many],
  );
  const all = atlas.nodes.filter((node) => ids.has(node.ID));
  const nodes = inView.filter((node) => ids.has(node.ID));
  const set = (changed: readonly MapNode[], selected: boolean): void => {
    const next = new Set(all.map((node) => node.ID));
    for (const { ID } of changed) next[selected ? "add" : "delete"](ID);
    setMany([...next]);
    write(next.size > MOST_IN_ADDRESS ? KEPT_IN_PAGE : [...next].join());
  };
  return { ids, nodes, hidden: all.length - nodes.length, set, clear: () => write("") };
}
