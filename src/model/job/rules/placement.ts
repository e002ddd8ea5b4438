import type { Affinity, Constraint, Job, JobType, Spread } from "../job.ts";
import { JOB_TYPES } from "../job-types.ts";
import { expandedLength, OPERANDS, rightSideFault } from "../operators.ts";
import { quote, type Report } from "./report.ts";

interface Placed {
  Constraints: Constraint[];
  Affinities: Affinity[];
  Spreads?: Spread[];
}

const NODE_REFERENCE = /^\$\{(node\.(unique\.(id|name)|datacenter|region|class|pool)|(attr|meta|device)\.[^}]+)\}/;

/** Checks the constraints, affinities and spreads of a job, a group, a task or a device. */
export function checkPlacement({ Constraints, Affinities, Spreads = [] }: Placed, type: JobType, report: Report): void {
  report.each("Constraints", Constraints, checkConstraint);
  report.each("Affinities", Affinities, checkAffinity);
  report.each("Spreads", Spreads, checkSpread);
  if (!JOB_TYPES[type].onEveryNode) return;
  const reason = `a ${type} job runs on every node that fits, so it cannot have`;
  if (Affinities.length > 0) report.error("Affinities", `${reason} an affinity`);
  if (Spreads.length > 0) report.error("Spreads", `${reason} a spread`);
}

/** The expanded length of all the regular expressions in a job. */
export function regexpLength(job: Job): number {
  const tasks = job.TaskGroups.flatMap((group) => group.Tasks);
  return [job, ...job.TaskGroups, ...tasks, ...tasks.flatMap((task) => task.Resources.Devices)]
    .flatMap((placed) => [...placed.Constraints, ...placed.Affinities])
    .reduce((sum, { Operand, RTarget }) => sum + (Operand === "regexp" ? expandedLength(RTarget) : 0), 0);
}

/** No node has a misspelt attribute, so a rule about one would hold everywhere or nowhere. */
function checkReference(field: string, target: string, report: Report): void {
  if (!target.startsWith("${") || NODE_REFERENCE.test(target)) return;
  const known =
    "node.unique.id, node.unique.name, node.datacenter, node.region, node.class, node.pool, attr.* or meta.*";
  const fault = target.includes("}") ? `is not an attribute of a node: use ${known}` : "lacks its closing brace";
  report.error(field, `${quote(target)} ${fault}`);
}

function checkConstraint(constraint: Constraint, report: Report): void {
  const { LTarget, RTarget, Operand } = constraint;
  if (Operand === "distinct_hosts") return;
  checkReference("LTarget", LTarget, report);
  if (Operand !== "distinct_property") {
    checkComparison(constraint, report);
    return;
  }
  if (LTarget === "") report.error("LTarget", "distinct_property needs an attribute");
  if (RTarget !== "" && !/^0*[1-9]\d{0,14}$/.test(RTarget)) {
    report.error("RTarget", `distinct_property needs a count of 1 or more, not ${quote(RTarget)}`);
  }
}

/** Nomad runs a job whose preference names no real attribute, so here and in a spread that is only a warning. */
function checkAffinity(affinity: Affinity, report: Report): void {
  checkReference("LTarget", affinity.LTarget, report.lenient());
  if (affinity.Operand.startsWith("distinct_")) report.error("Operand", "can be used only in a constraint");
  else checkComparison(affinity, report);
}

function checkComparison({ LTarget, RTarget, Operand }: Constraint, report: Report): void {
  if (!OPERANDS.includes(Operand)) {
    report.error("Operand", `${quote(Operand)} is not one of ${OPERANDS.join(", ")}`);
    return;
  }
  if (LTarget === "") report.error("LTarget", `operator "${Operand}" needs an attribute`);

  if (Operand === "is_set" || Operand === "is_not_set") {
    if (RTarget !== "") report.error("RTarget", `operator "${Operand}" takes no value`);
  } else if (RTarget === "") {
    if (Operand !== "regexp") report.error("RTarget", `operator "${Operand}" needs a value`);
  } else if (RTarget.startsWith("${")) {
    checkReference("RTarget", RTarget, report.lenient());
  } else {
    const fault = rightSideFault(Operand, RTarget);
    if (fault) report.error("RTarget", `${quote(RTarget)} ${fault}`);
  }
}

function checkSpread({ Attribute, SpreadTarget }: Spread, report: Report): void {
  checkReference("Attribute", Attribute, report.lenient());
  const values = SpreadTarget.map((target) => target.Value);
  report.unique("SpreadTarget", "target", values);
  const percent = SpreadTarget.reduce((sum, target) => sum + target.Percent, 0);
  if (percent > 100) report.error("SpreadTarget", `percentages add up to ${percent}, which is more than 100`);
}
