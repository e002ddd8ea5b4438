import type { Allocation } from "../../model/allocation.ts";
import { type AllocationRequest, isBare, type RelayRequest } from "../../model/protocol/relay.ts";
import { Refusal, type RefusalStatus } from "../../model/refusal.ts";
import type { NodeAnswers } from "../../model/replies/relayed.ts";
import { authorOf } from "../auth/author.ts";
import { streamRightsFor } from "../auth/stream-rights.ts";
import type { JsonResponse } from "../kit/json-response.ts";
import { objectIn } from "../kit/objects.ts";
import type { Call } from "../kit/route.ts";
import { actOf, sessionOf } from "./acts.ts";
import { follow, isFollower } from "./follow.ts";
import type { StreamRights } from "./port.ts";
import { relayUrl } from "./relay.ts";

type Answer<Asked extends RelayRequest> = Asked["kind"] extends keyof NodeAnswers
  ? JsonResponse<NodeAnswers[Asked["kind"]]>
  : Response;

/** Passes a request to the node that holds its allocation. */
export async function askAllocation<Asked extends AllocationRequest>(
  call: Call,
  request: Asked,
): Promise<Answer<Asked>> {
  const alloc = await call.store.get("allocation", request.allocId);
  if (alloc === null) throw new Refusal(404, "alloc not found");
  return askNode(call, alloc.nodeId, request, await streamRightsFor(call, alloc, request), alloc);
}

/** Gives the node's answer as it arrives, or throws its refusal. */
export async function askNode<Asked extends RelayRequest>(
  { env, region, store, access }: Call,
  nodeId: string,
  request: Asked,
  granted: StreamRights | null = null,
  alloc?: Allocation,
): Promise<Answer<Asked>> {
  const node = await store.get("node", nodeId);
  if (node === null) throw new Refusal(404, "node not found");
  if (node.status !== "ready") throw new Refusal(503, `node ${node.name} is ${node.status}, so it cannot be asked`);
  const note = actOf(request, node, alloc);
  const author = authorOf(access.caller);
  if (note) await region.execute("recordAct", { note }, author);
  const session =
    note && request.kind === "exec"
      ? { region: region.name, note: sessionOf(note, request.command, author) }
      : undefined;

  const relayId = env.RELAY.newUniqueId();
  const relay = objectIn(env, region.name, env.RELAY, relayId);
  await relay.hold(node.id, node.name, request, isFollower(request) ? null : granted, session);
  try {
    await region.requestRelay(node.id, relayId.toString());
  } catch (error) {
    await relay.cancel("the node could not be asked");
    throw error;
  }
  const headers: HeadersInit = request.kind === "exec" || isFollower(request) ? { Upgrade: "websocket" } : {};
  const answer = await relay.fetch(relayUrl("client", node.id), { headers });
  if (answer.webSocket && isFollower(request)) {
    const body = await follow(env, answer.webSocket, request, granted);
    return new Response(body, { headers: answerHeaders(request) }) as Answer<Asked>;
  }
  if (answer.webSocket) return answer as Answer<Asked>;
  if (!answer.ok) throw new Refusal(answer.status as RefusalStatus, await answer.text());
  return new Response(answer.body, { headers: answerHeaders(request) }) as Answer<Asked>;
}

/** Set here and never by the node, so that no task's file can become a page of this origin. */
function answerHeaders(request: RelayRequest): HeadersInit {
  return {
    "Content-Type": isBare(request) ? "text/plain; charset=utf-8" : "application/json",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    // A proxy that compressed the stream would hold back its latest lines.
    "Cache-Control": "no-store, no-transform",
  };
}

export function requireWebSocket(request: Request): void {
  if (request.headers.get("Upgrade")?.toLowerCase() !== "websocket") {
    throw new Refusal(400, "this route needs a WebSocket connection");
  }
}
