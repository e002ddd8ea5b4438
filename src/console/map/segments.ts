import type { MapNode, StackState } from "../../model/replies/cluster-map.ts";
import type { Atlas, DrawnShape } from "./atlas.ts";
import type { Fate, NodeChanges } from "./overlay.ts";

/** Like allocations that are drawn side by side. */
export interface Segment {
  readonly shape: DrawnShape;
  readonly look: StackState | Fate;
  readonly count: number;
  readonly colour: string;
}

/** What is on a node, then what a dry run would bring. With a job in focus, the others lose their colour. */
export function segmentsOf(atlas: Atlas, node: MapNode, focus: string, changes?: NodeChanges): Segment[] {
  const segments: Segment[] = [];
  const add = (position: number, look: Segment["look"], count: number): void => {
    const shape = atlas.shapes[position];
    if (!shape || count === 0) return;
    const colour = focus === "" || focus === shape.job?.label ? shape.job?.colour : undefined;
    segments.push({ shape, look, count, colour: colour ?? "var(--job-other)" });
  };

  const marks = changes && { stranded: new Map(changes.stranded), leaving: new Map(changes.leaving) };
  for (const [position, state, count] of node.Stacks) {
    let unmarked = count;
    for (const fate of ["stranded", "leaving"] as const) {
      const wanted = marks?.[fate].get(position) ?? 0;
      const marked = state === "stopping" ? 0 : Math.min(unmarked, wanted);
      marks?.[fate].set(position, wanted - marked);
      add(position, fate, marked);
      unmarked -= marked;
    }
    add(position, state, unmarked);
  }
  segments.sort((a, b) => (a.shape.job?.rank ?? -1) - (b.shape.job?.rank ?? -1));
  for (const [position, count] of changes?.arriving ?? []) add(position, "arriving", count);
  return segments;
}
