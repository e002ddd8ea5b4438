import { expect, test } from "vitest";
import { parseDocument } from "../../src/hcl/parse-document.ts";

test("HCL and JSON give the same values", () => {
  const values = { size: 2, node_pool: { a: { meta: { "team.name": "web" } }, b: { tags: ["x"] } } };
  const source = 'size = 1 + 1\nnode_pool "a" {\n  meta { "team.name" = "web" }\n}\nnode_pool "b" { tags = ["x"] }';
  expect(parseDocument(source, "pool.hcl")).toEqual(values);
  expect(parseDocument(JSON.stringify(values), "pool.json")).toEqual(values);
});

test.each([
  ["meta {}\nmeta {}", 'pool.hcl:2:1: "meta" is set twice'],
  ["name = web", "put it in double quotes"],
  ['name = upper("a")', "Functions cannot be called here"],
])("%j is refused", (source, message) => {
  expect(() => parseDocument(source, "pool.hcl")).toThrow(message);
});
