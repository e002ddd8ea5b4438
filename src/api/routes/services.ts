import * as z from "zod";
import { jobKey } from "../../model/job-record.ts";
import { keyOf } from "../../model/records.ts";
import { Refusal } from "../../model/refusal.ts";
import type { ServiceReply } from "../../model/replies/service.ts";
import { chooseInstances, registrationId } from "../../model/service-choice.ts";
import { isDiscoverable, type ServiceRegistration } from "../../model/service-registration.ts";
import { watchKey } from "../../model/watch-keys.ts";
import type { Selection } from "../../store/selection.ts";
import { summarizeServices } from "../../store/service-summaries.ts";
import { allow } from "../auth/allow.ts";
import type { JsonResponse } from "../kit/json-response.ts";
import { listQuery, listResponse, wholeListResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { wireService } from "../wire/service.ts";

const chooseParameter = z
  .string()
  .max(512)
  .regex(/^\d{1,9}\|./, "must be in the form '<number>|<key>'")
  .transform((text) => ({ count: Number.parseInt(text, 10), key: text.slice(text.indexOf("|") + 1) }));

/** `all` asks also for the instances that their checks or a restart hide. */
const instancesQuery = listQuery.extend({ all: flagParameter });

type InstancesCall = Call<z.infer<typeof instancesQuery>>;

function isListed({ query }: { query: Pick<InstancesCall["query"], "all"> }, instance: ServiceRegistration): boolean {
  return query.all || isDiscoverable(instance);
}

function watchNamespace({ namespace }: Pick<Call, "namespace">): string[] {
  return [namespace === "*" ? watchKey.all("service") : watchKey.inNamespace("service", namespace)];
}

function listInstances(call: InstancesCall, selection: Selection): Promise<JsonResponse<ServiceReply[]>> {
  return listResponse(call, {
    kind: "service",
    selection: { ...selection, namePrefix: call.query.prefix },
    keep: ({ record }) => isListed(call, record),
    present: (rows) => rows.map(({ record }) => wireService(record)),
  });
}

export const serviceRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/services",
    summary: "List the names and tags of services",
    permission: allow.services,
    query: instancesQuery,
    watch: watchNamespace,
    async handle(call) {
      const { filter, ...query } = call.query;
      // `nomad service info -filter` looks its service up here, and would take another if the filter hid that one.
      const isWanted = (instance: ServiceRegistration): boolean =>
        call.access.rights.readsServicesIn(instance.namespace) &&
        isListed(call, instance) &&
        (instance.name === query.prefix || (filter?.accepts(wireService(instance)) ?? true));
      const selection = { namespaces: namespacesOf(call), namePrefix: query.prefix };
      const namespaces = Array.from(
        await summarizeServices(call.store, selection, isWanted),
        ([namespace, services]) => ({
          Namespace: namespace,
          Services: services.map(({ name, tags }) => ({ ServiceName: name, Tags: tags })),
        }),
      );
      // The prefix and the filter have been applied to the instances.
      return wholeListResponse({ query, indent: call.indent }, namespaces, () => true);
    },
  }),
  route({
    method: "GET",
    path: "/v1/service/:name",
    summary: "List a service's instances, or a stable choice of them",
    permission: allow.services,
    query: instancesQuery.extend({ choose: chooseParameter.optional() }),
    watch: ({ namespace, param }) => [
      namespace === "*" ? watchKey.all("service") : watchKey.serviceNamed(namespace, param("name")),
    ],
    async handle(call) {
      const { choose } = call.query;
      const selection = { namespaces: namespacesOf(call), name: call.param("name") };
      if (choose === undefined) return listInstances(call, selection);
      const instances = (await call.store.all("service", selection)).map(({ record }) => record);
      const visible = instances.filter(
        (instance) => call.access.rights.readsServicesIn(instance.namespace) && isListed(call, instance),
      );
      const chosen = chooseInstances(visible, choose.count, choose.key);
      return listInstances(call, { keys: chosen.map((instance) => keyOf("service", instance)) });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/service/:name/:id",
    summary: "Take an instance out of the catalogue, until its allocation next reports a change",
    permission: allow.namespace("delete-service-registration"),
    async handle({ store, region, namespace, param }) {
      for await (const page of store.pages("service", { namespaces: [namespace], name: param("name") })) {
        const instance = page.find(({ record }) => registrationId(record) === param("id"));
        if (instance === undefined) continue;
        await region.execute("deleteService", { key: keyOf("service", instance.record) });
        return new Response();
      }
      throw new Refusal(404, "service registration not found");
    },
  }),
  route({
    method: "GET",
    path: "/v1/job/:id{.+}/services",
    summary: "List a job's service instances",
    permission: allow.namespace("read-job"),
    query: instancesQuery,
    watch: watchNamespace,
    async handle(call) {
      const job = { namespace: call.namespace, jobId: call.param("id") };
      if ((await call.store.get("job", jobKey(job))) === null) throw new Refusal(404, "job not found");
      return listInstances(call, { job });
    },
  }),
  route({
    method: "GET",
    path: "/v1/allocation/:id/services",
    summary: "List an allocation's service instances",
    permission: allow.allocation("read-job"),
    query: instancesQuery,
    watch: () => [watchKey.all("service")],
    async handle(call) {
      const allocation = await call.store.get("allocation", call.param("id"));
      if (allocation === null) throw new Refusal(404, "alloc not found");
      return listInstances(call, { keyPrefix: `${allocation.id}/` });
    },
  }),
];
