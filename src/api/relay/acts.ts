import type { Allocation } from "../../model/allocation.ts";
import type { Note } from "../../model/history.ts";
import type { Node } from "../../model/node.ts";
import type { RelayRequest } from "../../model/protocol/relay.ts";
import { aboutAllocation, aboutNode } from "../../region/history/notes.ts";

const MAX_NAME_LENGTH = 256;

/** Arguments often hold passwords. So may what follows a space or an equals sign, if a whole line came as one word. */
function programOf([first = ""]: readonly string[]): string {
  return first.replace(/[\s=].*/s, "").slice(0, MAX_NAME_LENGTH);
}

/** What the history says of a request to a node. Null if it only reads. */
export function actOf(request: RelayRequest, node: Node, alloc: Allocation | undefined): Note | null {
  const task = "task" in request ? request.task.slice(0, MAX_NAME_LENGTH) || undefined : undefined;
  const about = { ...(alloc ? aboutAllocation(alloc) : aboutNode(node)), task };
  const tasks = task ? `task ${task}` : "the allocation's tasks";
  switch (request.kind) {
    case "exec": {
      const terminal = request.tty ? ", with a terminal" : "";
      return {
        type: "exec",
        ...about,
        message: `Asked for an exec session of ${programOf(request.command)} in ${tasks}${terminal}`,
      };
    }
    case "restart":
      return { type: "restart", ...about, message: `Asked to restart ${tasks}` };
    case "signal":
      return { type: "allocation", ...about, message: `Asked to send ${request.signal} to ${tasks}` };
    case "collect":
      return { type: "allocation", ...about, message: "Asked to remove the allocation's folder" };
    case "collectAll":
      return { type: "node", ...about, message: `Asked node ${node.name} to remove its finished allocations' folders` };
    case "list":
    case "stat":
    case "read":
    case "stream":
    case "logs":
    case "checks":
    case "allocationStats":
    case "hostStats":
      return null;
  }
}
