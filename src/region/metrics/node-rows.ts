import { type Allocation, hasExited } from "../../model/allocation.ts";
import { sum } from "../../model/counts.ts";
import { mhzPerCore } from "../../model/cpu.ts";
import type { Resources } from "../../model/job/job.ts";
import type { Node } from "../../model/node.ts";
import type { Demand } from "../../scheduler/index.ts";
import type { Context } from "../core/context.ts";
import type { NodeSample } from "../usage/node-sample.ts";
import { isIn, type Namespaces, type Page, pageOf } from "./scrape.ts";

/** A core's figures take about this many of a sample's bytes. */
const BYTES_PER_WEIGHT = 40;

export interface NodeAmounts {
  readonly cpu: number;
  readonly memory: number;
  readonly disk: number;
}

export type AllocationStage = "pending" | "running" | "blocked" | "migrating" | "terminal";

/** A page has one object for each, which all its allocations share. */
export interface GroupRow {
  readonly namespace: string;
  readonly jobId: string;
  readonly jobName: string;
  readonly parentId: string;
  readonly name: string;
  readonly tasks: readonly (Pick<Resources, "CPU" | "Cores" | "MemoryMB" | "MemoryMaxMB"> & { Name: string })[];
}

export interface NodeRow
  extends Pick<Node, "id" | "name" | "datacenter" | "nodeClass" | "pool" | "status" | "eligible"> {
  readonly mhzPerCore: number;
  readonly usable: NodeAmounts;
  readonly allocated: NodeAmounts;
  readonly stages: Readonly<Record<AllocationStage, number>>;
  /** Null unless it is fresh, and was asked for. */
  readonly sample: NodeSample | null;
  readonly sampleAgeMs: number;
  /** Those of the namespaces that were asked for. */
  readonly allocations: readonly { readonly id: string; readonly hasExited: boolean; readonly group: GroupRow }[];
}

export interface NodeRowQuery extends Namespaces {
  readonly keys: readonly string[];
  /** Without, there are no samples and no allocations. */
  readonly withUsage: boolean;
}

function stageOf(alloc: Allocation): AllocationStage {
  if (hasExited(alloc)) return "terminal";
  if (alloc.reported === "running") return "running";
  if (alloc.waitsFor?.length) return "blocked";
  return alloc.disk ? "migrating" : "pending";
}

function groupRow({ version: { namespace, jobId, spec }, group }: Demand): GroupRow {
  const tasks = group.Tasks.map(({ Name, Resources: { CPU, Cores, MemoryMB, MemoryMaxMB } }) => {
    return { Name, CPU, Cores, MemoryMB, MemoryMaxMB };
  });
  return { namespace, jobId, jobName: spec.Name, parentId: spec.ParentID, name: group.Name, tasks };
}

function weightOf({ allocations, sample }: NodeRow): number {
  return 2 + sum(allocations.map(({ group }) => group.tasks.length)) + (sample?.numbers.length ?? 0) / BYTES_PER_WEIGHT;
}

export function nodeRows({ state, usage, nowMs }: Context, query: NodeRowQuery): Page<NodeRow> {
  const isShown = isIn(query);
  const groups = new Map<Demand, GroupRow>();
  function groupOf(alloc: Allocation): GroupRow {
    const demand = state.demandOf(alloc);
    const group = groups.get(demand) ?? groupRow(demand);
    groups.set(demand, group);
    return group;
  }

  function rowOf(nodeId: string): NodeRow | null {
    const [node, load] = [state.node(nodeId), state.ledger.load(nodeId)];
    if (!node || !load) return null;
    const { id, name, datacenter, nodeClass, pool, status, eligible } = node;
    const allocs = [...state.allocationsOnNode(id)];
    const stages = { pending: 0, running: 0, blocked: 0, migrating: 0, terminal: 0 };
    for (const alloc of allocs) stages[stageOf(alloc)]++;
    const sample = query.withUsage ? usage.freshSample(node, nowMs) : null;
    const shown = query.withUsage && status === "ready" ? allocs.filter(isShown) : [];
    return {
      ...{ id, name, datacenter, nodeClass, pool, status, eligible, stages, sample },
      mhzPerCore: mhzPerCore(node),
      usable: load.usable,
      allocated: load.committed.amounts,
      sampleAgeMs: nowMs - (sample?.atMs ?? nowMs),
      allocations: shown.map((alloc) => ({ id: alloc.id, hasExited: hasExited(alloc), group: groupOf(alloc) })),
    };
  }
  return pageOf(query.keys, rowOf, weightOf);
}
