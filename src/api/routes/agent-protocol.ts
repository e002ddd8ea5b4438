import { readAdmittedJob } from "../../model/job/admit.ts";
import { declarationSchema } from "../../model/protocol/declaration.ts";
import { forgottenRequestSchema } from "../../model/protocol/forgotten.ts";
import { pollRequestSchema } from "../../model/protocol/poll.ts";
import { NOT_ADMITTED, type NodeFingerprint, nodeFingerprintSchema } from "../../model/protocol/registration.ts";
import { reportRequestSchema } from "../../model/protocol/report.ts";
import { MAX_AGENT_BODY_BYTES } from "../../model/protocol/routes.ts";
import { volumeReportSchema } from "../../model/protocol/volumes.ts";
import { Refusal } from "../../model/refusal.ts";
import type { RegistrationReply } from "../../model/replies/agent.ts";
import type { Admission, Arrival } from "../../region/commands.ts";
import { allowNode, joinedClusterOf, joinTokenHashOf } from "../auth/allow-node.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { requireWebSocket } from "../relay/ask-node.ts";

/** Where another machine may be this node already, that one is asked, and the newcomer gives way if it answers. */
async function register(call: Call<unknown, NodeFingerprint>): Promise<RegistrationReply> {
  const { access, body: fingerprint, param, region, request, store, env } = call;
  if (fingerprint.id !== param("nodeId"))
    throw new Refusal(400, "invalid request: id: differs from the id in the path");
  const clusterId = joinedClusterOf(request);
  const isOpen = access.caller.kind === "local";
  const former = isOpen && clusterId === undefined ? null : await store.get("formerNode", fingerprint.id);
  const attempt = (arrival: Arrival): Promise<Admission> =>
    isOpen
      ? region.execute("registerNode", { ...fingerprint, arrival })
      : region.execute("joinNode", { fingerprint, joinTokenHash: joinTokenHashOf(request), arrival });

  let admission = await attempt({ clusterId, former });
  if (admission.isContested) {
    if (await region.probe(fingerprint.id)) throw new Refusal(409, `${NOT_ADMITTED.copy}, and is running`);
    admission = await attempt({ clusterId, former, isUnanswered: true });
  }
  if (admission.isContested) {
    const remedy = 'if it is gone and its work is held, run "drover node hold end"';
    throw new Refusal(503, `another machine was this node, and is not known to be down yet; ${remedy}`);
  }
  return { region: region.name, clusterId: admission.clusterId, heartbeatTtlMs: Number(env.HEARTBEAT_TTL_MS) };
}

export const agentProtocolRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/register",
    summary: "Register a node, or update its fingerprint",
    permission: allowNode.joining,
    body: nodeFingerprintSchema,
    handle: register,
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/poll",
    summary: "Wait for a node's work to change; this is also its heartbeat",
    permission: allowNode.knownToRegion,
    body: pollRequestSchema,
    // It lists each of the node's allocations and watches, and one that is refused is no heartbeat.
    maxBodyBytes: MAX_AGENT_BODY_BYTES,
    handle: ({ body, param, region }) => region.poll(param("nodeId"), body),
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/heartbeat",
    summary: "Show that a node is alive",
    permission: allowNode.knownToRegion,
    handle: ({ param, region }) => region.heartbeat(param("nodeId")),
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/report",
    summary: "Report the state of a node's allocations",
    permission: allowNode.member,
    body: reportRequestSchema,
    maxBodyBytes: MAX_AGENT_BODY_BYTES,
    handle: ({ body, param, region }) =>
      region.execute("reportAllocations", { nodeId: param("nodeId"), reports: body.reports }),
  }),
  route({
    method: "GET",
    path: "/drover/v1/agent/:nodeId/socket",
    summary: "Open a WebSocket that carries a node's polls, heartbeats and reports",
    permission: allowNode.member,
    handle({ request, param, region }) {
      requireWebSocket(request);
      return region.openSocket(param("nodeId"));
    },
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/declare",
    summary: "Tell the region of allocations that it may not know of, as after a restore",
    permission: allowNode.member,
    body: declarationSchema,
    maxBodyBytes: MAX_AGENT_BODY_BYTES,
    handle({ body, param, region }) {
      const job = body.job === undefined ? null : readAdmittedJob(body.job);
      return region.execute("declareAllocations", { ...body, job, nodeId: param("nodeId") });
    },
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/volume",
    summary: "Report the state of one of a node's host volumes",
    permission: allowNode.member,
    body: volumeReportSchema,
    handle: ({ body, param, region }) => region.execute("reportVolume", { nodeId: param("nodeId"), report: body }),
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/forgotten",
    summary: "Learn which of a node's finished allocations have been collected",
    permission: allowNode.member,
    body: forgottenRequestSchema,
    async handle({ body, param, store }) {
      const kept = await store.getMany("allocation", body.allocIds);
      const allocIds = body.allocIds.filter((id) => kept.get(id)?.nodeId !== param("nodeId"));
      return { allocIds, index: store.index ?? 0 };
    },
  }),
];
