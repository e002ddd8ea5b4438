import { Refusal } from "../../model/refusal.ts";
import { allowNode } from "../auth/allow-node.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { requireWebSocket } from "../relay/ask-node.ts";
import { relayUrl } from "../relay/relay.ts";

export const agentRelayRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/agent/:nodeId/relay/:relayId",
    summary: "Take a request that was relayed to a node, and answer it",
    permission: allowNode.member,
    handle: (call) => connect(call, "control"),
  }),
  route({
    method: "GET",
    path: "/drover/v1/agent/:nodeId/relay/:relayId/session",
    summary: "Join the client of a relayed exec request",
    permission: allowNode.member,
    handle: (call) => connect(call, "session"),
  }),
];

/** The relay admits only the node that it was made for, and only once. */
function connect({ request, env, param }: Call, caller: "control" | "session"): Promise<Response> {
  requireWebSocket(request);
  let id: DurableObjectId;
  try {
    id = env.RELAY.idFromString(param("relayId"));
  } catch {
    throw new Refusal(404, "relay request not found");
  }
  return env.RELAY.get(id).fetch(relayUrl(caller, param("nodeId")), { headers: { Upgrade: "websocket" } });
}
