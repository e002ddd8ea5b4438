import type { Command } from "commander";
import type { Audit } from "../../model/replies/previews.ts";
import { asClient, type ClientOptions, present } from "../client/client-command.ts";
import { openScope, type ScopeOptions } from "../client/scope.ts";
import { print } from "../terminal/print.ts";
import { styled } from "../terminal/text.ts";
import { printNotes } from "../views/previews.ts";

/** Apart from 1, which means that the audit could not be made. */
const FINDINGS_EXIT_CODE = 2;

function printAudit({ Misplaced, Outdated }: Audit, options: ClientOptions): void {
  if (Misplaced.length + Outdated.length === 0) {
    print(styled("green", "Every allocation is up to date, on a node that fits it."));
    return;
  }
  print(`${Misplaced.length} misplaced, ${Outdated.length} outdated.`);
  printNotes("Misplaced: the node no longer fits", Misplaced, options);
  printNotes("Outdated: not the job's latest version", Outdated, options);
  if (Misplaced.length === 0) return;
  print();
  print("To move the misplaced ones: drover rebalance");
}

async function audit(options: ScopeOptions): Promise<void> {
  const { api, query } = await openScope(options);
  const findings = await api.get("/drover/v1/audit", query);
  present(options, findings, () => printAudit(findings, options));
  if (findings.Misplaced.length + findings.Outdated.length > 0) process.exitCode = FINDINGS_EXIT_CODE;
}

export function define(command: Command): void {
  asClient(command, ["audit", "audit --job web --json"])
    .option("--job <job>", "only this job; otherwise every job, in every namespace unless one is set")
    .action(audit);
}
