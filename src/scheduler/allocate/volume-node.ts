// Where a new dynamic host volume goes.
import { ALL_POOLS } from "../../model/configuration.ts";
import { addCount } from "../../model/counts.ts";
import type { Constraint } from "../../model/job/job.ts";
import { type NodeFacts, takesNewWork } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { Refusal } from "../../model/refusal.ts";
import { keepsVolumes, MAX_VOLUMES_PER_NODE, pluginAttribute } from "../../model/volume.ts";
import { constraintTests, type NodeTest } from "../capacity/placement-rules.ts";
import { compareNodes } from "./score.ts";

export interface VolumeWish {
  /** Empty for a new volume. */
  readonly id: string;
  readonly name: string;
  readonly pluginId: string;
  /** Empty for any. */
  readonly nodeId: string;
  /** Empty for any. */
  readonly pool: string;
  readonly constraints: readonly Constraint[];
  readonly region: string;
  /** Those in which the caller may run nothing. */
  readonly deniedPools: readonly string[];
}

/** Of the nodes that will do, the one with the fewest volumes. Refuses if there is none. */
export function nodeForVolume<Node extends NodeFacts>(wish: VolumeWish, nodes: Iterable<Node>): Node {
  const tests = constraintTests(wish.constraints, { Region: wish.region });
  const obstacles = new Map<string, number>();
  let best: Node | undefined;
  for (const node of nodes) {
    const obstacle = obstacleOn(node, wish, tests);
    if (obstacle) addCount(obstacles, obstacle, 1);
    else if (!best || (volumeCount(node) - volumeCount(best) || compareNodes(node, best)) < 0) best = node;
  }
  if (best) return best;
  const causes = Array.from(obstacles, ([obstacle, count]) =>
    wish.nodeId ? `the node ${obstacle}` : `${count} node${count === 1 ? "" : "s"}: ${obstacle}`,
  );
  throw new Refusal(400, `could not place volume "${wish.name}": ${causes.sort().join("; ") || "there is no node"}`);
}

function volumeCount(node: NodeFacts): number {
  return node.volumes?.length ?? 0;
}

function obstacleOn(node: NodeFacts, wish: VolumeWish, tests: readonly NodeTest[]): string | null {
  if (wish.deniedPools.includes(node.pool)) return "is in a node pool that the token is denied";
  if (![node.pool, ALL_POOLS, ""].includes(wish.pool)) return `is not in node pool ${wish.pool}`;
  if (node.status !== "ready") return `is ${node.status}`;
  if (!wish.nodeId && !takesNewWork(node)) return "is ineligible";
  if (!keepsVolumes(node)) return "has an agent that cannot keep dynamic host volumes";
  if (wish.pluginId && !own(node.attributes, pluginAttribute(wish.pluginId))) return `has no plugin ${wish.pluginId}`;
  const unmet = tests.find((test) => !test.passes(node));
  if (unmet) return `does not meet the constraint ${unmet.text}`;
  return wish.id ? null : obstacleToAnother(node, wish.name);
}

/** Why the node cannot have one more volume, of this name. */
export function obstacleToAnother(node: NodeFacts, name: string): string | null {
  if (own(node.hostVolumes, name) || node.volumes?.some((volume) => volume.name === name)) {
    return "has a volume of that name already";
  }
  return volumeCount(node) >= MAX_VOLUMES_PER_NODE ? `has the limit of ${MAX_VOLUMES_PER_NODE} volumes` : null;
}
