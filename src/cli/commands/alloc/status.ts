import type { Command } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import type { CheckReply } from "../../../model/replies/relayed.ts";
import { Api } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { printTable } from "../../terminal/table.ts";
import { statusText } from "../../terminal/wording.ts";
import { printAllocation, printAllocations } from "../../views/allocations.ts";
import { openAllocation, type TargetOptions, withJobChoice } from "./target.ts";

async function status(typed: string | undefined, options: TargetOptions): Promise<void> {
  if (typed === undefined) {
    const allocations = await new Api(options).list("/v1/allocations");
    return present(options, allocations, () => printAllocations(allocations, options));
  }
  const { alloc } = await openAllocation(typed, options);
  present(options, alloc, () => printAllocation(alloc, options));
}

async function checks(typed: string, options: TargetOptions): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  present(options, await api.get(pathTo("/v1/client/allocation/:id/checks", alloc.ID)), (results) => {
    const columns = {
      Service: (check: CheckReply) => check.Service,
      Check: (check: CheckReply) => check.Check,
      Status: (check: CheckReply) => statusText(check.Status),
      Output: (check: CheckReply) => check.Output.trim(),
    };
    printTable(Object.values(results ?? {}), columns, "No checks.");
  });
}

export function defineStatus(alloc: Command): void {
  const examples = ["alloc status", "alloc status 3f9a", "alloc status 'web.app[0]'"];
  withJobChoice(subcommand(alloc, "status [allocation]", "List the allocations, or show one", examples))
    .alias("list")
    .action(status);
  withJobChoice(subcommand(alloc, "checks <allocation>", "Show its health checks", ["alloc checks 3f9a"])).action(
    checks,
  );
}
