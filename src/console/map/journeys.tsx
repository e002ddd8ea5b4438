import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Journey } from "./overlay.ts";

/** Any more lines would hide the nodes, whose own marks tell the same story. */
const MOST_LINES = 24;

interface Line {
  readonly path: string;
  readonly end: DOMPoint;
  readonly colour: string;
}

function lineOf(area: Element, { fromId, toId, colour }: Journey): Line[] {
  const origin = area.getBoundingClientRect();
  const [from, to] = [fromId, toId].map((id) => area.querySelector(`[data-node="${id}"]`)?.getBoundingClientRect());
  if (!from || !to) return [];
  const edge = (box: DOMRect, side: "top" | "bottom"): DOMPoint =>
    new DOMPoint(box.left + box.width / 2 - origin.left, box[side] - origin.top);
  const leavesBy = to.top < from.top ? "top" : "bottom";
  const arrivesBy = to.top > from.top ? "top" : "bottom";
  const [start, end] = [edge(from, leavesBy), edge(to, arrivesBy)];
  const handle = ({ x, y }: DOMPoint, side: string): string => `${x} ${y + (side === "top" ? -28 : 28)}`;
  const path = `M${start.x} ${start.y} C${handle(start, leavesBy)} ${handle(end, arrivesBy)} ${end.x} ${end.y}`;
  return [{ path, end, colour }];
}

/** Lines between the nodes that its parent holds. */
export function Journeys({ journeys }: { journeys: readonly Journey[] }): VNode {
  const drawing = useRef<SVGSVGElement>(null);
  const [lines, setLines] = useState<Line[]>([]);
  useLayoutEffect(() => {
    const area = drawing.current?.parentElement;
    if (!area) return;
    const drawn = journeys.length > MOST_LINES ? [] : journeys;
    const observer = new ResizeObserver(() => setLines(drawn.flatMap((journey) => lineOf(area, journey))));
    observer.observe(area);
    return () => observer.disconnect();
  }, [journeys]);
  return (
    <svg ref={drawing} class="journeys" aria-hidden="true">
      {lines.map(({ path, end, colour }) => (
        <g key={path} style={{ color: colour }}>
          <path d={path} />
          <circle cx={end.x} cy={end.y} r="4" />
        </g>
      ))}
    </svg>
  );
}
