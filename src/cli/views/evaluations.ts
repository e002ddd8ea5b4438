import type { EvaluationOrFollowup } from "../../model/replies/evaluation.ts";
import type { PlacementFailureReply, PlacementFailures } from "../../model/replies/placement.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { styled } from "../terminal/text.ts";
import { ago, counted, shortId, statusText } from "../terminal/wording.ts";

export function hasFailures(failures: PlacementFailures | undefined): boolean {
  return Object.keys(failures ?? {}).length > 0;
}

export function printEvaluations(evaluations: EvaluationOrFollowup[], options: ClientOptions): void {
  printTable(
    evaluations.toSorted((a, b) => b.CreateTime - a.CreateTime),
    {
      ID: (evaluation) => shortId(evaluation.ID, options),
      Namespace: (evaluation) => (options.namespace === "*" ? evaluation.Namespace : ""),
      Job: (evaluation) => evaluation.JobID,
      "Triggered by": (evaluation) => evaluation.TriggeredBy,
      Status: (evaluation) => statusText(evaluation.Status),
      Created: (evaluation) => ago(evaluation.CreateTime),
      Unplaced: (evaluation) => styled("yellow", Object.keys(evaluation.FailedTGAllocs ?? {}).join(", ")),
    },
    "No evaluations.",
  );
}

function reasonsOf(failure: PlacementFailureReply): string[] {
  const empty = Object.entries(failure.NodesAvailable ?? {}).filter(([, count]) => count === 0);
  const pool = failure.NodePool ? `node pool "${failure.NodePool}"` : "the job's node pool";
  return [
    ...(failure.QuotaExhausted ?? []),
    ...(failure.NodesEvaluated === 0 ? [`no ready, eligible node is in ${pool} and the job's datacenters`] : []),
    ...empty.map(([datacenter]) => `no node is available in datacenter "${datacenter}"`),
    ...Object.entries(failure.ConstraintFiltered ?? {}).map(
      ([rule, count]) => `${rule}: rules out ${counted(count, "node")}`,
    ),
    ...Object.entries(failure.DimensionExhausted ?? {}).map(
      ([what, count]) => `${what}: exhausted on ${counted(count, "node")}`,
    ),
  ];
}

/** On one line, or "" if there are none. */
export function placementFailuresInWords(failures: PlacementFailures | undefined): string {
  const groups = Object.entries(failures ?? {});
  return groups.map(([group, failure]) => `Group "${group}" has no place: ${reasonsOf(failure).join("; ")}.`).join(" ");
}

export function printPlacementFailures(failures: PlacementFailures | undefined): void {
  for (const [group, failure] of Object.entries(failures ?? {})) {
    print(styled("yellow", `Group "${group}": no place for ${counted(failure.CoalescedFailures + 1, "allocation")}`));
    for (const reason of reasonsOf(failure)) print(`  - ${reason}`);
  }
}
