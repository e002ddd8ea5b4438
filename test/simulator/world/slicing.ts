import type { Change } from "../../../src/model/records.ts";
import type { World } from "./world.ts";

const MANY_NODES = 20;
const MANY_RECORDS = 1000;

/** Counts the ways in which a commit shows work divided or gathered, to prove that a run was large enough for them. */
export function countSlicing(world: World, changes: readonly Change[], evaluationsWait: boolean) {
  const reporters = new Set<string>();
  for (const { kind, record, previous } of changes) {
    if (kind === "allocation" && record.reportSequence !== previous?.reportSequence) reporters.add(record.nodeId);
    if (kind === "evaluation" && record.status === "pending" && record.counts) world.count("evaluations sliced");
  }
  if (reporters.size >= MANY_NODES) world.count("commits of many nodes' reports");
  if (evaluationsWait && changes.length >= MANY_RECORDS) world.count("pauses for a full commit");
}
