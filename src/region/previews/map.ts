import { type Allocation, hasExited, misplacement } from "../../model/allocation.ts";
import type { JobRef } from "../../model/job-record.ts";
import {
  describeDrain,
  isIneligibleByDrainAlone,
  type Node,
  whyIneligible,
  withVisibleDrain,
} from "../../model/node.ts";
import type { ClusterMap, MapNode, MapShape, MapStack, StackState } from "../../model/replies/cluster-map.ts";
import { amountsOn, type Demand } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import type { QuestionInput } from "../questions.ts";
import type { State } from "../state/state.ts";
import { concerns } from "./concerns.ts";

type IsVisible = (job: JobRef) => boolean;

/** Numbers the shapes as they are met. Reserved cores are worth more on some nodes, so a group may have several. */
class ShapeList {
  readonly shapes: MapShape[] = [];
  readonly #positions = new Map<Demand, Map<number, number>>();
  readonly #isVisible: IsVisible;

  constructor(isVisible: IsVisible) {
    this.#isVisible = isVisible;
  }

  positionOf(demand: Demand, node: Node): number {
    const { cpu: CPU, memory: MemoryMB } = amountsOn(node, demand.amounts);
    const byCpu = this.#positions.get(demand) ?? new Map<number, number>();
    const known = byCpu.get(CPU);
    if (known !== undefined) return known;

    const { version, group } = demand;
    const names = this.#isVisible(version)
      ? { Namespace: version.namespace, JobID: version.jobId, Group: group.Name }
      : { Namespace: "", JobID: "", Group: "" };
    this.#positions.set(demand, byCpu.set(CPU, this.shapes.length));
    return this.shapes.push({ ...names, CPU, MemoryMB }) - 1;
  }
}

export function clusterMap(
  context: Context,
  { namespaces, nodeId }: QuestionInput<"clusterMap">,
): Omit<ClusterMap, "Readable"> {
  const { state } = context;
  const mayRead = (namespace: string): boolean => namespaces === null || namespaces.includes(namespace);
  const isVisible: IsVisible = (job) => mayRead(job.namespace);
  const list = new ShapeList(isVisible);
  const nodes = nodeId === "" ? [...state.all("node")] : [state.node(nodeId) ?? []].flat();
  const Nodes = nodes.map(
    (node): MapNode => ({
      ID: node.id,
      Name: node.name,
      Pool: node.pool,
      Datacenter: node.datacenter,
      Status: node.status,
      Eligible: node.eligible,
      WhyIneligible: whyIneligible(node) || undefined,
      Drain: drainOf(withVisibleDrain(node, mayRead)),
      CPU: state.ledger.load(node.id)?.usable.cpu ?? 0,
      MemoryMB: state.ledger.load(node.id)?.usable.memory ?? 0,
      Stacks: stacksOn(state, node, list),
    }),
  );
  const Concerns = nodeId === "" ? concerns(context, { namespaces, onlyHeld: false }) : [];
  return { Nodes, Shapes: list.shapes, Concerns };
}

function drainOf(node: Node): MapNode["Drain"] {
  if (!node.drain) return null;
  const { waitingFor, stuckOn } = describeDrain(node);
  const { deadlineAtMs } = node.drain;
  return {
    WaitingFor: waitingFor,
    StuckOn: stuckOn,
    Deadline: deadlineAtMs === null ? null : new Date(deadlineAtMs).toISOString(),
    WasIneligible: !isIneligibleByDrainAlone(node),
  };
}

function stacksOn(state: State, node: Node, list: ShapeList): MapStack[] {
  const stacks = new Map<string, MapStack>();
  for (const alloc of state.allocationsOnNode(node.id)) {
    if (hasExited(alloc) || alloc.absence === "lost") continue;
    const shape = list.positionOf(state.demandOf(alloc), node);
    const stackState = stateOf(alloc);
    const key = shape + stackState;
    stacks.set(key, [shape, stackState, (stacks.get(key)?.[2] ?? 0) + 1]);
  }
  return [...stacks.values()];
}

function stateOf(alloc: Allocation): StackState {
  if (alloc.desired !== "run") return "stopping";
  if (alloc.absence) return "unknown";
  if (misplacement(alloc)) return "misplaced";
  return alloc.reported === "running" ? "running" : "starting";
}
