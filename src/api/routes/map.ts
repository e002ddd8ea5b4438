import { watchKey } from "../../model/watch-keys.ts";
import { allow } from "../auth/allow.ts";
import { namespacesOf } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";

/** A token that reads nodes and no jobs still gets a map, on which all work is nameless. */
async function namedNamespaces(call: Call): Promise<string[] | null> {
  const { rights } = call.access;
  const asked = namespacesOf(call);
  if (rights.isManagement) return asked;
  const names = asked ?? (await call.store.all("namespace")).map(({ record }) => record.name);
  return names.filter((name) => rights.inNamespace(name, "read-job"));
}

export const mapRoutes: Route[] = [
  route({
    method: "GET",
    path: "/drover/v1/map",
    summary: "Outline every node, what runs on it, and the jobs that need attention",
    permission: allow.node("read"),
    watch: () => (["node", "allocation", "job", "deployment", "evaluation"] as const).map(watchKey.all),
    handle: async (call) => call.region.ask("clusterMap", { namespaces: await namedNamespaces(call) }),
  }),
];
