import type { RelayRequest } from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";
import { watchStreamRights } from "../auth/stream-rights.ts";
import type { Env } from "../env.ts";
import { AgentLine } from "./agent-line.ts";
import type { StreamRights } from "./port.ts";

/**
 * A follower may be open for days, mostly idle. An object is billed for as long as it has a timer or a request, and a
 * Worker only for its CPU. So the Worker keeps such a line, and its relay does no more than pass messages on.
 */
export function isFollower(request: RelayRequest): boolean {
  return "options" in request && request.options.follow;
}

/** Gives the answer's body once the node has accepted, or throws its refusal. */
export function follow(
  env: Env,
  socket: WebSocket,
  request: RelayRequest,
  granted: StreamRights | null,
): Promise<ReadableStream> {
  return new Promise((resolve, reject) => {
    let isOpen = true;
    const line = new AgentLine(socket, request, {
      accepted: resolve,
      closed(refusal): void {
        isOpen = false;
        reject(refusal);
      },
    });
    if (granted === null) return;
    void watchStreamRights(env, granted, () => isOpen).then((reason) => {
      if (reason !== null) line.close(new Refusal(403, reason));
    });
  });
}
