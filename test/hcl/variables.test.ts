import { expect, test } from "vitest";
import { parseJob } from "../../src/hcl/job/parse-job.ts";
import { jobWith, valueIn } from "./expression-cases.ts";

const read = (preamble, expression, inputs = {}) =>
  valueIn(parseJob(jobWith(expression, preamble), { filename: "j.hcl", ...inputs }));
const variable = (body, inputs = {}) => read(`variable "value" {\n${body}\n}`, "var.value", inputs);

test("a flag wins over files, a later file over an earlier, and those over the environment", () => {
  const declared = "variables {\na = 0\nb = 0\nc = 0\nd = 0\ne = 0\n}";
  const inputs = {
    envVars: { a: "1", b: "1", c: "1", d: "1", undeclared: "1" },
    varFiles: [
      { filename: "one.hcl", source: "\uFEFFb = 2\r\nc = 2\r\nd = 2" },
      { filename: "two.json", source: '{"c": 3, "d": 3}' },
    ],
    vars: { d: "4" },
  };
  expect(read(declared, "var", inputs)).toEqual({ a: 1, b: 2, c: 3, d: 4, e: 0 });
});

test.each([
  ["", "[1]", "[1]"],
  ["type = string", '"${a}"\r\n', '"${a}"\r\n'],
  ["type = number", "1.5", 1.5],
  ["type = bool", "false", false],
  ["type = list(string)", '["a", 1]', ["a", "1"]],
  ["type = set(number)", '[2, "1", 2]', [1, 2]],
  ["type = map(bool)", '{"a": "true"}', { a: true }],
  ["type = list(any)", '["a", 1]', ["a", "1"]],
  ["type = tuple([string, number])", '[1, "2"]', ["1", 2]],
  [
    "type = object({ a = string, b = optional(number, 5), c = optional(bool) })",
    "{a = 1, z = 2}",
    { a: "1", b: 5, c: null },
  ],
  ["default = 3", "4", 4],
  ['default = ["a"]', '["b", "c"]', ["b", "c"]],
])("with %j, --var value=%j", (body, text, value) => {
  expect(variable(body, { vars: { value: text } })).toEqual(value);
});

test("validation sees the final value", () => {
  const body = 'default = 0\nvalidation {\ncondition = var.value > 1\nerror_message = "Too few: ${var.value}."\n}';
  expect(variable(body, { vars: { value: "2" } })).toBe(2);
  expect(() => variable(body, { vars: { value: "1" } })).toThrow('Invalid value for the variable "value": Too few: 1.');
});

test.each([
  ["", {}, 'The variable "value" has no value'],
  [
    "default = 3",
    { vars: { value: "abc" } },
    '--var value:1:1: Wrong type for the variable "value". Expected a number',
  ],
  ["type = bool", { envVars: { value: "yes" } }, "NOMAD_VAR_value:1:1"],
  ["type = list(string)", { vars: { value: "[a]" } }, "put it in double quotes"],
  ["default = 3", { vars: { valeu: "1" } }, 'no variable "valeu". Did you mean "value"?'],
  ["default = 3", { varFiles: [{ filename: "v.hcl", source: "\nother = 1" }] }, "v.hcl:2:1: The job file declares no"],
  [
    "default = 3",
    { varFiles: [{ filename: "v.hcl", source: 'value = file("a")' }] },
    "Functions cannot be called here",
  ],
  [
    "type = list(object({ port = number }))\ndefault = [{ prot = 1 }]",
    {},
    'In element 0: The attribute "port" is required',
  ],
  ["type = strnig", {}, 'Did you mean "string"?'],
  ["defualt = 1", {}, 'Did you mean "default"?'],
])("%j with %j is refused", (body, inputs, message) => {
  expect(() => variable(body, inputs)).toThrow(message);
});

test("locals may come in any order, and hold runtime references", () => {
  expect(read('locals { a = "${local["b"]}!" }\nlocals { b = node.pool }', "local")).toEqual({
    a: "${node.pool}!",
    b: "${node.pool}",
  });
});

test.each([
  ["locals {\na = local.b\nb = local.a\n}", "1", 'The local value "a" depends on itself'],
  ["locals { a = 1 }\nlocals { a = 2 }", "1", "set twice"],
  ["locals { image = 1 }", "local.imgae", 'no local value "imgae". Did you mean "image"?'],
  ["variables { image = 1 }", "var.imgae", 'no variable "imgae". Did you mean "image"?'],
  ['variables { a = 1 }\nvariable "a" {}', "1", "already declared on line 1"],
])("%j and %s is refused", (preamble, expression, message) => {
  expect(() => read(preamble, expression)).toThrow(message);
});
