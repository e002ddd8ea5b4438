import { type DiscoveryAnswer, discoveryRequestSchema } from "../../model/protocol/discovery.ts";
import { MAX_AGENT_BODY_BYTES } from "../../model/protocol/routes.ts";
import { allowNode } from "../auth/allow-node.ts";
import { type Route, route } from "../kit/route.ts";

export const discoveryRoutes: Route[] = [
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/discovery",
    summary: "Read what has changed among the services or nodes that a node follows",
    permission: allowNode.knownToRegion,
    body: discoveryRequestSchema,
    maxBodyBytes: MAX_AGENT_BODY_BYTES,
    async handle({ access, body, param, region }) {
      const hasAcls = access.caller.kind !== "local";
      const answer: DiscoveryAnswer = JSON.parse(await region.discover({ ...body, nodeId: param("nodeId"), hasAcls }));
      return { ...answer, index: region.index };
    },
  }),
];
