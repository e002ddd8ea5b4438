import * as z from "zod";
import { jobSchema } from "../model/job/job.ts";
import type { OtherReply } from "../model/replies/other-reply.ts";
import type { Method } from "../model/replies/table.ts";
import { REPLIES, type RouteReplies } from "../model/replies/table.ts";
import { blockingQuery, commonQuery } from "./kit/parameters.ts";
import { methodsOf, type Route } from "./kit/route.ts";
import { mapValues } from "./wire/values.ts";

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

/** Describes replies, and gathers the schemas that have names, which the document lists once. */
class Responses {
  readonly named: Record<string, JsonSchema> = {};

  of(route: Route, method: Method): object {
    const table: Record<string, RouteReplies> = REPLIES;
    const { [method]: reply, conflict } = table[route.path.replace(PATH_PARAMETER, ":$1")] ?? {};
    if (reply === undefined) throw new Error(`${method} ${route.path} is not in the table of replies`);
    const conflicts = conflict &&
      method !== "GET" && { 409: this.#json("The check-and-set index is wrong, or another has the lock.", conflict) };
    return { ...this.#success(reply), ...conflicts, default: REFUSAL };
  }

  #success(reply: z.ZodType | OtherReply): object {
    if (reply instanceof z.ZodType) return { 200: this.#json("Success.", reply) };
    const { status, description, content } = reply;
    return { [status]: { description, content: content && mapValues(content, (piece) => this.#media(piece)) } };
  }

  #json(description: string, schema: z.ZodType): object {
    return { description, content: { "application/json": this.#media(schema) } };
  }

  #media(schema: z.ZodType | null): object {
    if (schema === null) return {};
    // Inside a list, a schema that has a name becomes a reference, as it would not at the root.
    const text = JSON.stringify(describe(z.array(schema))).replaceAll("#/$defs/", "#/components/schemas/");
    const { items, $defs } = JSON.parse(text);
    Object.assign(this.named, $defs);
    return { schema: items };
  }
}

function operationOf(route: Route, method: Method, path: string, responses: Responses): object {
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
    responses: responses.of(route, method),
  };
}

/** The API's description, made from the very schemas that check its requests and type its replies. */
export function openApiDocument(routes: readonly Route[]): { openapi: string; [section: string]: unknown } {
  const responses = new Responses();
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace(PATH_PARAMETER, "{$1}");
    for (const method of methodsOf(route)) {
      paths[path] = { ...paths[path], [method.toLowerCase()]: operationOf(route, method, path, responses) };
    }
  }
  return {
    openapi: "3.1.0",
    info: { title: "Drover", version: "1", description: "Nomad's API under /v1, and Drover's own under /drover/v1." },
    security: [{ token: [] }, { bearer: [] }],
    components: {
      schemas: { Job: describe(jobSchema), ...responses.named },
      securitySchemes: {
        token: { type: "apiKey", in: "header", name: "X-Nomad-Token" },
        bearer: { type: "http", scheme: "bearer" },
      },
    },
    paths,
  };
}
