import { JOB_TYPES } from "../../model/job/job-types.ts";
import type { JobRecord } from "../../model/job-record.ts";
import type { NodeFacts } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { inWords, type Reason } from "../../model/reasons.ts";
import type { Explanation, NodeReasons } from "../../model/replies/previews.ts";
import { type ReservationTest, yieldedToBy } from "../allocate/backfill.ts";
import { capOnWant } from "../allocate/caps.ts";
import { Draft } from "../allocate/draft.ts";
import { misfits } from "../allocate/fit.ts";
import { compareNodes } from "../allocate/score.ts";
import { Search } from "../allocate/search.ts";
import type { ClusterView } from "../allocate/view.ts";
import type { Demand } from "../capacity/demand.ts";
import { deviceMisfits } from "../capacity/device-room.ts";
import type { NodeLoad } from "../capacity/node-load.ts";
import { hasRoomBeside, shortages } from "../capacity/room.ts";
import { JobSlots } from "../slots/job-slots.ts";
import { isServing } from "../slots/slot.ts";

/** Every reason why each node could not take one more allocation of each of a job's groups. */
export function explainJob(view: ClusterView, job: JobRecord, nowMs: number): Explanation {
  const draft = new Draft(view, job);
  const slots = new JobSlots(draft);
  const groups = [...view.demandsOf(job.versionId)].map(([name, demand]) => {
    let index = 0;
    while (!JOB_TYPES[job.type].onEveryNode && isServing(slots.at(name, index).state.holder)) index++;
    const Nodes = reasonsByNode(draft, { demand, index, yieldsTo: yieldedToBy(view, demand, nowMs) });
    const cap = capOnWant(view, { versionId: job.versionId, group: name, kind: "new" });
    return [
      name,
      { Unplaced: own(job.summary, name)?.queued ?? 0, Cap: cap ? inWords(cap) : undefined, Nodes },
    ] as const;
  });
  return { After: job.awaits && inWords(job.awaits), Groups: Object.fromEntries(groups) };
}

/** The allocation that would be placed next. */
interface Next {
  readonly demand: Demand;
  readonly index: number;
  readonly yieldsTo: ReservationTest;
}

function reasonsByNode(draft: Draft, next: Next): NodeReasons[] {
  const { demand, index } = next;
  const { layout } = new Search(draft, demand, new Set(), "now");
  const loads = [...draft.ledger.loads()].sort((a, b) => compareNodes(a.node, b.node));
  return loads.map((load) => {
    const { node } = load;
    const Allocations = layout.onNode(node.id);
    // A system job wants no second allocation on a node, so there is no room to look for.
    const isSatisfied = JOB_TYPES[demand.version.spec.Type].onEveryNode && Allocations > 0;
    const reasons = isSatisfied
      ? misfits(demand, node, { index })
      : [...misfits(demand, node, { index, neighbours: layout.neighbours }), ...lackOfRoom(draft.view, next, load)];
    return { ID: node.id, Name: node.name, Reasons: [...unavailability(node), ...reasons.map(inWords)], Allocations };
  });
}

function lackOfRoom(view: ClusterView, { demand, index, yieldsTo }: Next, load: NodeLoad): Reason[] {
  const lacking = shortages(demand, load, index);
  const ahead = view.ledger.reservations.on(load.node.id).filter(yieldsTo);
  if (lacking.length === 0 && !hasRoomBeside(demand, load, ahead, index)) return [{ code: "reserved-for-queue" }];
  // That none is free goes without saying where the node has none that would do.
  return lacking.filter(
    ({ code }) => code !== "free-devices" || deviceMisfits(demand.requirements.devices, load.node).length === 0,
  );
}

function unavailability(node: NodeFacts): string[] {
  const reasons = [];
  if (node.status !== "ready") reasons.push(`node is ${node.status}`);
  if (node.drain) reasons.push("node is draining");
  if (!node.eligible) reasons.push(`node is ineligible${node.ineligibleReason && `: ${node.ineligibleReason}`}`);
  return reasons;
}
