import * as z from "zod";
import { NAMESPACE_NAME } from "../../model/intention.ts";
import { block, textList } from "../../model/job/blocks/fields.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { metaField, nameOfBodyOrPath, textUpTo } from "../kit/bodies.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { namespaceToWire } from "../wire/configuration.ts";

const nameSchema = z.string().regex(NAMESPACE_NAME, "must be 1 to 128 letters, digits or -");

const MAX_WEIGHT = 1000;
const NO_NETWORK_MODES = "limiting a namespace's network modes is not supported";

const namespaceBody = block(
  {
    Name: nameSchema.optional(),
    Description: textUpTo(256),
    Meta: metaField,
    Quota: textUpTo(128),
    Weight: z.int().min(1).max(MAX_WEIGHT).optional(),
    Capabilities: block(
      { EnabledTaskDrivers: textList, DisabledTaskDrivers: textList },
      { refused: { EnabledNetworkModes: NO_NETWORK_MODES, DisabledNetworkModes: NO_NETWORK_MODES } },
    ).prefault({}),
  },
  {
    dropped: ["Hash", "CreateIndex", "ModifyIndex"],
    refused: {
      NodePoolConfiguration: "limiting a namespace's node pools is not supported",
      VaultConfiguration: "Vault clusters are not supported",
      ConsulConfiguration: "Consul clusters are not supported",
    },
  },
);

async function putNamespace({ body, region, param }: Call<unknown, z.infer<typeof namespaceBody>>): Promise<null> {
  const namespace = {
    name: nameOfBodyOrPath(nameSchema, body.Name, param("name")),
    description: body.Description,
    meta: body.Meta,
    quota: body.Quota || undefined,
    weight: body.Weight,
    enabledDrivers: body.Capabilities.EnabledTaskDrivers,
    disabledDrivers: body.Capabilities.DisabledTaskDrivers,
  };
  await region.execute("putNamespaces", { namespaces: [namespace] });
  return null;
}

export const namespaceRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/namespaces",
    summary: "List namespaces",
    permission: allow.anyToken,
    query: listQuery,
    watch: () => [watchKey.all("namespace")],
    handle: (call) =>
      listResponse(call, {
        kind: "namespace",
        selection: { keyPrefix: call.query.prefix },
        present: (rows) => rows.map((row) => namespaceToWire(row.record)),
      }),
  }),
  route({
    method: WRITE,
    path: "/v1/namespace",
    summary: "Write a namespace",
    permission: allow.management,
    body: namespaceBody,
    handle: putNamespace,
  }),
  route({
    method: WRITE,
    path: "/v1/namespace/:name",
    summary: "Write a namespace under its name",
    permission: allow.management,
    body: namespaceBody,
    handle: putNamespace,
  }),
  route({
    method: "GET",
    path: "/v1/namespace/:name",
    summary: "Read a namespace",
    permission: allow.knownNamespace,
    watch: ({ param }) => [watchKey.one("namespace", param("name"))],
    handle: async ({ store, param }) =>
      namespaceToWire(found(await store.get("namespace", param("name")), "Namespace")),
  }),
  route({
    method: "DELETE",
    path: "/v1/namespace/:name",
    summary: "Delete a namespace that has no live jobs or variables",
    permission: allow.management,
    handle: ({ region, param }) => region.execute("deleteNamespace", { name: param("name") }),
  }),
];
