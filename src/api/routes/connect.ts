import * as z from "zod";
import { hasExited } from "../../model/allocation.ts";
import { ANY, type Intention, NAMESPACE_NAME, SERVICE_NAME } from "../../model/intention.ts";
import { oneOf, requiredText } from "../../model/job/blocks/fields.ts";
import { sidecarsOf } from "../../model/job/sidecars.ts";
import { certificateRequestSchema } from "../../model/protocol/certificate.ts";
import { Refusal } from "../../model/refusal.ts";
import type { IntentionReply } from "../../model/replies/intention.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { allowNode } from "../auth/allow-node.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { groupOf } from "../auth/workloads.ts";
import { writeBody } from "../kit/bodies.ts";
import { listQuery, listResponse } from "../kit/listing.ts";
import { type Route, route } from "../kit/route.ts";
import { found } from "../reads/found.ts";

const PATH = "/drover/v1/intentions";

function nameOrAny(pattern: RegExp, noun: string): z.ZodString {
  return requiredText.refine((name) => name === ANY || pattern.test(name), `must be the name of a ${noun}, or "*"`);
}

const serviceName = nameOrAny(SERVICE_NAME, "service");
const namespaceName = nameOrAny(NAMESPACE_NAME, "namespace");

/** Whoever may submit a namespace's jobs decides what its services are open to anyway. */
const mayWrite = allow.namespace("submit-job");

function intentionToWire(intention: Intention): IntentionReply {
  return {
    Namespace: intention.namespace,
    Destination: intention.destination,
    SourceNamespace: intention.sourceNamespace,
    Source: intention.source,
    Action: intention.action,
    CreateIndex: intention.createIndex,
    ModifyIndex: intention.modifyIndex,
  };
}

export const connectRoutes: Route[] = [
  route({
    method: "GET",
    path: PATH,
    summary: "List the rules on who may call a namespace's services; a prefix is of the destination",
    permission: allow.listing("read-job"),
    query: listQuery,
    watch: () => [watchKey.all("intention")],
    handle: async (call) =>
      listResponse(call, {
        kind: "intention",
        selection: { namespaces: await permittedNamespaces(call, call.namespace, ["read-job"]) },
        keep: ({ record }) => record.destination.startsWith(call.query.prefix),
        present: (rows) => rows.map(({ record }) => intentionToWire(record)),
      }),
  }),
  route({
    method: "PUT",
    path: PATH,
    summary: "Allow or deny calls to a service of the namespace",
    permission: mayWrite,
    body: writeBody({
      Destination: serviceName,
      Source: serviceName,
      SourceNamespace: namespaceName.optional(),
      Action: oneOf("allow", "deny"),
    }),
    async handle({ body, namespace, region }) {
      const { Destination: destination, Source: source, SourceNamespace: sourceNamespace = namespace } = body;
      const rule = { namespace, destination, sourceNamespace, source, action: body.Action };
      return intentionToWire(await region.execute("putIntention", { rule }));
    },
  }),
  route({
    method: "DELETE",
    path: PATH,
    summary: "Delete a rule on who may call a service of the namespace",
    permission: mayWrite,
    query: z.object({ destination: serviceName, source: serviceName, source_namespace: namespaceName.optional() }),
    handle({ query, namespace, region }) {
      const { destination, source, source_namespace: sourceNamespace = namespace } = query;
      return region.execute("deleteIntention", { namespace, destination, sourceNamespace, source });
    },
  }),
  route({
    method: "POST",
    path: "/drover/v1/agent/:nodeId/certificate",
    summary: "Sign the certificate of a sidecar that the node runs",
    permission: allowNode.member,
    body: certificateRequestSchema,
    async handle(call) {
      const { body, store, param } = call;
      const alloc = await store.get("allocation", body.allocId);
      if (alloc?.nodeId !== param("nodeId") || hasExited(alloc)) {
        throw new Refusal(404, "this node runs no such allocation");
      }
      const sidecars = sidecarsOf(found(await groupOf(store, alloc), "group"));
      const { service } = found(
        sidecars.find((each) => each.service.Name === body.service),
        "sidecar",
      );
      const { signCertificate } = await import("../keyring/certificate-authority.ts");
      const identity = { namespace: alloc.namespace, name: service.Name };
      return signCertificate(call, identity, body.csr);
    },
  }),
];
