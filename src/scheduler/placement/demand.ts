import type {
  Affinity,
  Constraint,
  Job,
  Network,
  Port,
  Spread,
  TaskGroup,
  VolumeRequest,
} from "../../model/job/job.ts";
import { claimedMemoryMb } from "../../model/job/memory.ts";
import { compileOperator } from "../../model/job/operators.ts";
import type { JobVersion } from "../../model/job-record.ts";
import type { Node } from "../../model/node.ts";
import { clipped } from "../../model/record-bytes.ts";
import { type AttributeReader, attributeReader } from "./attributes.ts";

export interface NodeTest {
  readonly text: string;
  readonly subject: AttributeReader;
  passes(node: Node): boolean;
}

/** At most `limit` allocations may share a value. */
export interface DistinctRule {
  /** Equal for rules that count the same allocations by the same attribute. */
  readonly key: string;
  readonly text: string;
  readonly wholeJob: boolean;
  /** Several nodes may have one value. */
  readonly spansNodes: boolean;
  readonly value: AttributeReader;
  readonly limit: number;
}

export interface SpreadRule {
  /** Its part of the spread score; the shares add up to 1. */
  readonly share: number;
  /** The node's value or, where there are targets, the target that it falls under. */
  readonly value: AttributeReader;
  /** The number of allocations wanted for each target. Null asks for an even spread. */
  readonly wanted: ReadonlyMap<string, number> | null;
}

export interface PortRequest extends Port {
  readonly task?: string;
}

/** One group of one job version, in the form that the scheduler works with. */
export interface Demand {
  readonly version: JobVersion;
  readonly group: TaskGroup;
  readonly cpuMhz: number;
  readonly cores: number;
  readonly memoryMb: number;
  readonly diskMb: number;
  readonly staticPorts: readonly PortRequest[];
  readonly dynamicPorts: readonly PortRequest[];
  readonly hostNetworks: readonly string[];
  readonly volumes: readonly VolumeRequest[];
  readonly drivers: readonly string[];
  readonly devices: readonly string[];
  readonly constraints: readonly NodeTest[];
  readonly distinct: readonly DistinctRule[];
  /** Weights are scaled so that their magnitudes add up to 1. */
  readonly affinities: readonly (NodeTest & { readonly weight: number })[];
  readonly spreads: readonly SpreadRule[];
  /** Its ephemeral disk is worth keeping. `migrate` implies `sticky`. */
  readonly sticky: boolean;
}

const OTHER_VALUES = "*";
/** A rule's text is quoted in reasons, which allocations and evaluations store. */
const MAX_RULE_TEXT_BYTES = 512;
const compiled = new WeakMap<JobVersion, Map<string, Demand>>();

export function demandsOf(version: JobVersion): ReadonlyMap<string, Demand> {
  let demands = compiled.get(version);
  if (!demands) {
    const { spec } = version;
    const ofJob = {
      constraints: constraintTests(spec.Constraints, spec),
      affinities: affinityTests(spec.Affinities, spec),
    };
    demands = new Map(version.spec.TaskGroups.map((group) => [group.Name, compile(version, group, ofJob)]));
    compiled.set(version, demands);
  }
  return demands;
}

export function demandOf(version: JobVersion, groupName: string): Demand {
  const demand = demandsOf(version).get(groupName);
  if (!demand) throw new Error(`version ${version.version} of job "${version.jobId}" has no group "${groupName}"`);
  return demand;
}

export function portCount({ staticPorts, dynamicPorts }: Demand): number {
  return staticPorts.length + dynamicPorts.length;
}

