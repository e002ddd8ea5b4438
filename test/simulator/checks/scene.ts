// The checks' own reading of the records. Nothing here comes from the scheduler: it is slow, plain and separate.

import type { Allocation } from "../../../src/model/allocation.ts";
import type { Constraint, Job, TaskGroup } from "../../../src/model/job/job.ts";
import type { JobRecord } from "../../../src/model/job-record.ts";
import type { Node } from "../../../src/model/node.ts";
import type { Tables } from "../../../src/region/state/tables.ts";
import { deviceIdsOf, hasDevicesFor, hasDevicesLeft } from "./devices.ts";
import { areReady, claimsAllow, hasStickyVolume, offers, sharedSingleWriter } from "./volumes.ts";

/** One group of one version of a job. */
export interface Spec {
  readonly job: Job;
  readonly group: TaskGroup;
}

export const isOnEveryNode = (type: string) => type === "system" || type === "sysbatch";
export const isBatch = (type: string) => type === "batch" || type === "sysbatch";
export const hasExited = (alloc: Allocation) => alloc.exitedAtMs !== undefined;
export const isMeantToRun = (alloc: Allocation) => alloc.desired === "run" && !hasExited(alloc);
export const isPresent = (alloc: Allocation) => isMeantToRun(alloc) && !alloc.absence;
export const isOpen = (node: Node) => node.status === "ready" && node.eligible && !node.drain;
export const isSticky = ({ group }: Spec) => group.EphemeralDisk.Sticky || group.EphemeralDisk.Migrate;

export function isFinished(alloc: Allocation) {
  const isComplete = alloc.desired === "run" && alloc.reported === "complete" && !alloc.absence;
  return isBatch(alloc.jobType) && (isComplete || alloc.cutShort === true);
}

export function slotOf(alloc: Allocation) {
  return `${alloc.jobId}.${alloc.group}[${isOnEveryNode(alloc.jobType) ? alloc.nodeName : alloc.index}]`;
}

export function nameOf(alloc: Allocation) {
  return `${slotOf(alloc)} ${alloc.id.slice(0, 6)} (version ${alloc.jobVersion} on ${alloc.nodeName})`;
}

export function attributeOf(node: Node, target: string) {
  if (target === "${meta.rack}") return node.meta.rack;
  return target === "${node.datacenter}" ? node.datacenter : node.id;
}

const isDistinct = ({ Operand }: Constraint) => Operand.startsWith("distinct_");

export function hasDistinctRule({ job, group }: Spec) {
  return [...job.Constraints, ...group.Constraints].some(isDistinct);
}

/** Whether a node suits a group, its neighbours aside. */
export function suits({ job, group }: Spec, node: Node) {
  const holds = ({ LTarget, Operand, RTarget }: Constraint) =>
    (attributeOf(node, LTarget) === RTarget) === (Operand === "=");
  return (
    (job.NodePool === "all" || job.NodePool === node.pool) &&
    (job.Datacenters.includes("*") || job.Datacenters.includes(node.datacenter)) &&
    [...job.Constraints, ...group.Constraints].every((rule) => isDistinct(rule) || holds(rule)) &&
    group.Tasks.every((task) => task.Driver in node.drivers) &&
    hasDevicesFor(group, node.devices) &&
    Object.values(group.Volumes).every((request) => offers(node, request))
  );
}

/** All that a group's tasks are given when they start. */
export function whatTasksSee({ job, group }: Spec) {
  const tasks = group.Tasks.map(({ Driver, Config, Env, Resources }) => [Driver, Config, Env, Resources]);
  return JSON.stringify([tasks, job.Meta, group.Networks, group.EphemeralDisk, group.Volumes]);
}

/** One user of a machine: a group, with the ports, cores and devices that it has or wants. */
export interface Tenant {
  readonly group: TaskGroup;
  readonly ports?: readonly { readonly value: number }[];
  readonly cores?: Allocation["cores"];
  readonly devices?: Allocation["devices"];
}

