import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { HclError } from "../../src/hcl/error.ts";
import { FUNCTIONS } from "../../src/hcl/functions/library.ts";
import { parseJob } from "../../src/hcl/job/parse-job.ts";
import { parseDocument } from "../../src/hcl/parse-document.ts";
import { parsePolicy } from "../../src/hcl/policy/parse-policy.ts";
import { EXPRESSION_CASES, jobWith, valueIn } from "./expression-cases.ts";

const RUNS = { seed: 1, numRuns: 1500 };
const parse = (source) => parseJob(source, { filename: "j.hcl" });

/** Either a result that JSON can carry, or an error that points into the text. */
function expectResultOrRefusal(read, source) {
  let result: unknown;
  try {
    result = read(source);
  } catch (error) {
    if (!(error instanceof HclError)) throw error;
    expect(error.line).toBeLessThanOrEqual(source.split("\n").length);
    return;
  }
  JSON.stringify(result, (_, value) => {
    if (value === undefined || (typeof value === "number" && !Number.isFinite(value)))
      throw new Error(`Holds ${value}`);
    return value;
  });
}

const fragment = fc.oneof(
  fc.constantFrom(
    ...'{ } [ ] ( ) " ${ %{ ~} = => : ? , . ... * - ! \\ # /* for in if endif null 1 a var __proto__'.split(" "),
  ),
  fc.constantFrom("\n", " ", "<<E\n", "<<-E\n", "\nE\n", "\ud800", "namespace", "dynamic", "policy"),
  fc.string({ unit: "binary", maxLength: 2 }),
);

/** A valid text with a few stretches cut out or replaced. */
function damaged(texts) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(6), fc.option(fragment, { nil: "" })), {
    minLength: 1,
    maxLength: 3,
  });
  return fc.tuple(fc.constantFrom(...texts), edits).map(([text, changes]) =>
    changes.reduce((current, [place, length, inserted]) => {
      const start = place % (current.length + 1);
      return current.slice(0, start) + inserted + current.slice(start + length);
    }, text),
  );
}

test("any run of fragments gives a result or a refusal", () => {
  const soup = fc.array(fragment, { maxLength: 30 }).map((fragments) => fragments.join(""));
  fc.assert(
    fc.property(soup, (text) => {
      for (const read of [parse, parsePolicy, (source) => parseDocument(source, "d")])
        expectResultOrRefusal(read, text);
      expectResultOrRefusal(parse, jobWith(text));
    }),
    RUNS,
  );
});

test("a damaged job gives a result or a refusal", () => {
  const shop = readFileSync(new URL("fixtures/shop.nomad.hcl", import.meta.url), "utf8");
  const expressions = EXPRESSION_CASES.map(([expression]) => expression);
  const sources = fc.oneof(
    damaged([shop, '{"Job": {"ID": "a\\n", "N": [1.5e3, null]}}']),
    damaged(expressions).map((text) => jobWith(text)),
  );
  fc.assert(
    fc.property(sources, (source) => expectResultOrRefusal(parse, source)),
    RUNS,
  );
});

test("any function with any arguments gives a result or a refusal", () => {
  const argument = fc.constantFrom(
    ...[
      "null",
      "true",
      "0",
      "-1",
      "2",
      "0.5",
      "1e308",
      "-1e308",
      "99999999999999999999",
      "[]",
      "{}",
      "[null]",
      "[[1], 1]",
    ],
    ...[
      '""',
      '"a"',
      '"é😀"',
      '"1h"',
      '"(a)|b*"',
      '"%v %.99f %5d"',
      '"%.99e"',
      '"%.99g"',
      '"%[0]s"',
      '"%"',
      '"::/0"',
      '"10.0.0.0/8"',
    ],
    ...[
      '"9999-12-31T23:59:59Z"',
      '"a: &a [*a]"',
      '"? [1]\\n: .inf"',
      '["a", "b"]',
      "[1e308, 1e308]",
      "{a = {b = null}}",
      "toset([{}])",
    ],
  );
  for (const [name, { minArgs, maxArgs }] of FUNCTIONS) {
    if (name === "bcrypt") continue;
    const args = fc.array(argument, { minLength: minArgs, maxLength: Math.min(maxArgs, 3) });
    const property = fc.property(args, (list) => expectResultOrRefusal(parse, jobWith(`${name}(${list.join(", ")})`)));
    fc.assert(property, { ...RUNS, numRuns: 100 });
  }
});

test("any JSON value survives being written as HCL, and a trip through JSON or YAML", () => {
  const text = fc.string({ unit: "grapheme" }).map((value) => value.normalize("NFC"));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constant(null),
      fc.boolean(),
      fc.integer(),
      text,
      fc.array(tie("value"), { maxLength: 4 }),
      tie("object"),
    ),
    object: fc.dictionary(text, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  }));
  fc.assert(
    fc.property(value, (data) => {
      const written = JSON.stringify(data).replace(/([$%])\{/g, "$1$1{");
      const forms = `[${written}, jsondecode(jsonencode(${written})), yamldecode(yamlencode(${written}))]`;
      expect(valueIn(parse(jobWith(forms)))).toEqual([data, data, data]);
    }),
    { ...RUNS, numRuns: 300 },
  );
});
