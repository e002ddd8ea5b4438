import type { Command } from "commander";
import { asClient, present } from "../client/client-command.ts";
import { openScope, type ScopeOptions } from "../client/scope.ts";
import { confirm } from "../terminal/confirm.ts";
import { print } from "../terminal/print.ts";
import { counted } from "../terminal/wording.ts";
import { printMoves } from "../views/previews.ts";

interface RebalanceOptions extends ScopeOptions {
  dryRun?: boolean;
  yes?: boolean;
}

async function rebalance(options: RebalanceOptions): Promise<void> {
  const { api, query } = await openScope(options);
  const preview = await api.post("/drover/v1/rebalance", { DryRun: true }, query);
  if (options.dryRun || preview.Moves.length === 0)
    return present(options, preview, () => printMoves(preview, options));

  if (!options.json) {
    printMoves(preview, options);
    print();
  }
  await confirm(`Move ${counted(preview.Moves.length, "allocation")}?`, options);
  present(options, await api.post("/drover/v1/rebalance", { DryRun: false }, query), ({ Moves }) => {
    print(`Moving ${counted(Moves.length, "allocation")}, as fast as each group's migrate block allows.`);
  });
}

export function define(command: Command): void {
  asClient(command, ["rebalance --dry-run", "rebalance --job web --yes"])
    .option("--dry-run", "show the moves, and make none")
    .option("-y, --yes", "make the moves without asking")
    .option("--job <job>", "only this job; otherwise every job, in every namespace unless one is set")
    .action(rebalance);
}
