import { type JobRecord, runsOnEveryNode } from "../model/job-record.ts";
import type { Node } from "../model/node.ts";
import type { Explanation, NodeReasons } from "../model/previews.ts";
import { Draft } from "./draft.ts";
import { own } from "./placement/attributes.ts";
import { type Demand, demandsOf } from "./placement/demand.ts";
import { misfits } from "./placement/fit.ts";
import { shortages } from "./placement/room.ts";
import { compareNodes } from "./placement/score.ts";
import { Search } from "./placement/search.ts";
import { isServing } from "./slot.ts";
import type { ClusterView } from "./view.ts";

/** Every reason why each node could not take one more allocation of each of a job's groups. */
export function explainJob(view: ClusterView, job: JobRecord): Explanation {
  const draft = new Draft(view, job);
  const groups = [...demandsOf(view.version(job.versionId))].map(([name, demand]) => {
    const explained = { Unplaced: own(job.summary, name)?.queued ?? 0, Nodes: reasonsByNode(draft, demand) };
    return [name, explained] as const;
  });
  return { Groups: Object.fromEntries(groups) };
}

function reasonsByNode(draft: Draft, demand: Demand): NodeReasons[] {
  const { layout } = new Search(draft, demand, new Set());
  const serving = draft.slotsOf(demand.group.Name).filter((slot) => isServing(slot.holder));
  const held = new Set(serving.map((slot) => slot.index));
  const everyNode = runsOnEveryNode(demand.version.spec.Type);
  let index = 0;
  while (!everyNode && held.has(index)) index++;

  const hosts = [...draft.hosts()].sort((a, b) => compareNodes(a.node, b.node));
  return hosts.map((host) => {
    const { node } = host;
    const Allocations = layout.onNode(node.id);
    // A system job wants no second allocation on a node, so there is no room to look for.
    const isSatisfied = everyNode && Allocations > 0;
    const company = { index, neighbours: isSatisfied ? undefined : layout.neighbours };
    const Reasons = [
      ...unavailability(node),
      ...misfits(demand, node, company).map(({ reason }) => reason),
      ...(isSatisfied ? [] : shortages(demand, host, index)).map(({ reason }) => reason),
    ];
    return { ID: node.id, Name: node.name, Reasons, Allocations };
  });
}

function unavailability(node: Node): string[] {
  const reasons = [];
  if (node.status !== "ready") reasons.push(`node is ${node.status}`);
  if (node.drain) reasons.push("node is draining");
  if (!node.eligible) reasons.push(`node is ineligible${node.ineligibleReason && `: ${node.ineligibleReason}`}`);
  return reasons;
}
