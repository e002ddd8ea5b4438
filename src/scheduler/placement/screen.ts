import type { Node } from "../../model/node.ts";
import type { Demand } from "./demand.ts";
import { firstMisfit, requirementsOf } from "./fit.ts";

/** The first rule that a node breaks with no company, or null if it fits. */
export type Screen = (node: Node) => string | null;

/** Each takes about 25 bytes a node. */
const MAX_SCREENS = 16;
const ALONE = {};

/** The least recently used comes first. A node that changes is a new record, so no answer can go stale. */
const recent = new Map<string, WeakMap<Node, string | null>>();

/** `fits`, for a scan of every node. Groups that require the same of a node share the answers. */
export function screenFor(demand: Demand): Screen {
  const requirements = requirementsOf(demand);
  const answers = recent.get(requirements) ?? new WeakMap<Node, string | null>();
  recent.delete(requirements);
  recent.set(requirements, answers);
  const [oldest] = recent.keys();
  if (oldest !== undefined && recent.size > MAX_SCREENS) recent.delete(oldest);

  return (node) => {
    let rule = answers.get(node);
    if (rule === undefined) {
      rule = firstMisfit(demand, node, ALONE);
      answers.set(node, rule);
    }
    return rule;
  };
}
