import { type BlockSchema, type Decoded, flag, integer, many, text } from "../schema.ts";

/** Operators that may be written as an argument, as in `version = ">= 1.2"`. */
const OPERATOR_ARGUMENTS = ["version", "semver", "regexp", "set_contains", "set_contains_all", "set_contains_any"];

const COMPARISON_FIELDS = {
  attribute: text("LTarget"),
  operator: text("Operand"),
  value: text("RTarget"),
  ...Object.fromEntries(OPERATOR_ARGUMENTS.map((operator) => [operator, text(operator)])),
};

export const CONSTRAINT: BlockSchema = {
  fields: {
    ...COMPARISON_FIELDS,
    distinct_hosts: flag(),
    distinct_property: text(),
    is_set: flag(),
    is_not_set: flag(),
  },
  finish: ({ DistinctHosts, DistinctProperty, IsSet, IsNotSet, ...written }) => {
    const constraint = expandOperator(written);
    if (DistinctProperty !== undefined)
      return { ...constraint, Operand: "distinct_property", LTarget: DistinctProperty };
    if (DistinctHosts !== undefined)
      return { ...constraint, Operand: "distinct_hosts", RTarget: String(DistinctHosts) };
    if (IsSet === true || IsNotSet === false) return { ...constraint, Operand: "is_set" };
    if (IsSet === false || IsNotSet === true) return { ...constraint, Operand: "is_not_set" };
    return constraint;
  },
};

export const AFFINITY: BlockSchema = { fields: { ...COMPARISON_FIELDS, weight: integer() }, finish: expandOperator };

export const SPREAD: BlockSchema = {
  fields: {
    attribute: text(),
    weight: integer(),
    target: many({ label: "Value", fields: { percent: integer() } }, "SpreadTarget"),
  },
};

function expandOperator(written: Decoded): Decoded {
  const comparison: Decoded = { ...written, Operand: written.Operand || "=" };
  for (const operator of OPERATOR_ARGUMENTS) {
    if (written[operator] !== undefined) Object.assign(comparison, { Operand: operator, RTarget: written[operator] });
    delete comparison[operator];
  }
  return comparison;
}