/** What a machine lacks to hold all these at once, if anything. */
export function shortfall(node: Pick<Node, "capacity" | "reserved" | "devices">, tenants: readonly Tenant[]) {
  const { capacity, reserved } = node;
  const left = {
    memory: capacity.memoryMb - reserved.memoryMb,
    cpu: capacity.cpuMhz - reserved.cpuMhz,
    disk: capacity.diskMb - reserved.diskMb,
    allocations: (capacity.allocations ?? Infinity) - tenants.length,
  };
  const claims: string[] = [];
  for (const { group, ports = [], cores = {} } of tenants) {
    left.disk -= group.EphemeralDisk.SizeMB;
    for (const { Resources } of group.Tasks) {
      left.memory -= Resources.MemoryMB;
      left.cpu -= Resources.CPU + (Resources.Cores * capacity.cpuMhz) / capacity.cores;
    }
    for (const { value } of ports) claims.push(`port ${value}`);
    for (const core of Object.values(cores).flat()) claims.push(`core ${core}`);
  }
  for (const id of tenants.flatMap(deviceIdsOf)) claims.push(`device ${id}`);
  if (!hasDevicesLeft(tenants, node.devices)) return "devices";
  const contested = sharedSingleWriter(tenants.map(({ group }) => group));
  if (contested) return `volume ${contested}`;
  const exhausted = Object.entries(left).find(([, amount]) => amount < 0)?.[0];
  return exhausted ?? claims.find((claim, position) => claims.indexOf(claim) < position);
}

function grouped(allocations: readonly Allocation[], keyOf: (alloc: Allocation) => string) {
  const groups = new Map<string, Allocation[]>();
  for (const alloc of allocations) {
    const key = keyOf(alloc);
    if (!groups.get(key)?.push(alloc)) groups.set(key, [alloc]);
  }
  return groups;
}

/** A region's live records at one moment. */
export class Scene {
  readonly records: Pick<Tables, "get" | "all">;
  readonly nodes: Node[];
  readonly allocations: Allocation[];
  #byNode: Map<string, Allocation[]> | undefined;
  #bySlot: Map<string, Allocation[]> | undefined;

  constructor(records: Pick<Tables, "get" | "all">) {
    this.records = records;
    this.nodes = [...records.all("node")];
    this.allocations = [...records.all("allocation")];
  }

  node({ nodeId }: Allocation) {
    return this.records.get("node", nodeId);
  }

  /** Undefined if the allocation's job was purged, even if there is a new one of that name. */
  job(alloc: Allocation) {
    const job = this.records.get("job", `${alloc.namespace}/${alloc.jobId}`);
    return job && job.createIndex <= alloc.versionId ? job : undefined;
  }

  /** The jobs that place work themselves. */
  runningJobs() {
    return [...this.records.all("job")].filter(
      (job) => !job.stop && !job.awaits && !job.periodic && !job.parameterized,
    );
  }

  specs(versionId: number): Spec[] {
    const job = this.records.get("version", String(versionId))?.spec;
    return job?.TaskGroups.map((group) => ({ job, group })) ?? [];
  }

  pinned(alloc: Allocation) {
    return this.specs(alloc.versionId).find(({ group }) => group.Name === alloc.group) as Spec;
  }

  /** Whether it runs its job's current version, or one that has only been scaled since. */
  isCurrent(alloc: Allocation) {
    const job = this.job(alloc);
    if (!job || alloc.versionId < job.currentSinceId) return false;
    const uncounted = (versionId: number) => {
      const spec = this.records.get("version", String(versionId))?.spec;
      return JSON.stringify({ ...spec, TaskGroups: spec?.TaskGroups.map((group) => ({ ...group, Count: 0 })) });
    };
    return alloc.versionId === job.versionId || uncounted(alloc.versionId) === uncounted(job.versionId);
  }

  /** The allocation's group in its job's current version, unless the job no longer wants its index. */
  wanted(alloc: Allocation) {
    const job = this.job(alloc);
    if (!job || job.stop) return undefined;
    return this.specs(job.versionId).find(({ group }) => group.Name === alloc.group && alloc.index < group.Count);
  }

  /** The deployment of the job's current version. */
  deployment(job: JobRecord | undefined) {
    const latest = job?.deploymentId ? this.records.get("deployment", job.deploymentId) : undefined;
    return latest?.versionId === job?.versionId ? latest : undefined;
  }

