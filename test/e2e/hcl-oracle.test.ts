import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseJob } from "../../src/hcl/job/parse-job.ts";
import { EXPRESSION_CASES, jobWith, valueIn } from "../hcl/expression-cases.ts";

/** With -output, the nomad command only parses: it needs no server. */
function parseWithNomad(source, vars = {}) {
  const flags = Object.entries(vars).map(([name, value]) => `-var=${name}=${value}`);
  return JSON.parse(
    execFileSync("nomad", ["job", "run", "-output", ...flags, "-"], { input: source, encoding: "utf8" }),
  ).Job;
}

/** Nomad writes a field that is not set as null, "", 0 or false. */
function withoutUnset(value) {
  if (Array.isArray(value)) return value.map(withoutUnset);
  if (value === null || typeof value !== "object") return value;
  const fields = Object.entries(value).map(([key, field]) => [key, withoutUnset(field)]);
  return Object.fromEntries(
    fields.filter(([, field]) => field && (typeof field !== "object" || Object.keys(field).length > 0)),
  );
}

test.each(EXPRESSION_CASES)("Nomad agrees on %j", (expression, value) => {
  expect(valueIn(parseWithNomad(jobWith(expression)))).toEqual(value);
});

test.each([
  ["every-block", {}],
  ["shop", {}],
  ["shop", { stage: "live", memory: "333", services: '{"db": {"port": 5432, "replicas": 1, "tags": [1]}}' }],
])("%s with %j parses as in Nomad", (name, vars) => {
  const source = readFileSync(new URL(`../hcl/fixtures/${name}.nomad.hcl`, import.meta.url), "utf8");
  expect(withoutUnset(parseJob(source, { filename: name, vars }))).toEqual(withoutUnset(parseWithNomad(source, vars)));
});
