import type { Explanation, NodeReasons } from "../../model/replies/previews.ts";
import { print } from "../terminal/print.ts";
import { styled } from "../terminal/text.ts";
import { compareNames, counted, someOf } from "../terminal/wording.ts";

/** Up to this many nodes, amounts are worth a line of their own. */
const SMALL_CLUSTER = 20;
const MAX_KINDS_SHOWN = 15;

/** Nodes with the same reasons, the largest set first. In a large cluster, reasons that differ only in numbers are the same. */
function groupByReasons(nodes: readonly NodeReasons[], exact: boolean): NodeReasons[][] {
  const sets = new Map<string, NodeReasons[]>();
  for (const node of nodes.toSorted((a, b) => compareNames(a.Name, b.Name))) {
    const reasons = JSON.stringify(node.Reasons);
    const key = exact ? reasons : reasons.replace(/\d+/g, "#");
    const set = sets.get(key) ?? [];
    sets.set(key, set);
    set.push(node);
  }
  return [...sets.values()].sort((a, b) => b.length - a.length);
}

function printNodeSet(nodes: NodeReasons[], verbose: boolean): void {
  const [first] = nodes;
  if (!first) return;
  const names = nodes.map(({ Name, Allocations }) => (Allocations > 0 ? `${Name} (runs ${Allocations})` : Name));
  const listed = someOf(names, verbose ? names.length : 5);
  print("  ", nodes.length > 1 ? `${nodes.length} nodes: ${listed}` : listed);
  if (first.Reasons.length === 0) print("    ", styled("green", "fits, and has room"));
  for (const [index, reason] of first.Reasons.entries()) {
    const varies = nodes.some((node) => node.Reasons[index] !== reason);
    print("    - ", reason, styled("dim", varies ? ` (on ${first.Name}; the others are similar)` : ""));
  }
}

export function printExplanation({ After, Groups, HiddenNodes }: Explanation, verbose = false): void {
  if (After) print(styled("yellow", `The job has not started: ${After}.`));
  for (const [index, [name, { Unplaced, Cap, Nodes }]] of Object.entries(Groups).entries()) {
    if (index > 0 || After) print();
    const open = Nodes.filter(({ Reasons }) => Reasons.length === 0).length;
    const idle = After ? "it asks for no room yet" : "nothing waits";
    const waiting = `no place for ${counted(Unplaced, "allocation")}${Cap ? ` (${Cap})` : ""}`;
    const state = Unplaced > 0 ? styled("yellow", waiting) : idle;
    if (HiddenNodes) {
      print(styled("bold", `Group "${name}": `), state, "; the reasons need a token that may read nodes");
      continue;
    }
    const room = `${open} of ${counted(Nodes.length, "node")} could take another`;
    print(styled("bold", `Group "${name}": `), state, `; ${Nodes.length > 0 ? room : "the cluster has no nodes"}`);

    const sets = groupByReasons(Nodes, verbose || Nodes.length <= SMALL_CLUSTER);
    const shown = verbose || Nodes.length <= SMALL_CLUSTER ? sets : sets.slice(0, MAX_KINDS_SHOWN);
    for (const set of shown) printNodeSet(set, verbose);
    const hidden = sets.slice(shown.length).flat().length;
    if (hidden > 0) print(styled("dim", `  Add --verbose for the reasons of ${counted(hidden, "more node")}.`));
  }
}
