import { type Allocation, hasExited, isActive } from "../../model/allocation.ts";
import { Refusal } from "../../model/refusal.ts";
import { conditionOf, disruptionByForce, stopped } from "../../scheduler/index.ts";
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
    const skipShutdownDelay = input.skipShutdownDelay || undefined;
    const moved: Allocation = { ...alloc, skipShutdownDelay, migrated: true, disrupted: disruptionByForce(alloc) };
    saveAllocation(context, stopped(moved, { stopReason: { code: "operator" } }));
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
  const successor = [...state.indexes.dependants.get(allocId).values()].find(
    (each) => isActive(each) && each.disk?.allocId === allocId,
  );
  if (successor) throw new Refusal(409, `allocation ${successor.id} is about to take the disk; stop its job first`);
  discardDisk(context, { ...alloc, replacedUnheard: undefined });
  return {};
};
