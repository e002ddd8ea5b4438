import type { Allocation } from "../../model/allocation.ts";
import { authorInWords } from "../../model/author-in-words.ts";
import type { Author, Note } from "../../model/history.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { Node } from "../../model/node.ts";
import type { RelayRequest } from "../../model/protocol/relay.ts";
import { aboutAllocation, aboutNode } from "../../region/history/notes.ts";
import { authorToWire } from "../wire/history.ts";

const MAX_NAME_LENGTH = 256;

/** Arguments often hold passwords. So may what follows a space or an equals sign, if a whole line came as one word. */
function programOf([first = ""]: readonly string[]): string {
  return first.replace(/[\s=].*/s, "").slice(0, MAX_NAME_LENGTH);
}

/** `act` is the entry of the request for it. */
export function sessionOf(act: Note, command: readonly string[], author: Author): Note {
  const name = authorInWords(authorToWire(author));
  return { ...act, message: `The exec session of ${programOf(command)} that ${name} asked for` };
}

export function endOfSession(session: Note, lastedMs: number, cause: string | undefined): Note {
  const lasted = formatDuration(toNs(Math.ceil(lastedMs / 1000) * 1000));
  const message = `${session.message} ${cause ? "broke off" : "ended"} after ${lasted}`;
  return { ...session, message, reason: cause };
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
