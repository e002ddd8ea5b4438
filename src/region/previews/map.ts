import { type Allocation, hasExited, misplacement } from "../../model/allocation.ts";
import { awaitsPromotion, type Deployment } from "../../model/deployment.ts";
import { causeOf } from "../../model/evaluation.ts";
import type { JobRecord, JobRef } from "../../model/job-record.ts";
import { describeDrain, type Node, withVisibleDrain } from "../../model/node.ts";
import { inWords } from "../../model/reasons.ts";
import type {
  ClusterMap,
  JobConcern,
  MapNode,
  MapShape,
  MapStack,
  StackState,
} from "../../model/replies/cluster-map.ts";
import { amountsOn, type Demand } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import type { QuestionInput } from "../questions.ts";
import type { State } from "../state/state.ts";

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

export function clusterMap({ state }: Context, { namespaces }: QuestionInput<"clusterMap">): ClusterMap {
  const mayRead = (namespace: string): boolean => namespaces === null || namespaces.includes(namespace);
  const isVisible: IsVisible = (job) => mayRead(job.namespace);
  const list = new ShapeList(isVisible);
  const Nodes = [...state.all("node")].map(
    (node): MapNode => ({
      ID: node.id,
      Name: node.name,
      Pool: node.pool,
      Datacenter: node.datacenter,
      Status: node.status,
      Eligible: node.eligible,
      Drain: drainOf(withVisibleDrain(node, mayRead)),
      CPU: state.ledger.load(node.id)?.usable.cpu ?? 0,
      MemoryMB: state.ledger.load(node.id)?.usable.memory ?? 0,
      Stacks: stacksOn(state, node, list),
    }),
  );
  const jobs = [...state.all("job")].filter((job) => isVisible(job) && !job.stop);
  return { Nodes, Shapes: list.shapes, Concerns: jobs.flatMap((job) => concernsOf(state, job)) };
}

function drainOf(node: Node): MapNode["Drain"] {
  const { waitingFor, stuckOn } = describeDrain(node);
  return node.drain && { WaitingFor: waitingFor, StuckOn: stuckOn };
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

function concernsOf(state: State, job: JobRecord): JobConcern[] {
  const findings = [
    blockage(state, job),
    misplacedWork(state, job),
    deploymentTrouble(state.latestDeployment(job), job),
  ];
  return findings.flatMap((finding) => (finding ? [{ Namespace: job.namespace, JobID: job.jobId, ...finding }] : []));
}

type Finding = Omit<JobConcern, "Namespace" | "JobID"> | null;

function blockage(state: State, job: JobRecord): Finding {
  const blocked = state.queue.blockedEvaluation(job);
  const Count = Object.values(job.summary).reduce((sum, group) => sum + group.queued, 0);
  if (!blocked && Count === 0) return null;
  const [failure] = Object.values(blocked?.failures ?? {});
  return { Kind: "blocked", Count, Reason: failure ? inWords(causeOf(failure)) : "" };
}

function misplacedWork(state: State, job: JobRecord): Finding {
  const reasons = [...state.allocationsOfJob(job)].flatMap((alloc) => misplacement(alloc) ?? []);
  const [first] = reasons;
  return first ? { Kind: "misplaced", Count: reasons.length, Reason: inWords(first) } : null;
}

function deploymentTrouble(deployment: Deployment | undefined, job: JobRecord): Finding {
  if (deployment?.versionId !== job.versionId) return null;
  const { status, description: Reason } = deployment;
  const groups = Object.values(deployment.groups);
  const Count = groups.reduce((sum, group) => sum + group.unhealthy, 0);
  if (status === "failed" || (status === "running" && Count > 0)) return { Kind: "deployment-failing", Count, Reason };
  const needsOperator = groups.some((group) => awaitsPromotion(group) && !group.autoPromote);
  const waits = status === "paused" || (status === "running" && needsOperator);
  return waits ? { Kind: "deployment-waiting", Count: 0, Reason } : null;
}
