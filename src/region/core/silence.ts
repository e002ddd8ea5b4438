import type { Node } from "../../model/node.ts";
import { sameData } from "../../model/same-data.ts";
import { markSilent } from "./absence.ts";
import type { Context } from "./context.ts";
import { holdOver, startHolds, suspectedLinks } from "./holds.ts";
import { saveNode } from "./nodes.ts";

/** Finds the nodes that have been silent for the TTL, and whether they fell silent together. */
export function noticeSilence(context: Context): void {
  const { heartbeats, agenda, nowMs } = context;
  const { ttlMs, pulseMs } = heartbeats;
  const [first] = heartbeats.longestSilentFirst();
  if (first === undefined) return;

  const longestMs = heartbeats.silenceMs(first, nowMs);
  if (longestMs >= ttlMs) {
    // A poll is held for half the TTL, so a node that was last heard about that long ago may be cut off too, or just
    // about to poll. Where that makes the difference, a short wait tells.
    const certain = suspectedLinks(context, ttlMs / 2 + pulseMs);
    const possible = suspectedLinks(context, ttlMs / 2 - pulseMs);
    const leftToTellMs = ttlMs + 2 * pulseMs - longestMs;
    if (leftToTellMs > 0 && !sameData(certain, possible)) {
      agenda.deadlines.set("silence:", nowMs + leftToTellMs);
      return;
    }
    startHolds(context, certain);
  }

  for (const nodeId of heartbeats.longestSilentFirst()) {
    const leftMs = ttlMs - heartbeats.silenceMs(nodeId, nowMs);
    if (leftMs > 0) {
      agenda.deadlines.set("silence:", nowMs + leftMs);
      return;
    }
    heartbeats.forget(nodeId);
    agenda.deadlines.set(`absence:${nodeId}`, nowMs);
  }
}

/** Brings one silent node's record up to date: it has just been missed, or the hold over it has changed. */
export function settleAbsence(context: Context, node: Node): void {
  const hold = holdOver(context.state, node);
  if (node.status === "ready") markSilent(context, { ...node, hold });
  else if (node.hold && !hold) saveNode(context, { ...node, hold }, "The hold on the node's work has ended");
  else if (node.hold && node.hold !== hold) context.state.put("node", { ...node, hold });
}
