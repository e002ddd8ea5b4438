import { Graph, layout } from "@dagrejs/dagre";
import type { PipelineStep } from "../../model/replies/pipeline.ts";

const BOX = { width: 176, height: 58 };
const LABEL = { width: 70, height: 18, labelpos: "c" };
const MARGIN = 6;
const ARROWHEAD = 8;

interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Arrow {
  /** As SVG has it. */
  readonly path: string;
  /** Empty for the usual condition, success. */
  readonly label: string;
  readonly labelAt: Point;
}

export interface Drawing {
  readonly width: number;
  readonly height: number;
  /** One for each step, in their order. */
  readonly boxes: readonly { left: number; top: number; width: number; height: number }[];
  readonly arrows: readonly Arrow[];
}

/** A curve that is level at each point, and so keeps to the gaps between the columns. */
function pathThrough(points: readonly Point[]): string {
  const parts = points.map(({ x, y }, position) => {
    const previous = points[position - 1];
    if (!previous) return `M${x},${y}`;
    const halfway = (previous.x + x) / 2;
    return `C${halfway},${previous.y} ${halfway},${y} ${x},${y}`;
  });
  return parts.join(" ");
}

/** Lays the steps out from left to right. They are named by position, as a job's id could be any word. */
export function draw(steps: readonly PipelineStep[]): Drawing {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 18, ranksep: 72, marginx: MARGIN, marginy: MARGIN });
  const names = new Map(steps.map(({ JobID }, position) => [JobID, `step-${position}`]));
  const nameOf = (id: string): string => names.get(id) ?? "";
  for (const { JobID } of steps) graph.setNode(nameOf(JobID), { ...BOX });
  for (const { JobID, After } of steps) {
    for (const { Job, Outcome } of After) {
      const label = { success: "", failure: "on failure", any: "on any end" }[Outcome];
      graph.setEdge(nameOf(Job), nameOf(JobID), { label, ...(label && LABEL) });
    }
  }
  layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    boxes: steps.map(({ JobID }) => {
      const { x, y } = graph.node(nameOf(JobID));
      return { ...BOX, left: x - BOX.width / 2, top: y - BOX.height / 2 };
    }),
    arrows: graph.edges().map((edge) => {
      const { points, label, x, y } = graph.edge(edge);
      // Dagre's own ends aim at a box's centre, and so pass behind its neighbours as if they came from those.
      const [from, to] = [graph.node(edge.v), graph.node(edge.w)];
      const start = { x: from.x + BOX.width / 2, y: from.y };
      const end = { x: to.x - BOX.width / 2 - ARROWHEAD, y: to.y };
      // Between neighbouring columns, only a label needs a point of its own.
      const between = points.length > 3 || label ? points.slice(1, -1) : [];
      return { path: `${pathThrough([start, ...between, end])} h${ARROWHEAD}`, label, labelAt: { x, y } };
    }),
  };
}
