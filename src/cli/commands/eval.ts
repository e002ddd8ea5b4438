import type { Command } from "commander";
import { pathTo } from "../../model/replies/paths.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { findEvaluation } from "../client/lookup.ts";
import { printFields, printHeading } from "../terminal/table.ts";
import { ago, shortId, statusText } from "../terminal/wording.ts";
import { printAllocations } from "../views/allocations.ts";
import { hasFailures, printEvaluations, printPlacementFailures } from "../views/evaluations.ts";

async function list(options: ClientOptions & { job?: string; status?: string; filter?: string }): Promise<void> {
  const { job, status, filter } = options;
  const evaluations = await new Api(options).list("/v1/evaluations", { job, status, filter });
  present(options, evaluations, () => printEvaluations(evaluations, options));
}

async function status(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const evaluation = await findEvaluation(api, typed);
  const placed = await api.within(evaluation.Namespace).list(pathTo("/v1/evaluation/:id/allocations", evaluation.ID));
  present(options, evaluation, () => {
    printFields({
      ID: evaluation.ID,
      Job: evaluation.JobID,
      Namespace: evaluation.Namespace,
      "Triggered by": evaluation.TriggeredBy,
      Priority: evaluation.Priority,
      Status: statusText(evaluation.Status),
      Description: evaluation.StatusDescription,
      Deployment: shortId(evaluation.DeploymentID, options),
      Created: ago(evaluation.CreateTime),
    });
    if (hasFailures(evaluation.FailedTGAllocs)) printHeading("Not placed");
    printPlacementFailures(evaluation.FailedTGAllocs);
    printHeading("Placed");
    printAllocations(placed, options);
  });
}

export function define(command: Command): void {
  subcommand(command, "list", "List the evaluations", ["eval list --status blocked"])
    .option("--job <job>", "only this job's")
    .option("--status <status>", "only those that are pending, blocked, complete or canceled")
    .option("--filter <expression>", "only those that match a filter expression")
    .action(list);
  subcommand(command, "status <evaluation>", "Show what an evaluation placed, and what it could not", [
    "eval status 8c1f",
  ]).action(status);
}
