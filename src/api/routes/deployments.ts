import { flag, textList } from "../../model/job/blocks/fields.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { writeBody } from "../kit/bodies.ts";
import { belongingTo, byIdPrefix, listQuery, listResponse } from "../kit/listing.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { allocationListing } from "../reads/allocations.ts";
import { found } from "../reads/found.ts";
import { deploymentToWire } from "../wire/deployment.ts";
import { deploymentWrittenToWire } from "../wire/written.ts";

export const deploymentRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/deployments",
    summary: "List deployments",
    permission: allow.listing("read-job"),
    query: listQuery,
    watch: () => [watchKey.all("deployment")],
    handle: (call) =>
      listResponse(call, {
        kind: "deployment",
        selection: { ...byIdPrefix(call.query.prefix), namespaces: namespacesOf(call) },
        present: (rows) => rows.map((row) => deploymentToWire(row.record)),
      }),
  }),
  route({
    method: "GET",
    path: "/v1/deployment/:id",
    summary: "Read a deployment",
    permission: allow.deployment("read-job"),
    watch: ({ param }) => [watchKey.one("deployment", param("id"))],
    handle: async ({ store, param }) =>
      deploymentToWire(found(await store.get("deployment", param("id")), "deployment")),
  }),
  route({
    method: "GET",
    path: "/v1/deployment/allocations/:id",
    summary: "List a deployment's allocations",
    permission: allow.deployment("read-job"),
    query: listQuery,
    watch: () => [watchKey.all("allocation")],
    async handle(call) {
      const deployment = await call.store.get("deployment", call.param("id"));
      if (deployment === null) return [];
      const fields = { deploymentId: deployment.id };
      return listResponse(call, allocationListing(call.store, belongingTo(call, { job: deployment, fields })));
    },
  }),
  route({
    method: WRITE,
    path: "/v1/deployment/promote/:id",
    summary: "Promote a deployment's canaries",
    permission: allow.deployment("promote-deployment"),
    body: writeBody({ All: flag, Groups: textList }).refine(
      (body) => body.All || body.Groups.length > 0,
      "set All, or name the Groups to promote",
    ),
    async handle({ body, region, param }) {
      const groups = body.All ? "all" : body.Groups;
      const written = await region.execute("promoteDeployment", { deploymentId: param("id"), groups });
      return deploymentWrittenToWire(written, region.index);
    },
  }),
  route({
    method: WRITE,
    path: "/v1/deployment/fail/:id",
    summary: "Fail a deployment, which reverts the job if it asks for that",
    permission: allow.deployment("fail-deployment"),
    body: writeBody({}),
    handle: async ({ region, param }) =>
      deploymentWrittenToWire(await region.execute("failDeployment", { deploymentId: param("id") }), region.index),
  }),
  route({
    method: WRITE,
    path: "/v1/deployment/pause/:id",
    summary: "Pause or resume a deployment",
    permission: allow.deployment("pause-deployment"),
    body: writeBody({ Pause: flag }),
    async handle({ body, region, param }) {
      const written = await region.execute("pauseDeployment", { deploymentId: param("id"), pause: body.Pause });
      return deploymentWrittenToWire(written, region.index);
    },
  }),
  route({
    method: WRITE,
    path: "/v1/deployment/allocation-health/:id",
    summary: "Set the health of a deployment's allocations by hand",
    permission: allow.deployment("set-alloc-health-deployment"),
    body: writeBody({ HealthyAllocationIDs: textList, UnhealthyAllocationIDs: textList }).refine(
      (body) => body.HealthyAllocationIDs.length + body.UnhealthyAllocationIDs.length > 0,
      "give HealthyAllocationIDs or UnhealthyAllocationIDs",
    ),
    async handle({ body, region, param }) {
      const written = await region.execute("setAllocationHealth", {
        deploymentId: param("id"),
        healthyIds: body.HealthyAllocationIDs,
        unhealthyIds: body.UnhealthyAllocationIDs,
      });
      return deploymentWrittenToWire(written, region.index);
    },
  }),
];
