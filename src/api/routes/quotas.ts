import * as z from "zod";
import { ALL_POOLS } from "../../model/configuration.ts";
import { DEVICE_NAME_FORMS, isDeviceName } from "../../model/device.ts";
import { block, integer, listOf, name, text } from "../../model/job/blocks/fields.ts";
import { poolNameSchema } from "../../model/protocol/registration.ts";
import { Refusal } from "../../model/refusal.ts";
import type { QuotaUsageReply } from "../../model/replies/quota.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { visibleQuotas } from "../auth/visibility.ts";
import { nameOfBodyOrPath, textUpTo } from "../kit/bodies.ts";
import { listQuery, nameStartsWith, wholeListResponse } from "../kit/listing.ts";
import { type Call, type Route, route, WRITE } from "../kit/route.ts";
import { found } from "../reads/found.ts";
import { amountsFromWire, quotaToWire, usageToWire } from "../wire/quota.ts";

const MAX_POOLS = 100;
const MAX_DEVICES = 100;

const nameSchema = z.string().regex(/^[a-zA-Z0-9-]{1,128}$/, "must be 1 to 128 letters, digits or -");
const limitField = integer(-(2 ** 31)).default(0);
const deviceLimit = block({ Name: name.refine(isDeviceName, DEVICE_NAME_FORMS), Count: integer(0) });
const AMOUNTS = {
  Cores: limitField,
  CPU: limitField,
  MemoryMB: limitField,
  MemoryMaxMB: limitField,
  SecretsMB: limitField,
  Devices: listOf(deviceLimit)
    .refine((devices) => devices.length <= MAX_DEVICES, `has more than the limit of ${MAX_DEVICES} devices`)
    .refine((devices) => new Set(devices.map(({ Name }) => Name)).size === devices.length, "has a device twice"),
};

const poolLimit = block(
  {
    NodePool: poolNameSchema.refine((pool) => pool !== ALL_POOLS, "holds no nodes; set the limit on the region itself"),
    ...AMOUNTS,
  },
  { refused: { Storage: "storage is not limited by node pool; limit it in the region itself" } },
);

const regionLimit = block({
  ...AMOUNTS,
  Storage: block({ VariablesMB: limitField, HostVolumesMB: limitField }).prefault({}),
  NodePools: listOf(poolLimit)
    .refine((pools) => pools.length <= MAX_POOLS, `has more than the limit of ${MAX_POOLS} node pools`)
    .refine((pools) => new Set(pools.map((each) => each.NodePool)).size === pools.length, "has a node pool twice"),
});

/** `VariablesLimit` is Nomad's older place for `Storage.VariablesMB`. */
const limit = block(
  { Region: text, RegionLimit: regionLimit.prefault({}), VariablesLimit: limitField },
  { dropped: ["Hash"] },
);

const quotaBody = block(
  { Name: nameSchema.optional(), Description: textUpTo(256), Limits: listOf(limit) },
  { dropped: ["Hash", "CreateIndex", "ModifyIndex"] },
);

async function putQuota({ body, region, param }: Call<unknown, z.infer<typeof quotaBody>>): Promise<null> {
  const foreign = body.Limits.find(({ Region }) => Region !== "" && Region !== region.name);
  if (foreign) {
    const cause = `this is region "${region.name}", which cannot enforce a limit for "${foreign.Region}"`;
    throw new Refusal(400, `invalid request: Limits: ${cause}; each region keeps its own quotas`);
  }
  if (body.Limits.length > 1) throw new Refusal(400, `invalid request: Limits: has region "${region.name}" twice`);

  const { RegionLimit, VariablesLimit } = body.Limits[0] ?? limit.parse({});
  const quota = {
    name: nameOfBodyOrPath(nameSchema, body.Name, param("name")),
    description: body.Description,
    amounts: amountsFromWire(RegionLimit),
    pools: RegionLimit.NodePools.map((each) => ({ pool: each.NodePool, amounts: amountsFromWire(each) })),
    variablesMb: RegionLimit.Storage.VariablesMB || VariablesLimit,
    hostVolumesMb: RegionLimit.Storage.HostVolumesMB || undefined,
  };
  await region.execute("putQuota", { quota });
  return null;
}

async function usagesOf({ region }: Call, names: readonly string[]): Promise<QuotaUsageReply[]> {
  return (await region.ask("quotaUsages", { names })).map((usage) => usageToWire(usage, region.name));
}

function watchUsage(): string[] {
  return (["quota", "namespace", "allocation", "variable", "volume"] as const).map(watchKey.all);
}

export const quotaRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/quotas",
    summary: "List quotas",
    permission: allow.anyToken,
    query: listQuery,
    watch: () => [watchKey.all("quota"), watchKey.all("namespace")],
    async handle(call) {
      const quotas = (await visibleQuotas(call)).map((quota) => quotaToWire(quota, call.region.name));
      return wholeListResponse(call, quotas, nameStartsWith);
    },
  }),
  route({
    method: WRITE,
    path: "/v1/quota",
    summary: "Write a quota",
    permission: allow.quota("write"),
    body: quotaBody,
    handle: putQuota,
  }),
  route({
    method: WRITE,
    path: "/v1/quota/:name",
    summary: "Write a quota under its name",
    permission: allow.quota("write"),
    body: quotaBody,
    handle: putQuota,
  }),
  route({
    method: "GET",
    path: "/v1/quota/:name",
    summary: "Read a quota",
    permission: allow.either(allow.quota("read"), allow.ownQuota),
    watch: ({ param }) => [watchKey.one("quota", param("name"))],
    handle: async ({ store, region, param }) =>
      quotaToWire(found(await store.get("quota", param("name")), "Quota"), region.name),
  }),
  route({
    method: "DELETE",
    path: "/v1/quota/:name",
    summary: "Delete a quota that no namespace names",
    permission: allow.quota("write"),
    handle: ({ region, param }) => region.execute("deleteQuota", { name: param("name") }),
  }),
  route({
    method: "GET",
    path: "/v1/quota-usages",
    summary: "List how much of each quota is in use",
    permission: allow.anyToken,
    query: listQuery,
    watch: watchUsage,
    async handle(call) {
      const names = (await visibleQuotas(call)).map(({ name }) => name);
      return wholeListResponse(call, await usagesOf(call, names), nameStartsWith);
    },
  }),
  route({
    method: "GET",
    path: "/v1/quota/usage/:name",
    summary: "Read how much of a quota is in use",
    permission: allow.either(allow.quota("read"), allow.ownQuota),
    watch: watchUsage,
    handle: async (call) => found((await usagesOf(call, [call.param("name")]))[0] ?? null, "Quota"),
  }),
];
