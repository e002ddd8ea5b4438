import { Validator } from "@seriousme/openapi-schema-validator";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { methodsOf } from "../../src/api/kit/route.ts";
import { ROUTES } from "../../src/api/route-table.ts";
import { REPLIES } from "../../src/model/replies/table.ts";
import { Cluster, type Json } from "../support/cluster.ts";

// Only the table is read here. The document comes from workerd.
vi.mock("cloudflare:workers", () => ({ DurableObject: class {} }));

let cluster: Cluster;
let document: Json;

beforeAll(async () => {
  cluster = await Cluster.start();
  document = await cluster.api("/drover/v1/openapi.json");
});
afterAll(() => cluster?.stop());

const operations = () =>
  Object.entries(document.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );

test("the document is valid OpenAPI 3.1", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
});

test("it keeps the rules that OpenAPI's own schema cannot check", () => {
  const shapes = Object.keys(document.paths).map((path) => path.replace(/\{\w+\}/g, "{}"));
  expect(new Set(shapes).size).toBe(shapes.length);
  expect(new Set(operations().map(({ operationId }) => operationId)).size).toBe(operations().length);
  for (const { path, parameters } of operations()) {
    const declared = parameters.filter((parameter) => parameter.in === "path").map(({ name }) => `{${name}}`);
    expect(declared).toEqual(path.match(/\{\w+\}/g) ?? []);
  }
});

test("it has every route of the table, and no other", () => {
  const shape = (path: string) => path.replace(/:\w+(\{.*?\})?|\{\w+\}/g, "*");
  const declared = ROUTES.flatMap((route) => methodsOf(route).map((method) => `${method} ${shape(route.path)}`));
  const described = operations().map(({ method, path }) => `${method} ${shape(path)}`);
  expect(described.sort()).toEqual(declared.sort());
});

test("it shows what the schemas accept", () => {
  const { requestBody } = document.paths["/v1/jobs"].put;
  expect(requestBody.content["application/json"].schema).toMatchObject({
    required: ["Job"],
    properties: { Job: { $ref: "#/components/schemas/Job" }, EvalPriority: { type: "integer", maximum: 100 } },
  });
  const task = document.components.schemas.Job.properties.TaskGroups.items.properties.Tasks.items;
  expect(task.properties).toMatchObject({ Driver: { type: "string" }, Env: { type: "object" } });
  expect(document.paths["/v1/jobs"].get.parameters.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["namespace", "index", "wait", "filter", "per_page"]),
  );
  expect(document.paths["/v1/agent/health"].get.security).toEqual([]);
});

test("it shows what each route gives", () => {
  const replies = (path: string, method = "get") => document.paths[path][method].responses;
  const json = (reply: Json) => reply.content["application/json"].schema;
  expect(json(replies("/v1/nodes")[200])).toEqual({ type: "array", items: { $ref: "#/components/schemas/NodeStub" } });
  expect(json(replies("/v1/job/{id}")[200])).toEqual({ $ref: "#/components/schemas/JobVersion" });
  expect(document.components.schemas.JobVersion.allOf).toMatchObject([
    { $ref: "#/components/schemas/Job" },
    { properties: { Status: { enum: ["pending", "running", "dead"] } } },
  ]);
  expect(Object.keys(replies("/v1/var/{path}", "delete"))).toEqual(["204", "409", "default"]);
  expect(replies("/v1/client/fs/cat/{id}")[200].content).toEqual({ "text/plain": {} });
});

test("the table of replies has no route that is not served", () => {
  const listed = Object.entries(REPLIES).flatMap(([path, { conflict: _conflict, ...byVerb }]) =>
    Object.keys(byVerb).map((method) => `${method} ${path.replace(/:(\w+)/g, "{$1}")}`),
  );
  const served = operations().map(({ method, path }) => `${method} ${path}`);
  expect(listed.sort()).toEqual(served.sort());
});