/** `ofJob` has the tests that every group inherits, which are compiled once for them all. */
function compile(version: JobVersion, group: TaskGroup, ofJob: Pick<Demand, "constraints" | "affinities">): Demand {
  const job = version.spec;
  const tasks = group.Tasks;
  const groupConstraints = [...group.Constraints, ...tasks.flatMap((task) => task.Constraints)];
  const groupAffinities = [...group.Affinities, ...tasks.flatMap((task) => task.Affinities)];
  const staticPorts = portsOf(group, (network) => network.ReservedPorts);
  const dynamicPorts = portsOf(group, (network) => network.DynamicPorts);
  const hostNetworks = new Set([...staticPorts, ...dynamicPorts].map((port) => port.HostNetwork));
  hostNetworks.delete("default");

  return {
    version,
    group,
    cpuMhz: sum(tasks.map((task) => task.Resources.CPU)),
    cores: sum(tasks.map((task) => task.Resources.Cores)),
    memoryMb: sum(tasks.map((task) => claimedMemoryMb(task.Resources))),
    diskMb: group.EphemeralDisk.SizeMB,
    staticPorts,
    dynamicPorts,
    hostNetworks: [...hostNetworks],
    volumes: Object.values(group.Volumes),
    drivers: [...new Set(tasks.map((task) => task.Driver))],
    devices: tasks.flatMap((task) => task.Resources.Devices.map((device) => device.Name)),
    constraints: [...ofJob.constraints, ...constraintTests(groupConstraints, job)],
    distinct: [...distinctRules(job.Constraints, null, job), ...distinctRules(groupConstraints, group.Name, job)],
    affinities: scaled([...ofJob.affinities, ...affinityTests(groupAffinities, job)]),
    spreads: spreadsOf([...job.Spreads, ...group.Spreads], group.Count, job),
    sticky: group.EphemeralDisk.Sticky || group.EphemeralDisk.Migrate,
  };
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

function portsOf(group: TaskGroup, pick: (network: Network) => Port[]): PortRequest[] {
  const ofTasks = group.Tasks.flatMap((task) =>
    task.Resources.Networks.flatMap(pick).map((port) => ({ ...port, task: task.Name })),
  );
  return [...group.Networks.flatMap(pick), ...ofTasks];
}

function constraintTests(constraints: readonly Constraint[], job: Job): NodeTest[] {
  return constraints
    .filter(({ Operand }) => Operand !== "distinct_hosts" && Operand !== "distinct_property")
    .map((constraint) => nodeTest(constraint, job));
}

function nodeTest({ LTarget, Operand, RTarget }: Constraint, job: Job): NodeTest {
  const left = attributeReader(LTarget, job.Region);
  const right = attributeReader(RTarget, job.Region);
  const holds = compileOperator(Operand);
  return {
    text: clipped(`${LTarget} ${Operand} ${RTarget}`.trim(), MAX_RULE_TEXT_BYTES),
    subject: left,
    passes: (node) => holds(left(node), right(node)),
  };
}

function distinctRules(constraints: readonly Constraint[], groupName: string | null, job: Job): DistinctRule[] {
  const rules = new Map<string, DistinctRule>();
  for (const { LTarget, Operand, RTarget } of constraints) {
    const byHost = Operand === "distinct_hosts" && RTarget !== "false";
    if (!byHost && Operand !== "distinct_property") continue;

    const attribute = byHost ? "${node.unique.id}" : LTarget;
    const key = JSON.stringify([groupName, attribute]);
    const limit = byHost ? 1 : Number(RTarget || 1);
    if (limit >= (rules.get(key)?.limit ?? Infinity)) continue;
    const text = byHost
      ? "distinct_hosts"
      : `distinct_property: ${clipped(attribute, MAX_RULE_TEXT_BYTES)} allows ${limit}`;
    const value = attributeReader(attribute, job.Region);
    rules.set(key, { key, text, limit, wholeJob: groupName === null, spansNodes: !byHost, value });
  }
  return [...rules.values()];
}

function affinityTests(affinities: readonly Affinity[], job: Job): Demand["affinities"] {
  return affinities.map((affinity) => ({ ...nodeTest(affinity, job), weight: affinity.Weight }));
}

function scaled(affinities: Demand["affinities"]): Demand["affinities"] {
  const total = sum(affinities.map(({ weight }) => Math.abs(weight)));
  return affinities.map((affinity) => ({ ...affinity, weight: affinity.weight / total }));
}

function spreadsOf(spreads: readonly Spread[], count: number, job: Job): SpreadRule[] {
  const total = sum(spreads.map(({ Weight }) => Weight));
  return spreads.map(({ Attribute, Weight, SpreadTarget }) => {
    const read = attributeReader(Attribute, job.Region);
    const share = Weight / total;
    if (SpreadTarget.length === 0) return { share, value: read, wanted: null };

    const wanted = new Map(SpreadTarget.map(({ Value, Percent }) => [Value, (count * Percent) / 100]));
    if (!wanted.has(OTHER_VALUES)) wanted.set(OTHER_VALUES, Math.max(0, count - sum([...wanted.values()])));
    const value: AttributeReader = (node) => {
      const found = read(node);
      return found === undefined || wanted.has(found) ? found : OTHER_VALUES;
    };
    return { share, value, wanted };
  });
}
