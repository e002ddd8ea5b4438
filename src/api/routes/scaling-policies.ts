import * as z from "zod";
import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ScalingPolicy, ScalingPolicyStub } from "../../model/replies/scaling.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Selection } from "../../store/selection.ts";
import { allow } from "../auth/allow.ts";
import { idStartsWith, listQuery, wholeListResponse } from "../kit/listing.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { withVersions } from "../reads/jobs.ts";
import { scalingPoliciesToWire } from "../wire/scaling-policy.ts";

const TO_LIST: NamespaceCapability[] = ["list-scaling-policies", "read-job"];
const TO_READ: NamespaceCapability[] = ["read-scaling-policy", "read-job"];

const policiesQuery = z.object({
  ...listQuery.shape,
  job: z.string().max(512).optional(),
  type: z.string().max(512).default(""),
});

/** Launches of periodic and parameterized jobs are left out: there may be very many, and they are not scaled. */
async function* policyPages(
  { store, access }: Call,
  selection: Selection,
  anyOf: readonly NamespaceCapability[],
): AsyncGenerator<ScalingPolicy[]> {
  for await (const page of store.pages("job", { ...selection, unshelved: true, fields: { parentId: "" } })) {
    const jobs = page
      .map(({ record }) => record)
      .filter(({ namespace }) => anyOf.some((capability) => access.rights.inNamespace(namespace, capability)));
    yield (await withVersions(store, jobs, scalingPoliciesToWire)).flat();
  }
}

async function readStubs(call: Call<z.infer<typeof policiesQuery>>): Promise<ScalingPolicyStub[]> {
  const { job, type } = call.query;
  const stubs: ScalingPolicyStub[] = [];
  for await (const page of policyPages(call, { namespaces: namespacesOf(call), name: job || undefined }, TO_LIST)) {
    for (const { Min: _min, Max: _max, Policy: _policy, ...stub } of page)
      if (stub.Type.startsWith(type)) stubs.push(stub);
  }
  return stubs;
}

export const scalingPolicyRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/scaling/policies",
    summary: "List the groups' scaling policies",
    permission: allow.listing(...TO_LIST),
    query: policiesQuery,
    watch: () => [watchKey.all("job")],
    handle: async (call) => wholeListResponse(call, await readStubs(call), idStartsWith),
  }),
  route({
    method: "GET",
    path: "/v1/scaling/policy/:id",
    summary: "Read a scaling policy",
    permission: allow.someNamespace(...TO_READ),
    watch: () => [watchKey.all("job")],
    async handle(call) {
      for await (const page of policyPages(call, {}, TO_READ)) {
        const policy = page.find(({ ID }) => ID === call.param("id"));
        if (policy) return policy;
      }
      throw new Refusal(404, "policy not found");
    },
  }),
];
