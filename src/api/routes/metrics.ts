import * as z from "zod";
import { demand } from "../auth/access.ts";
import { allow } from "../auth/allow.ts";
import { insteadOfJson } from "../kit/json-response.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { asJson, asPrometheus } from "../metrics/formats.ts";
import { awaitUsage, everything, type Sight, seesAnything, totals } from "../metrics/scrape.ts";

const NEEDS = "read-job in a namespace, node: read or agent: read";

async function sightOf({ store, access: { rights } }: Call): Promise<Sight> {
  const all = rights.isManagement ? [] : (await store.all("namespace")).map(({ record }) => record.name);
  const readable = all.filter((name) => rights.inNamespace(name, "read-job"));
  const readsAll = rights.isManagement || (readable.length > 0 && readable.length === all.length);
  return {
    nodes: rights.inArea("node", "read"),
    server: rights.inArea("agent", "read"),
    namespaces: readsAll ? null : readable,
  };
}

export const metricsRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/metrics",
    summary: "Read a region's totals as JSON, or the metrics of all its jobs, nodes and tasks for Prometheus",
    permission: { ...allow.anyToken, needs: NEEDS },
    query: z.object({
      format: z.enum(["prometheus", "json"]).default("json"),
      usage: z.enum(["true", "false"]).default("true").describe("With false, no node is asked what it uses."),
    }),
    async handle(call) {
      const { region, query } = call;
      const sight = await sightOf(call);
      demand(seesAnything(sight), `this needs ${NEEDS}`);
      if (query.format === "json") return asJson(await totals(region, sight));
      const withUsage = query.usage === "true";
      if (withUsage) await awaitUsage(region, sight);
      return insteadOfJson(await asPrometheus(everything(region, sight, withUsage)));
    },
  }),
];
