import { expect, test } from "vitest";
import { HclLimitError } from "../../src/hcl/error.ts";
import { parseJob } from "../../src/hcl/job/parse-job.ts";
import { jobWith, valueIn } from "./expression-cases.ts";

const parse = (source) => parseJob(source, { filename: "j.hcl" });

/** Locals l0 to lN, each made from the one before. */
function chain(length, first, next) {
  const lines = Array.from({ length }, (_, index) => `l${index + 1} = ${next(`local.l${index}`)}`);
  return jobWith(`local.l${length}`, `locals {\nl0 = ${first}\n${lines.join("\n")}\n}`);
}

const withBig = (expression) =>
  jobWith(expression, 'locals { big = format("%01000s", "") }\nlocals { huge = replace(local.big, "0", local.big) }');
const dynamic = (type, content) =>
  `dynamic "${type}" {\nfor_each = range(1000)\nlabels = ["a"]\ncontent {\n${content}\n}\n}`;
const aliases = Array.from({ length: 40 }, (_, index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}]`);

test.each([
  ["a long file", () => `#${"x".repeat(3_000_000)}`, "longer than"],
  ["a long list", () => jobWith("1,".repeat(900_000)), "tokens"],
  ["nested blocks", () => "a {\n".repeat(10_000), "nested deeper"],
  ["nested brackets", () => jobWith("([{a=".repeat(10_000)), "nested deeper"],
  ["nested strings", () => jobWith('"${'.repeat(10_000)), "nested deeper"],
  ["nested directives", () => jobWith(`"${"%{if true}".repeat(10_000)}"`), "nested deeper"],
  ["nested JSON", () => `{"a":${"[".repeat(10_000)}`, "nested deeper"],
  ["repeated negation", () => jobWith("!".repeat(10_000)), "nested deeper"],
  ["repeated conditions", () => jobWith("a ? 1 : ".repeat(10_000)), "nested deeper"],
  ["repeated splats", () => jobWith(`a${"[*]".repeat(10_000)}`), "nested deeper"],
  ["a long sum", () => jobWith(`${"1 + ".repeat(50_000)}1`), "depends on more"],
  ["many labels", () => `a ${"b ".repeat(10_000)}{}`, "labels"],
  ["a long number", () => jobWith("9".repeat(10_000)), "number is longer"],
  ["a long range", () => jobWith("range(1e9)"), "1024 numbers"],
  ["a range that never advances", () => jobWith("range(1e300, 1e301)"), "1024 numbers"],
  [
    "nested loops",
    () => jobWith("[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1 if false]]]"),
    "steps",
  ],
  [
    "loops inside try",
    () => jobWith('try("%{for a in range(999)}%{for b in range(999)}%{endfor}%{endfor}", 1)'),
    "steps",
  ],
  ["hidden errors", () => jobWith("[for a in range(1000) : [for b in range(1000) : can(a.b)]]"), "steps"],
  ["a doubling string", () => chain(60, '"x"', (last) => `"\${${last}}\${${last}}"`), "larger than"],
  ["a doubling list", () => chain(60, "1", (last) => `[${last}, ${last}]`), "larger than"],
  ["a deepening list", () => chain(100, "1", (last) => `[${last}]`), "nested deeper"],
  ["replace", () => withBig('replace(local.huge, "0", local.big)'), "larger than"],
  ["join", () => withBig("join(local.huge, range(1000))"), "larger than"],
  ["indent", () => jobWith('indent(1e12, "a\\nb")'), "larger than"],
  ["format", () => jobWith('format("%99999999s", "")'), "larger than"],
  ["setproduct", () => jobWith("setproduct(range(1000), range(1000), range(1000))"), "larger than"],
  ["repeated hashing", () => withBig("[for n in range(1000) : sha512(local.huge)]"), "steps"],
  ["a costly pattern", () => withBig('regex_replace(local.huge, "(0|00){1000}x", "")'), "steps"],
  ["a costly bcrypt", () => jobWith('bcrypt("a", 31)'), "cost"],
  ["YAML aliases", () => jobWith(`yamldecode(<<E\na0: &a0 1\n${aliases.join("\n")}\nE\n)`), "steps"],
  ["nested dynamic blocks", () => `job "j" {\n${dynamic("group", dynamic("task", ""))}\n}`, "20000 blocks"],
  [
    "large dynamic blocks",
    () => `job "j" {\n${dynamic("task", `user = "${"x".repeat(10_000)}"`)}\n}`,
    "expands to more",
  ],
  ["secrets handed down", () => `job "j" {\n${dynamic("task", "")}\n${dynamic("secret", "")}\n}`, "expands to more"],
])("%s is refused", (_, source, message) => {
  const refusal = expect.toSatisfy((error) => error instanceof HclLimitError && error.message.includes(message));
  expect(() => parse(source())).toThrow(refusal);
});

test("the deepest expression allowed fits on the call stack", () => {
  const lines = Array.from({ length: 1000 }, (_, index) => `l${index} = try("\${upper(local.l${index + 1})}a")`);
  expect(() => parse(jobWith("1", `locals {\n${lines.join("\n")}\n}`))).toThrow("depends on more");
});

test("a pattern that makes other engines backtrack is answered", () => {
  expect(valueIn(parse(jobWith(`regex_replace("${"a".repeat(60)}", "(a+)+b", "")`)))).toHaveLength(60);
});

test("a large but ordinary job is within the limits", () => {
  const task = `driver = "docker"\nenv = {for n in range(20) : "V\${n}" => "\${task.key}-\${n}"}\ntemplate {\ndata = <<E\n${"a line\n".repeat(200)}E\n}`;
  expect(parse(`job "j" {\n${dynamic("task", task)}\n}`).TaskGroups).toHaveLength(1000);
});
