import * as z from "zod";
import { text } from "../../model/job/blocks/fields.ts";
import type { ClusterMap } from "../../model/replies/cluster-map.ts";
import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { permittedNamespaces } from "../auth/visibility.ts";
import { listQuery, wholeListResponse } from "../kit/listing.ts";
import { flagParameter, namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";

/** A token that reads nodes and no jobs still gets a map, on which all work is nameless. */
async function namedNamespaces(call: Call): Promise<{ namespaces: string[] | null; Readable: ClusterMap["Readable"] }> {
  const { rights } = call.access;
  const asked = namespacesOf(call);
  if (rights.isManagement) return { namespaces: asked, Readable: "all" };
  const names = asked ?? (await call.store.all("namespace")).map(({ record }) => record.name);
  const namespaces = names.filter((name) => rights.inNamespace(name, "read-job"));
  if (namespaces.length === 0) return { namespaces, Readable: "none" };
  return { namespaces, Readable: namespaces.length === names.length ? "all" : "some" };
}

function watchWork(): string[] {
  return (["node", "allocation", "job", "deployment", "evaluation"] as const).map(watchKey.all);
}

export const mapRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/map",
    summary: "Outline every node, what runs on it, and the jobs that need attention",
    permission: allow.node("read"),
    query: z.object({ node_id: text }),
    watch: watchWork,
    async handle(call) {
      const { namespaces, Readable } = await namedNamespaces(call);
      return { ...(await call.region.ask("clusterMap", { namespaces, nodeId: call.query.node_id })), Readable };
    },
  }),
  route({
    method: "GET",
    path: "/drover/v1/concerns",
    summary: "List the jobs that need attention, and why",
    permission: allow.listing("read-job"),
    query: listQuery.extend({ held: flagParameter }),
    watch: watchWork,
    async handle(call) {
      const namespaces = await permittedNamespaces(call, call.namespace, ["read-job"]);
      const concerns = await call.region.ask("concerns", { namespaces, onlyHeld: call.query.held });
      return wholeListResponse(call, concerns, ({ JobID }, prefix) => JobID.startsWith(prefix));
    },
  }),
];
