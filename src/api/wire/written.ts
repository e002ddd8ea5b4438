import type { DeploymentWrittenReply } from "../../model/replies/deployment.ts";
import type { JobWrittenReply } from "../../model/replies/job.ts";
import type { NodesWrittenReply } from "../../model/replies/node.ts";
import type { DeploymentWritten, JobWritten, NodesWritten } from "../../region/commands.ts";
import { bulletList, nullIfEmpty } from "./values.ts";

// The replies to writes. `index` is that of the commit which holds the write.

export function jobWrittenToWire(
  written: JobWritten,
  index: number,
  warnings: readonly string[] = [],
): JobWrittenReply {
  return {
    EvalID: written.evalId,
    EvalCreateIndex: written.evalId ? index : 0,
    JobModifyIndex: written.jobModifyIndex,
    Warnings: bulletList("warning", warnings),
    Index: index,
  };
}

export function deploymentWrittenToWire(written: DeploymentWritten, index: number): DeploymentWrittenReply {
  return {
    EvalID: written.evalId,
    EvalCreateIndex: written.evalId ? index : 0,
    DeploymentModifyIndex: index,
    RevertedJobVersion: written.revertedToVersion,
    Index: index,
  };
}

export function nodesWrittenToWire({ evalIds }: NodesWritten, index: number): NodesWrittenReply {
  return {
    EvalIDs: nullIfEmpty(evalIds),
    EvalCreateIndex: evalIds.length > 0 ? index : 0,
    NodeModifyIndex: index,
    Index: index,
  };
}
