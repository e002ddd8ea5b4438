import type { Rejection } from "../../model/protocol/registration.ts";
import type { AgentConfig } from "../config.ts";
import { ControlError } from "./client.ts";

const NEW_TOKEN = 'get a token from "drover node join-token", and set DROVER_JOIN_TOKEN or --join-token';

export function rejectionOf(error: unknown): Rejection | undefined {
  return error instanceof ControlError ? error.rejection : undefined;
}

/** Whether the node's own cluster has said that this machine is to run nothing. */
export function endsTasks(error: unknown): boolean {
  const rejection = rejectionOf(error);
  return rejection === "purged" || rejection === "copy";
}

/** What a rejection means for the node, and what to do about it. */
export function adviceOn(rejection: Rejection, { server, dataDir }: AgentConfig): string {
  const reset = `run "drover node reset --data-dir ${dataDir}"`;
  switch (rejection) {
    case "purged":
      return `this node was purged, so the agent ends its tasks and stops. To join again, ${NEW_TOKEN}.`;
    case "stranger":
      return `the region does not know this node, and no task is stopped for that. To join, ${NEW_TOKEN}.`;
    case "copy":
      return (
        "another machine is this node, with a copy of the same data directory, so nothing runs here. " +
        `To make this machine a node of its own, ${reset}, and start the agent with a --name of its own.`
      );
    case "otherCluster":
      return (
        `${server} is not the cluster that this node joined, so the agent takes no orders from it, and keeps its ` +
        "tasks and data as in any outage. If the address is wrong, mend --server or --region. If the server has lost its data, " +
        `restore a snapshot there. To move the node to this cluster, stop the agent and ${reset}.`
      );
  }
}
