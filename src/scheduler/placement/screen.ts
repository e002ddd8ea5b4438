import type { Node } from "../../model/node.ts";
import type { Demand } from "./demand.ts";
import { firstMisfit, requirementsOf } from "./fit.ts";
import { Recent } from "./recent.ts";

/** The first rule that a node breaks with no company, or null if it fits. */
export type Screen = (node: Node) => string | null;

/** Each takes about 25 bytes a node. */
const MAX_SCREENS = 16;
const ALONE = {};

/** A node that changes is a new record, so no answer can go stale. */
const answersByRequirements = new Recent<WeakMap<Node, string | null>>(MAX_SCREENS);

/** `fits`, for a scan of every node. Groups that require the same of a node share the answers. */
export function screenFor(demand: Demand): Screen {
  const answers = answersByRequirements.get(requirementsOf(demand), () => new WeakMap());
  return (node) => {
    let rule = answers.get(node);
    if (rule === undefined) {
      rule = firstMisfit(demand, node, ALONE);
      answers.set(node, rule);
    }
    return rule;
  };
}
