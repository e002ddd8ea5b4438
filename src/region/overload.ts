import { Refusal } from "../model/refusal.ts";
import type { CommandName } from "./commands.ts";

/** What an overloaded region sheds, beside reads. Polls, reports, stops and operators' repairs always get through. */
export const NEW_WORK: ReadonlySet<CommandName> = new Set<CommandName>([
  "registerJob",
  "dispatchJob",
  "dispatchMany",
  "forcePeriodic",
  "rebalance",
  "evaluateAll",
]);

export function overloadRefusal(cause: string): Refusal {
  return new Refusal(429, `the region is overloaded, and sheds reads and new jobs: ${cause}; try again shortly`);
}

export function fullRefusal(): Refusal {
  const advice = `purge jobs, run "nomad system gc", or on a server of your own free some disk space`;
  return new Refusal(503, `the region's database is full, so this was not stored: ${advice}`);
}
