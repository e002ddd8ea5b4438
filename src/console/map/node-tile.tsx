import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { counted } from "../parts/format.ts";
import { allocationsOn, conditionOf, type Resource } from "./atlas.ts";
import type { NodeProps } from "./node-card.tsx";
import { total } from "./overlay.ts";
import { type Segment, segmentsOf } from "./segments.ts";

function column(segments: readonly Segment[], resource: Resource, capacity: number): string {
  let filled = 0;
  const stops: string[] = [];
  for (const [position, { shape, count, colour }] of segments.entries()) {
    filled += (100 * shape[resource] * count) / Math.max(capacity, 1);
    if (segments[position + 1]?.colour !== colour) stops.push(`${colour} 0 ${Math.round(filled)}%`);
  }
  return `linear-gradient(to top, ${[...stops, "transparent 0 100%"].join()})`;
}

/** A node as one element, so that thousands can be drawn: CPU fills its left half, and memory its right. */
export function NodeTile({ atlas, node, focus, changes, selected, tabStop, onToggle }: NodeProps): VNode {
  const backgroundImage = useMemo(() => {
    const segments = segmentsOf(atlas, node, focus, changes);
    return `${column(segments, "CPU", node.CPU)}, ${column(segments, "MemoryMB", node.MemoryMB)}`;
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
