import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { sum } from "../../model/counts.ts";
import { counted } from "../parts/format.ts";
import { allocationsOn, conditionOf, type Resource } from "./atlas.ts";
import type { NodeProps } from "./node-card.tsx";
import { total } from "./overlay.ts";
import { type Segment, segmentsOf } from "./segments.ts";

/** In percent of a tile, whose pixels are few. Any work at all shows, and so does the job that is picked out. */
const LEAST_IN_ALL = 10;
const LEAST_PICKED_OUT = 30;

function column(segments: readonly Segment[], resource: Resource, capacity: number, focus: string): string {
  const shareOf = ({ shape, count }: Segment): number => (100 * shape[resource] * count) / Math.max(capacity, 1);
  const picked = segments.filter(({ shape }) => shape.job?.label === focus);
  const bonus = Math.max(0, LEAST_PICKED_OUT - sum(picked.map(shareOf))) / picked.length;
  const shares = segments.map((segment) => shareOf(segment) + (picked.includes(segment) ? bonus : 0));
  const all = sum(shares);
  const scale = all > 0 ? Math.min(100, Math.max(all, LEAST_IN_ALL)) / all : 0;
  let filled = 0;
  const stops: string[] = [];
  for (const [position, { colour }] of segments.entries()) {
    filled += (shares[position] ?? 0) * scale;
    if (segments[position + 1]?.colour !== colour) stops.push(`${colour} 0 ${Math.round(filled)}%`);
  }
  return `linear-gradient(to top, ${[...stops, "transparent 0 100%"].join()})`;
}

/** A node as one element, so that thousands can be drawn: CPU fills its left half, and memory its right. */
export function NodeTile({ atlas, node, focus, changes, selected, tabStop, onToggle }: NodeProps): VNode {
  const backgroundImage = useMemo(() => {
    const segments = segmentsOf(atlas, node, focus, changes);
    return `${column(segments, "CPU", node.CPU, focus)}, ${column(segments, "MemoryMB", node.MemoryMB, focus)}`;
  }, [atlas, node, focus, changes]);
  const condition = conditionOf(node);
  const fate = (["stranded", "leaving", "arriving"] as const).find((each) => total(changes?.[each]) > 0) ?? "";
  return (
    <button
      type="button"
      class={`tile ${condition} ${fate}`}
      style={{ backgroundImage }}
      data-node={node.ID}
      title={`${node.Name}: ${condition}, ${counted(allocationsOn(node), "allocation")} in all`}
      aria-pressed={selected}
      tabIndex={tabStop ? 0 : -1}
      onClick={onToggle}
    />
  );
}
