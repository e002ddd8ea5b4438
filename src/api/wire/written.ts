import type { DeploymentWritten, JobWritten, NodesWritten } from "../../region/commands.ts";
import { bulletList, nullIfEmpty, type Wire } from "./values.ts";

// The replies to writes. `index` is that of the commit which holds the write.

export function jobWrittenToWire(written: JobWritten, index: number | null, warnings: readonly string[] = []): Wire {
  return {
    EvalID: written.evalId,
    EvalCreateIndex: written.evalId ? index : 0,
    JobModifyIndex: written.jobModifyIndex,
    Warnings: bulletList("warning", warnings),
    Index: index,
  };
}

export function deploymentWrittenToWire(written: DeploymentWritten, index: number | null): Wire {
  return {
    EvalID: written.evalId,
    EvalCreateIndex: written.evalId ? index : 0,
    DeploymentModifyIndex: index,
    RevertedJobVersion: written.revertedToVersion,
    Index: index,
  };
}

export function nodesWrittenToWire({ evalIds }: NodesWritten, index: number | null): Wire {
  return {
    EvalIDs: nullIfEmpty(evalIds),
    EvalCreateIndex: evalIds.length > 0 ? index : 0,
    NodeModifyIndex: index,
    Index: index,
  };
}
