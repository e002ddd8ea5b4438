import { hasExited, isActive } from "../../model/allocation.ts";
import { runsOnEveryNode } from "../../model/job-record.ts";
import { Refusal } from "../../model/refusal.ts";
import { conditionOf } from "../../scheduler/slot.ts";
import type { CommandResult, Nothing } from "../commands.ts";
import { saveAllocation } from "../core/allocations.ts";
import { requireJob, requireNode } from "../core/context.ts";
import { requestEvaluation } from "../core/evaluations.ts";
import { discardDisk, hasKeptDisk } from "../core/kept-disks.ts";
import { applyReport } from "../core/reports.ts";
import type { Handler } from "./handler.ts";

export const stopAllocation: Handler<"stopAllocation"> = (context, input): CommandResult<"stopAllocation"> => {
  const job = requireJob(context, input);
  const alloc = context.state.allocation(input.allocId);
  if (alloc && (alloc.jobId !== job.jobId || alloc.namespace !== job.namespace))
    throw new Refusal(404, "alloc not found");

  // Stopping what has finished must not make it run again.
  if (alloc?.desired === "run" && conditionOf(alloc) !== "finished") {
    saveAllocation(context, {
      ...alloc,
      desired: "stop",
      stopReason: "an operator stopped it",
      skipShutdownDelay: input.skipShutdownDelay || undefined,
      migrated: true,
      absence: alloc.absence && "lost",
      disrupted: alloc.disrupted ?? (alloc.role === "holder" && !runsOnEveryNode(job.type) ? "move" : undefined),
    });
  } else if (alloc && !hasExited(alloc)) {
    const skipShutdownDelay = input.skipShutdownDelay || alloc.skipShutdownDelay;
    saveAllocation(context, { ...alloc, skipShutdownDelay, replacedUnheard: undefined });
  }
  return { evalId: requestEvaluation(context, job, "alloc-stop") };
};

export const reportAllocations: Handler<"reportAllocations"> = (context, { nodeId, reports }): Nothing => {
  requireNode(context, nodeId);
  for (const report of reports) applyReport(context, nodeId, report);
  return {};
};

export const deleteService: Handler<"deleteService"> = ({ state }, { key }): Nothing => {
  if (!state.get("service", key)) throw new Refusal(404, "service registration not found");
  state.delete("service", key);
  return {};
};

export const deleteDisk: Handler<"deleteDisk"> = (context, { allocId }): Nothing => {
  const { state } = context;
  const alloc = state.allocation(allocId);
  if (!alloc || !hasKeptDisk(state, alloc)) throw new Refusal(404, "disk not found");
  const heir = [...state.indexes.dependants.get(allocId).values()].find(
    (each) => isActive(each) && each.disk?.allocId === allocId,
  );
  if (heir) throw new Refusal(409, `allocation ${heir.id} is about to take the disk; stop its job first`);
  discardDisk(context, { ...alloc, replacedUnheard: undefined });
  return {};
};
