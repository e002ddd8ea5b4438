import { type ForgottenReply, forgottenRequestSchema } from "../../model/protocol/forgotten.ts";
import { pollRequestSchema } from "../../model/protocol/poll.ts";
import { nodeFingerprintSchema, type RegistrationReply } from "../../model/protocol/registration.ts";
import { reportRequestSchema } from "../../model/protocol/report.ts";
import { agentRoute } from "../../model/protocol/routes.ts";
import { Refusal } from "../../model/refusal.ts";
import { allowNode, joinTokenHashOf } from "../auth/allow-node.ts";
import { type Route, route } from "../kit/route.ts";
import { MAX_LARGE_BODY_BYTES } from "../limits.ts";

export const agentProtocolRoutes: Route[] = [
  route({
    method: "POST",
    path: agentRoute.register(":nodeId"),
    summary: "Register a node, or update its fingerprint",
    permission: allowNode.joining,
    body: nodeFingerprintSchema,
    async handle({ access, body, param, region, request, env }): Promise<RegistrationReply> {
      if (body.id !== param("nodeId")) throw new Refusal(400, "invalid request: id: differs from the id in the path");
      if (access.caller.kind === "local") await region.execute("registerNode", body);
      else await region.execute("joinNode", { fingerprint: body, joinTokenHash: joinTokenHashOf(request) });
      return { region: region.name, heartbeatTtlMs: Number(env.HEARTBEAT_TTL_MS) };
    },
  }),
  route({
    method: "POST",
    path: agentRoute.poll(":nodeId"),
    summary: "Wait for a node's work to change; this is also its heartbeat",
    permission: allowNode.knownToRegion,
    body: pollRequestSchema,
    handle: ({ body, param, region }) => region.poll(param("nodeId"), body),
  }),
  route({
    method: "POST",
    path: agentRoute.heartbeat(":nodeId"),
    summary: "Show that a node is alive",
    permission: allowNode.knownToRegion,
    handle: ({ param, region }) => region.heartbeat(param("nodeId")),
  }),
  route({
    method: "POST",
    path: agentRoute.report(":nodeId"),
    summary: "Report the state of a node's allocations",
    permission: allowNode.member,
    body: reportRequestSchema,
    maxBodyBytes: MAX_LARGE_BODY_BYTES,
    handle: ({ body, param, region }) =>
      region.execute("reportAllocations", { nodeId: param("nodeId"), reports: body.reports }),
  }),
  route({
    method: "POST",
    path: agentRoute.forgotten(":nodeId"),
    summary: "Learn which of a node's finished allocations have been collected",
    permission: allowNode.member,
    body: forgottenRequestSchema,
    async handle({ body, param, store }): Promise<ForgottenReply> {
      const kept = await store.getMany("allocation", body.allocIds);
      const allocIds = body.allocIds.filter((id) => kept.get(id)?.nodeId !== param("nodeId"));
      return { allocIds, index: store.index ?? 0 };
    },
  }),
];
