import * as z from "zod";
import { requiredText, text } from "../../model/job/blocks/fields.ts";
import { Refusal } from "../../model/refusal.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { visibleNode } from "../auth/visibility.ts";
import { metaOf, writeBody } from "../kit/bodies.ts";
import { belongingTo, byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { wholeAllocationListing } from "../reads/allocations.ts";
import { found } from "../reads/found.ts";
import { nodeListing, nodeListQuery } from "../reads/nodes.ts";
import { formerNodeToWire, nodeMetaToWire, nodeToWire } from "../wire/node.ts";
import { nodesWrittenToWire } from "../wire/written.ts";

const nodeQuery = z.object({ node_id: text });

const metaChanges = metaOf(requiredText.max(4096).nullable())
  .refine((meta) => Object.keys(meta).length > 0, "must set or unset at least one key")
  .refine(
    (meta) => Object.keys(meta).every((key) => /^[\w-]+(\.[\w-]+)*$/.test(key) && key.length <= 256),
    "keys must be names of letters, digits, - and _, joined by dots",
  );

function requireNodeId(nodeId: string): string {
  if (nodeId === "") throw new Refusal(400, "invalid query: node_id: is required, as a Drover server is not a node");
  return nodeId;
}

export const nodeRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/nodes",
    summary: "List nodes",
    permission: allow.node("read"),
    query: nodeListQuery,
    watch: () => [watchKey.all("node")],
    handle: (call) => listResponse(call, nodeListing(call, { ...byIdPrefix(call.query.prefix), order: "key" })),
  }),
  route({
    method: "GET",
    path: "/v1/node/:id",
    summary: "Read a node",
    permission: allow.node("read"),
    watch: ({ param }) => [watchKey.one("node", param("id"))],
    handle: async ({ access, store, param }) =>
      nodeToWire(visibleNode(access.rights, found(await store.get("node", param("id")), "node"))),
  }),
  route({
    method: "GET",
    path: "/v1/node/:id/allocations",
    summary: "List a node's allocations, each with its job",
    permission: allow.node("read"),
    query: listQuery,
    watch: ({ param }) => [watchKey.allocationsOfNode(param("id"))],
    handle: (call) =>
      listResponse(call, wholeAllocationListing(call.store, belongingTo(call, { nodeId: call.param("id") }))),
  }),
  route({
    method: WRITE,
    path: "/v1/node/:id/evaluate",
    summary: "Evaluate the jobs that a node runs or could run",
    permission: allow.node("write"),
    handle: async ({ region, param }) =>
      nodesWrittenToWire(await region.execute("evaluateNode", { nodeId: param("id") }), region.index),
  }),
  route({
    method: WRITE,
    path: "/v1/node/:id/purge",
    summary: "Forget a node, revoke its credential, and replace its allocations",
    permission: allow.node("write"),
    async handle({ region, store, param }) {
      const order = { nodeId: param("id"), former: await store.get("formerNode", param("id")) };
      return nodesWrittenToWire(await region.execute("purgeNode", order), region.index);
    },
  }),
  route({
    method: "GET",
    path: "/drover/v1/nodes/collected",
    summary: "List the nodes that were collected while they were down, and that may still come back",
    permission: allow.node("read"),
    query: listQuery,
    handle: (call) =>
      listResponse(call, {
        kind: "formerNode",
        selection: byIdPrefix(call.query.prefix),
        keep: ({ record }) => !record.purged,
        present: (rows) => rows.map(({ record }) => formerNodeToWire(record)),
      }),
  }),
  route({
    method: "GET",
    path: "/v1/client/metadata",
    summary: "Read a node's static and dynamic metadata",
    permission: allow.node("read"),
    query: nodeQuery,
    handle: async ({ store, query }) =>
      nodeMetaToWire(found(await store.get("node", requireNodeId(query.node_id)), "node")),
  }),
  route({
    method: WRITE,
    path: "/v1/client/metadata",
    summary: "Set or unset a node's dynamic metadata",
    permission: allow.node("write"),
    query: nodeQuery,
    body: writeBody({ NodeID: text, Meta: metaChanges }),
    async handle({ store, region, query, body }) {
      const nodeId = requireNodeId(body.NodeID || query.node_id);
      await region.execute("applyNodeMeta", { nodeId, meta: body.Meta });
      return nodeMetaToWire(found(await store.get("node", nodeId), "node"));
    },
  }),
];
