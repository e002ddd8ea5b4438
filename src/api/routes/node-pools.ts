import * as z from "zod";
import { ALL_POOLS } from "../../model/configuration.ts";
import { block, boolean, oneOf, orNull } from "../../model/job/blocks/fields.ts";
import { poolNameSchema } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Empty } from "../../model/replies/fields.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Selection } from "../../store/selection.ts";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { metaField, nameOfBodyOrPath, textUpTo } from "../kit/bodies.ts";
import { byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { jobListing } from "../reads/jobs.ts";
import { nodeListing, nodeListQuery } from "../reads/nodes.ts";
import { poolToWire } from "../wire/configuration.ts";

const NO_BATCH_QUEUE =
  "batch_queue is not supported, as every pool has a queue already; shape it with jobs' priority, namespaces' weights, quotas and max_running";

const poolBody = block(
  {
    Name: poolNameSchema.optional(),
    Description: textUpTo(256),
    Meta: metaField,
    SchedulerConfiguration: block({
      SchedulerAlgorithm: orNull(oneOf("binpack", "spread")),
      MemoryOversubscriptionEnabled: orNull(boolean),
    }).prefault({}),
  },
  {
    dropped: ["Hash", "CreateIndex", "ModifyIndex"],
    refused: { NodeIdentityTTL: "node identities that expire are not supported", BatchQueueConfig: NO_BATCH_QUEUE },
  },
);

async function putPool({ access, body, region, param }: Call<unknown, z.infer<typeof poolBody>>): Promise<null> {
  const pool = {
    name: nameOfBodyOrPath(poolNameSchema, body.Name, param("name")),
    description: body.Description,
    meta: body.Meta,
    algorithm: body.SchedulerConfiguration.SchedulerAlgorithm,
    memoryOversubscription: body.SchedulerConfiguration.MemoryOversubscriptionEnabled,
  };
  demand(access.rights.onPool(pool.name, "write"), "this needs write on the node pool");
  await region.execute("putNodePools", { pools: [pool] });
  return null;
}

/** The region's refusal names a node or a job, which whoever may delete the pool need not be allowed to know of. */
async function deletePool({ access, region, param }: Call): Promise<Empty> {
  const name = param("name");
  try {
    return await region.execute("deleteNodePool", { name });
  } catch (error) {
    if (access.rights.isManagement || !(error instanceof Refusal) || error.status !== 400) throw error;
    throw new Refusal(400, `node pool "${name}" has nodes or non-terminal jobs, or is built in`);
  }
}

async function readPoolName({ store, param }: Call): Promise<string> {
  return found(await store.get("pool", param("name")), "node pool").name;
}

export const nodePoolRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/node/pools",
    summary: "List node pools",
    permission: allow.anyToken,
    query: listQuery,
    watch: () => [watchKey.all("pool")],
    handle: (call) =>
      listResponse(call, {
        kind: "pool",
        selection: { keyPrefix: call.query.prefix },
        present: (rows) => rows.map((row) => poolToWire(row.record)),
      }),
  }),
  route({
    method: WRITE,
    path: "/v1/node/pools",
    summary: "Write a node pool",
    permission: allow.pool("write"),
    body: poolBody,
    handle: putPool,
  }),
  route({
    method: WRITE,
    path: "/v1/node/pool/:name",
    summary: "Write a node pool under its name",
    permission: allow.pool("write"),
    body: poolBody,
    handle: putPool,
  }),
  route({
    method: "GET",
    path: "/v1/node/pool/:name",
    summary: "Read a node pool",
    permission: allow.pool("read"),
    watch: ({ param }) => [watchKey.one("pool", param("name"))],
    handle: async ({ store, param }) => poolToWire(found(await store.get("pool", param("name")), "node pool")),
  }),
  route({
    method: "DELETE",
    path: "/v1/node/pool/:name",
    summary: "Delete a node pool that has no nodes or jobs",
    permission: allow.pool("delete"),
    handle: deletePool,
  }),
  route({
    method: "GET",
    path: "/v1/node/pool/:name/nodes",
    summary: "List a pool's nodes",
    permission: allow.both(allow.pool("read"), allow.node("read")),
    query: nodeListQuery,
    watch: () => [watchKey.all("node")],
    async handle(call) {
      const pool = await readPoolName(call);
      const fields = pool === ALL_POOLS ? undefined : { pool };
      return listResponse(call, nodeListing(call, { ...byIdPrefix(call.query.prefix), order: "key", fields }));
    },
  }),
  route({
    method: "GET",
    path: "/v1/node/pool/:name/jobs",
    summary: "List the jobs that run in a pool",
    permission: allow.pool("read"),
    query: z.object({ ...listQuery.shape, namespace: z.string().default("*"), meta: flagParameter }),
    watch: () => [watchKey.all("job")],
    async handle(call) {
      const { prefix, meta } = call.query;
      const fields = { pool: await readPoolName(call) };
      const selection: Selection = { fields, namespaces: namespacesOf(call.query), namePrefix: prefix };
      return listResponse(call, jobListing(call, selection, meta));
    },
  }),
];
