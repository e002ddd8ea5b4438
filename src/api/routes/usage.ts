import { MAX_AGENT_BODY_BYTES } from "../../model/protocol/routes.ts";
import { usageReportSchema } from "../../model/protocol/usage.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import { type Route, route } from "../kit/route.ts";
import { jobRefOf } from "../reads/jobs.ts";

export const usageRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/job/:id{.+}/usage",
    summary: "Read the CPU and memory that a job's groups use, and have its nodes report them for a while",
    permission: allow.namespace("read-job"),
    handle: (call) => call.region.ask("jobUsage", jobRefOf(call)),
  }),
  route({
    method: "GET",
    path: "/drover/v1/node/:id/usage",
    summary: "Read the CPU and memory that a node uses, and have it report them for a while",
    permission: allow.node("read"),
    handle: ({ region, param }) => region.ask("nodeUsage", { nodeId: param("id") }),
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/usage",
    summary: "Report what a node and its tasks use",
    permission: allowNode.knownToRegion,
    body: usageReportSchema,
    maxBodyBytes: MAX_AGENT_BODY_BYTES,
    handle: ({ body, param, region }) => region.reportUsage(param("nodeId"), body),
  }),
];
