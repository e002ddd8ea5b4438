// A job's constraints, affinities and spreads, compiled to tests of a node.
import { sum } from "../../model/counts.ts";
import type { Affinity, Constraint, Job, Spread } from "../../model/job/job.ts";
import { compileOperator } from "../../model/job/operators.ts";
import type { NodeFacts } from "../../model/node.ts";
import { clipped } from "../../model/record-bytes.ts";
import { type AttributeReader, attributeReader } from "./attributes.ts";

export interface NodeTest {
  readonly constraint: Constraint;
  readonly text: string;
  readonly subject: AttributeReader;
  passes(node: NodeFacts): boolean;
}

export interface AffinityTest extends NodeTest {
  readonly weight: number;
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
  /** Equal for rules that give every node the same value. */
  readonly key: string;
  /** Its part of the spread score; the shares add up to 1. */
  readonly share: number;
  /** The node's value or, where there are targets, the target that it falls under. */
  readonly value: AttributeReader;
  /** The number of allocations wanted for each target. Null asks for an even spread. */
  readonly wanted: ReadonlyMap<string, number> | null;
}

const OTHER_VALUES = "*";
/** A rule's text is quoted in reasons, which allocations and evaluations store. */
const MAX_RULE_TEXT_BYTES = 512;

export function constraintTests(constraints: readonly Constraint[], job: Pick<Job, "Region">): NodeTest[] {
  return constraints
    .filter(({ Operand }) => Operand !== "distinct_hosts" && Operand !== "distinct_property")
    .map((constraint) => nodeTest(constraint, job));
}

export function ruleText({ LTarget, Operand, RTarget }: Constraint): string {
  return clipped(`${LTarget} ${Operand} ${RTarget}`.trim(), MAX_RULE_TEXT_BYTES);
}

function nodeTest(constraint: Constraint, job: Pick<Job, "Region">): NodeTest {
  const { LTarget, Operand, RTarget } = constraint;
  const left = attributeReader(LTarget, job.Region);
  const right = attributeReader(RTarget, job.Region);
  const holds = compileOperator(Operand);
  return {
    constraint,
    text: ruleText(constraint),
    subject: left,
    passes: (node) => holds(left(node), right(node)),
  };
}

export function distinctRules(constraints: readonly Constraint[], groupName: string | null, job: Job): DistinctRule[] {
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

export function affinityTests(affinities: readonly Affinity[], job: Job): AffinityTest[] {
  return affinities.map((affinity) => ({ ...nodeTest(affinity, job), weight: affinity.Weight }));
}

/** Makes the magnitudes of the weights add up to 1. */
export function scaled(affinities: readonly AffinityTest[]): AffinityTest[] {
  const total = sum(affinities.map(({ weight }) => Math.abs(weight)));
  return affinities.map((affinity) => ({ ...affinity, weight: affinity.weight / total }));
}

export function spreadsOf(spreads: readonly Spread[], count: number, job: Job): SpreadRule[] {
  const total = sum(spreads.map(({ Weight }) => Weight));
  return spreads.map(({ Attribute, Weight, SpreadTarget }) => {
    const read = attributeReader(Attribute, job.Region);
    const share = Weight / total;
    const key = JSON.stringify([Attribute, ...SpreadTarget.map(({ Value }) => Value)]);
    if (SpreadTarget.length === 0) return { key, share, value: read, wanted: null };

    const wanted = new Map(SpreadTarget.map(({ Value, Percent }) => [Value, (count * Percent) / 100]));
    if (!wanted.has(OTHER_VALUES)) wanted.set(OTHER_VALUES, Math.max(0, count - sum([...wanted.values()])));
    const value: AttributeReader = (node) => {
      const found = read(node);
      return found === undefined || wanted.has(found) ? found : OTHER_VALUES;
    };
    return { key, share, value, wanted };
  });
}
