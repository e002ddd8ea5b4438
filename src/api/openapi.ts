import { z } from "zod";
import { jobSchema } from "../model/job/job.ts";
import { blockingQuery, commonQuery } from "./kit/parameters.ts";
import { type Method, methodsOf, type Route } from "./kit/route.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** In Hono's syntax: `:id`, or `:id{.+}` for one that may hold slashes. */
const PATH_PARAMETER = /:(\w+)(\{[^}]*\})?/g;

const REFUSAL = {
  description: "The text names the cause. A 429 has a Retry-After header. Only a 503 may have changed anything.",
  content: { "text/plain": { schema: { type: "string" } } },
};

/** What a schema accepts, as opposed to what it turns that into. */
function describe(schema: z.ZodType): JsonSchema {
  const { $schema: _dialect, ...described } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return described;
}

function parametersOf(route: Route): object[] {
  const inPath = [...route.path.matchAll(PATH_PARAMETER)].map(([, name, pattern]) => ({
    name,
    in: "path",
    required: true,
    description: pattern && "It may hold slashes.",
    schema: { type: "string" },
  }));
  const queries = [commonQuery, route.watch && blockingQuery, route.query]
    .flatMap((query) => query ?? [])
    .map(describe);
  const inQuery = queries.flatMap(({ properties = {}, required = [] }) =>
    Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
  );
  return [...inPath, ...new Map(inQuery.map((parameter) => [parameter.name, parameter])).values()];
}

function operationOf(route: Route, method: Method, path: string): object {
  const { summary, permission, body } = route;
  const schema = body && describe(body);
  return {
    operationId: `${method.toLowerCase()}${path.replace(/\W+/g, "_").replace(/_$/, "")}`,
    summary,
    description: `On a server with a root secret it needs ${permission.needs}.`,
    tags: [path.replace(/^(\/drover)?(\/v1)?\//, "").split("/")[0]],
    security: permission.isPublic ? [] : undefined,
    parameters: parametersOf(route),
    requestBody: schema && { required: schema.required !== undefined, content: { "application/json": { schema } } },
    responses: { "2XX": { description: "Success. Under /v1 the reply is Nomad's." }, default: REFUSAL },
  };
}

/** The API's description, made from the very schemas that check its requests. */
export function openApiDocument(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace(PATH_PARAMETER, "{$1}");
    for (const method of methodsOf(route)) {
      paths[path] = { ...paths[path], [method.toLowerCase()]: operationOf(route, method, path) };
    }
  }
  return {
    openapi: "3.1.0",
    info: { title: "Drover", version: "1", description: "Nomad's API under /v1, and Drover's own under /drover/v1." },
    security: [{ token: [] }, { bearer: [] }],
    components: {
      schemas: { Job: describe(jobSchema) },
      securitySchemes: {
        token: { type: "apiKey", in: "header", name: "X-Nomad-Token" },
        bearer: { type: "http", scheme: "bearer" },
      },
    },
    paths,
  };
}
