import type { ClusterMap, MapNode, MapShape } from "../../model/replies/cluster-map.ts";
import { jobLabel } from "../navigation/pages.ts";
import { byName } from "../parts/format.ts";

const PALETTE_SIZE = 12;

export type Resource = "CPU" | "MemoryMB";
export type Condition = "ready" | "ineligible" | "draining" | "down";

export interface MapJob {
  readonly label: string;
  readonly shape: MapShape;
  readonly colour: string;
  readonly allocations: number;
  /** Every node draws its jobs in this order. */
  readonly rank: number;
}

export interface DrawnShape extends MapShape {
  /** Absent for work in another namespace. */
  readonly job: MapJob | undefined;
}

/** A cluster map, sorted and coloured for drawing. */
export interface Atlas {
  readonly nodes: readonly MapNode[];
  readonly shapes: readonly DrawnShape[];
  /** By label, the job with most allocations first. */
  readonly jobs: ReadonlyMap<string, MapJob>;
}

export function conditionOf(node: MapNode): Condition {
  if (node.Status !== "ready") return "down";
  if (node.Drain) return "draining";
  return node.Eligible ? "ready" : "ineligible";
}

export function reserved(
  { shapes }: Atlas,
  node: MapNode,
  resource: Resource,
  counts: (shape: DrawnShape) => boolean = () => true,
): number {
  return node.Stacks.reduce((sum, [position, , count]) => {
    const shape = shapes[position];
    return shape && counts(shape) ? sum + count * shape[resource] : sum;
  }, 0);
}

/** How many allocations each job has on a node, the most first, and how many belong to jobs that the map does not name. */
export function residentsOf({ shapes }: Atlas, node: MapNode): { jobs: [MapJob, number][]; unnamed: number } {
  const jobs = new Map<MapJob, number>();
  let unnamed = 0;
  for (const [position, , count] of node.Stacks) {
    const job = shapes[position]?.job;
    if (job) jobs.set(job, (jobs.get(job) ?? 0) + count);
    else unnamed += count;
  }
  return { jobs: [...jobs].sort(([a, ofA], [b, ofB]) => ofB - ofA || a.rank - b.rank), unnamed };
}

/** A job's name, with its namespace unless that is the default. */
export function nameOfJob({ label, shape }: MapJob): string {
  return shape.Namespace === "default" ? shape.JobID : label;
}

export function allocationsOn(node: MapNode): number {
  return node.Stacks.reduce((sum, [, , count]) => sum + count, 0);
}

/** A job keeps the colour that it was first drawn in, whatever comes and goes around it. */
const colours = new Map<string, string>();

function colourOf(label: string): string {
  const colour = colours.get(label) ?? `var(--job-${colours.size % PALETTE_SIZE})`;
  colours.set(label, colour);
  return colour;
}

export function atlasOf({ Nodes, Shapes }: ClusterMap): Atlas {
  const counts = Shapes.map(() => 0);
  for (const { Stacks } of Nodes) {
    for (const [shape, , count] of Stacks) counts[shape] = (counts[shape] ?? 0) + count;
  }
  const totals = new Map<string, Omit<MapJob, "colour" | "rank">>();
  for (const [position, shape] of Shapes.entries()) {
    if (shape.JobID === "") continue;
    const label = jobLabel(shape);
    totals.set(label, { label, shape, allocations: (totals.get(label)?.allocations ?? 0) + (counts[position] ?? 0) });
  }
  const ranks = new Map([...totals.keys()].sort(byName).map((label, rank) => [label, rank]));
  const largestFirst = [...totals].sort(
    ([a, first], [b, second]) => second.allocations - first.allocations || byName(a, b),
  );
  const jobs = new Map(
    largestFirst.map(([label, job]) => [label, { ...job, colour: colourOf(label), rank: ranks.get(label) ?? 0 }]),
  );
  return {
    nodes: Nodes.toSorted((a, b) => byName(a.Name, b.Name)),
    shapes: Shapes.map((shape) => ({ ...shape, job: jobs.get(jobLabel(shape)) })),
    jobs,
  };
}

export interface NodeFilter {
  readonly text: string;
  readonly condition: string;
}

export function matchingNodes({ nodes }: Atlas, { text, condition }: NodeFilter): MapNode[] {
  const words = text.toLowerCase().split(/\s+/);
  return nodes.filter((node) => {
    const names = `${node.Name} ${node.Pool} ${node.Datacenter}`.toLowerCase();
    const named = words.every((word) => names.includes(word) || (word.length >= 8 && node.ID.startsWith(word)));
    return named && (condition === "" || conditionOf(node) === condition);
  });
}

export function groupedBy(nodes: readonly MapNode[], field: "Pool" | "Datacenter"): [string, MapNode[]][] {
  return [...Map.groupBy(nodes, (node) => node[field])].sort(([a], [b]) => byName(a, b));
}
