// A group's `device` blocks, compiled to tests of a node's devices.
import { sum } from "../../model/counts.ts";
import { type DeviceGroup, type DeviceInstance, namesOf } from "../../model/device.ts";
import type { Constraint, Job, TaskGroup } from "../../model/job/job.ts";
import { compileOperatorWithUnits } from "../../model/job/quantities.ts";
import type { NodeFacts } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { attributeReader } from "./attributes.ts";
import { ruleText } from "./placement-rules.ts";

type DeviceReader = (node: NodeFacts, group: DeviceGroup, id: string) => string | undefined;

export interface DeviceTest {
  readonly constraint: Constraint;
  readonly text: string;
  /** It tells the devices of one group apart. */
  readonly isOfIds: boolean;
  readonly subject: DeviceReader;
  passes(node: NodeFacts, group: DeviceGroup, id: string): boolean;
}

/** One `device` block. */
export interface DeviceNeed {
  readonly task: string;
  readonly name: string;
  readonly count: number;
  readonly constraints: readonly DeviceTest[];
  /** The magnitudes of their weights add up to 1 over the whole task group. */
  readonly affinities: readonly (DeviceTest & { readonly weight: number })[];
}

const IDS = "${device.ids}";
const DEVICE_FIELDS = new Map<string, DeviceReader>([
  ["${device.vendor}", (_, group) => group.vendor],
  ["${device.type}", (_, group) => group.type],
  ["${device.model}", (_, group) => group.model],
  [IDS, (_node, _group, id) => id],
]);
const NO_NEEDS: readonly DeviceNeed[] = [];

export function deviceNeedsOf(group: TaskGroup, job: Job): readonly DeviceNeed[] {
  const requests = group.Tasks.flatMap(({ Name: task, Resources }) =>
    Resources.Devices.filter(({ Count }) => Count > 0).map((request) => ({ task, ...request })),
  );
  if (requests.length === 0) return NO_NEEDS;
  const totalWeight = sum(requests.flatMap(({ Affinities }) => Affinities.map(({ Weight }) => Math.abs(Weight))));
  return requests.map(({ task, Name, Count, Constraints, Affinities }) => ({
    task,
    name: Name,
    count: Count,
    // An earlier release stored such a rule without a word.
    constraints: Constraints.filter(({ Operand }) => !Operand.startsWith("distinct_")).map((rule) => testOf(rule, job)),
    affinities: Affinities.map((affinity) => ({ ...testOf(affinity, job), weight: affinity.Weight / totalWeight })),
  }));
}

function deviceReader(target: string, job: Job): DeviceReader {
  const key = /^\$\{device\.attr\.(.+)\}$/.exec(target)?.[1];
  if (key !== undefined) return (_, group) => own(group.attributes, key);
  return DEVICE_FIELDS.get(target) ?? attributeReader(target, job.Region);
}

function testOf(constraint: Constraint, job: Job): DeviceTest {
  const { LTarget, Operand, RTarget } = constraint;
  const [left, right] = [deviceReader(LTarget, job), deviceReader(RTarget, job)];
  const holds = compileOperatorWithUnits(Operand);
  const test = { constraint, text: ruleText(constraint), isOfIds: LTarget === IDS || RTarget === IDS, subject: left };
  if (LTarget !== IDS || !Operand.startsWith("set_contains")) {
    return { ...test, passes: (...device) => holds(left(...device), right(...device)) };
  }
  // The group has the listed ids, and the device is one of them.
  const isListed = compileOperatorWithUnits("set_contains_any");
  const passes: DeviceTest["passes"] = (node, group, id) => {
    const listed = right(node, group, id);
    return isListed(id, listed) && holds(group.instances.map((each) => each.id).join(), listed);
  };
  return { ...test, passes };
}

export function groupsNamed({ name }: DeviceNeed, node: NodeFacts): readonly DeviceGroup[] {
  return node.devices?.filter((group) => namesOf(group).includes(name)) ?? [];
}

/** Those of a group that meet the constraints, whether or not they are healthy or free. */
export function suitableInstances(
  { constraints }: DeviceNeed,
  node: NodeFacts,
  group: DeviceGroup,
): readonly DeviceInstance[] {
  let suitable: readonly DeviceInstance[] = group.instances;
  for (const { isOfIds, passes } of constraints) {
    if (isOfIds) suitable = suitable.filter(({ id }) => passes(node, group, id));
    else if (!passes(node, group, "")) return [];
  }
  return suitable;
}

export function isForCertainIds({ constraints }: DeviceNeed): boolean {
  return constraints.some(({ isOfIds }) => isOfIds);
}

export function affinityFor({ affinities }: DeviceNeed, node: NodeFacts, group: DeviceGroup, id: string): number {
  return sum(affinities.map(({ passes, weight }) => (passes(node, group, id) ? weight : 0)));
}