  membersOf({ job, group }: Spec) {
    return this.allocations.filter((alloc) => alloc.role && alloc.jobId === job.ID && alloc.group === group.Name);
  }

  seated(alloc: Allocation, role: Allocation["role"]) {
    this.#bySlot ??= grouped(this.allocations, slotOf);
    return this.#bySlot.get(slotOf(alloc))?.find((other) => other.role === role && this.job(other));
  }

  on(nodeId: string) {
    this.#byNode ??= grouped(this.allocations, (alloc) => alloc.nodeId);
    return this.#byNode.get(nodeId) ?? [];
  }

  tenantsOf(node: Node, leavingIds: readonly (string | undefined)[]): Tenant[] {
    return this.on(node.id)
      .filter((alloc) => isMeantToRun(alloc) && !leavingIds.includes(alloc.id))
      .map((alloc) => ({
        group: this.pinned(alloc).group,
        ports: alloc.ports,
        cores: alloc.cores,
        devices: alloc.devices,
      }));
  }

  /** Whether one more of the group on the node keeps the job's distinctness, among these allocations. */
  isDistinctAmong({ job, group }: Spec, node: Node, others: readonly Allocation[]) {
    const keeps = (rule: Constraint, wholeJob: boolean) => {
      const value = attributeOf(node, rule.LTarget);
      const sharing = others.filter((alloc) => {
        const counts = alloc.jobId === job.ID && (wholeJob || alloc.group === group.Name) && isPresent(alloc);
        return counts && attributeOf(this.node(alloc) as Node, rule.LTarget) === value;
      });
      return value !== undefined && sharing.length < Number(rule.RTarget || 1);
    };
    return (
      job.Constraints.filter(isDistinct).every((rule) => keeps(rule, true)) &&
      group.Constraints.filter(isDistinct).every((rule) => keeps(rule, false))
    );
  }

  /** The nodes that could take one more of the group, in place of the allocation `leavingId` if that is given. */
  vacancies(spec: Spec, leavingId?: string) {
    const others = this.allocations.filter(({ id, jobId }) => jobId === spec.job.ID && id !== leavingId);
    const ports = spec.group.Networks.flatMap((network) =>
      network.ReservedPorts.map(({ Value }) => ({ value: Value })),
    );
    return this.nodes.filter(
      (node) =>
        isOpen(node) &&
        suits(spec, node) &&
        this.#mayHaveVolumes(spec, node, leavingId) &&
        this.isDistinctAmong(spec, node, others) &&
        !shortfall(node, [...this.tenantsOf(node, [leavingId]), { group: spec.group, ports }]),
    );
  }

  /** For the slot of the allocation `leavingId`, or else for some slot that has no holder. */
  #mayHaveVolumes(spec: Spec, node: Node, leavingId: string | undefined) {
    const { job, group } = spec;
    if (!areReady(group, node)) return false;
    if (!hasStickyVolume(group)) return true;
    const leaving = this.records.get("allocation", leavingId ?? "");
    const held = this.membersOf(spec).flatMap(({ role, index }) => (role === "holder" ? [index] : []));
    const empty = Array.from({ length: group.Count }, (_, index) => index).filter((index) => !held.includes(index));
    const claims = [...this.records.all("volumeClaim")];
    return (leaving ? [leaving.index] : empty).some((index) =>
      claimsAllow(claims, { jobId: job.ID, index }, group, node),
    );
  }

  /** Whether so many of a group that has no ports or distinctness fit at once, with the allocations `leavingIds` gone. */
  hasRoomFor(spec: Spec, count: number, leavingIds: readonly string[] = []) {
    let missing = count;
    for (const node of this.nodes.filter((each) => isOpen(each) && suits(spec, each) && areReady(spec.group, each))) {
      const tenants = [...this.tenantsOf(node, leavingIds), spec];
      for (; missing > 0 && !shortfall(node, tenants); missing--) tenants.push(spec);
    }
    return missing <= 0;
  }

  /** The ready or silent nodes that a system job's group matches. */
  targets(spec: Spec) {
    return this.nodes.filter((node) => suits(spec, node) && this.isDistinctAmong(spec, node, []));
  }
}
