import type { Allocation } from "../../model/allocation.ts";
import type { Incident } from "../../model/protocol/report.ts";
import type { Context } from "../core/context.ts";
import { withExitCode } from "./effects.ts";
import { aboutAllocation, slotName } from "./notes.ts";

/** Notes the failures and restarts in a report that no earlier one had. Gives the number of the last that is known. */
export function noteIncidents(
  { notes }: Context,
  alloc: Allocation,
  incidents: readonly Incident[],
): number | undefined {
  let heard = alloc.incidentsHeard;
  for (const { number, kind, task, atMs, reason, exitCode, stderr } of incidents) {
    const missed = number - (heard ?? 0) - 1;
    if (missed < 0) continue;
    heard = number;
    const about = aboutAllocation(alloc);
    if (missed > 0) {
      const message = `${missed} failures or restarts in ${slotName(alloc)} were not reported in time`;
      notes.push({ type: "failure", tally: "failedTask", ...about, message, count: missed });
    }
    const details = { ...about, task, reason, nodeTimeMs: atMs };
    const subject = `Task ${task} of ${slotName(alloc)}`;
    if (kind === "restart") {
      notes.push({ type: "restart", tally: "restarted", ...details, message: `${subject} was restarted` });
    } else {
      const message = `${subject} failed${withExitCode(exitCode)}`;
      notes.push({ type: "failure", tally: "failedTask", ...details, message, exitCode, stderr });
    }
  }
  return heard;
}
