import type { MapNode, MapStack } from "../../model/replies/cluster-map.ts";
import type { AllocationNote, DrainPreview, RebalancePreview } from "../../model/replies/previews.ts";
import { jobLabel } from "../navigation/pages.ts";
import type { Atlas } from "./atlas.ts";

export type Preview = RebalancePreview & Partial<DrainPreview>;
export type Fate = "leaving" | "stranded" | "arriving";

/** By fate, how many allocations of each shape. */
export type NodeChanges = Record<Fate, Map<number, number>>;

export interface Journey {
  readonly fromId: string;
  readonly toId: string;
  readonly colour: string;
}

/** A dry run, in the map's terms. */
export interface Overlay {
  /** By node id. */
  readonly changes: ReadonlyMap<string, NodeChanges>;
  /** One for each pair of nodes. */
  readonly journeys: readonly Journey[];
}

/**
 * The shape that an allocation, named `job.group[index]`, is drawn in. A group's versions have a shape each, so this
 * takes the first that has allocations still unmarked.
 */
function shapeOn(
  atlas: Atlas,
  node: MapNode,
  alloc: Omit<AllocationNote, "Node">,
  marks?: NodeChanges,
): number | undefined {
  const group = alloc.Name.slice(alloc.JobID.length + 1, alloc.Name.lastIndexOf("["));
  const stacks = node.Stacks.filter(([position, state]) => {
    const shape = atlas.shapes[position];
    const isOfJob = shape?.JobID === alloc.JobID && shape.Namespace === alloc.Namespace;
    return isOfJob && shape.Group === group && state !== "stopping";
  });
  const unmarked = ([position, alike]: [number, MapStack[]]): boolean =>
    alike.reduce((sum, [, , count]) => sum + count, 0) >
    (marks?.leaving.get(position) ?? 0) + (marks?.stranded.get(position) ?? 0);
  return [...Map.groupBy(stacks, ([position]) => position)].find(unmarked)?.[0];
}

export function overlayOf(atlas: Atlas, preview: Preview | undefined): Overlay {
  const changes = new Map<string, NodeChanges>();
  const journeys = new Map<string, Journey>();
  if (!preview) return { changes, journeys: [] };

  // A preview names nodes, and a machine that was set up afresh shares its name with the node that it was.
  const named = Map.groupBy(atlas.nodes, (node) => node.Name);
  const count = (node: MapNode, fate: Fate, shape: number): void => {
    const own = changes.get(node.ID) ?? { leaving: new Map(), stranded: new Map(), arriving: new Map() };
    own[fate].set(shape, (own[fate].get(shape) ?? 0) + 1);
    changes.set(node.ID, own);
  };
  const mark = (name: string, alloc: Omit<AllocationNote, "Node">, fate: Fate): [MapNode, number] | null => {
    for (const node of named.get(name) ?? []) {
      const shape = shapeOn(atlas, node, alloc, changes.get(node.ID));
      if (shape === undefined) continue;
      count(node, fate, shape);
      return [node, shape];
    }
    return null;
  };

  for (const note of preview.Stranded) mark(note.Node, note, "stranded");
  for (const note of preview.Stops ?? []) mark(note.Node, note, "leaving");
  for (const move of preview.Moves) {
    const source = mark(move.From, move, "leaving");
    const target = named.get(move.To)?.find((node) => node.Status === "ready");
    if (!source || !target) continue;
    const [from, shape] = source;
    count(target, "arriving", shape);
    const colour = atlas.jobs.get(jobLabel(move))?.colour ?? "var(--muted)";
    journeys.set(from.ID + target.ID, { fromId: from.ID, toId: target.ID, colour });
  }
  return { changes, journeys: [...journeys.values()] };
}

export function total(counts: ReadonlyMap<number, number> | undefined): number {
  return [...(counts?.values() ?? [])].reduce((sum, count) => sum + count, 0);
}
