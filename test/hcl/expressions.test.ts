import { compareSync } from "bcryptjs";
import { describe, expect, test } from "vitest";
import { parseJob } from "../../src/hcl/job/parse-job.ts";
import { EXPRESSION_CASES, jobWith, valueIn } from "./expression-cases.ts";

const evaluate = (expression, options = {}) =>
  valueIn(parseJob(jobWith(expression), { filename: "j.hcl", ...options }));

test.each(EXPRESSION_CASES)("%j", (expression, value) => {
  expect(evaluate(expression)).toEqual(value);
});

test.each([
  [
    '[tostring(1), tonumber("1"), tobool("true"), toset([2, 1, 2]), tolist([1, "a"])]',
    ["1", 1, true, [1, 2], ["1", "a"]],
  ],
  ['[tomap({a = 1, b = "x"}), setsubtract([1, 2], [2]), sum([0.1, 0.2])]', [{ a: "1", b: "x" }, [1], 0.3]],
  ["reverse([1, 2])", [2, 1]],
  ['[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b")]', [true, false, true]],
  ['[alltrue([true, false]), anytrue([true, false]), length("héé"), index(["a", "b"], "b")]', [false, true, 3, 1]],
  ['[regex("[0-9]+", "a12"), regex("(?P<n>.)2", "a12"), regexall("(.)=", "a=b=")]', ["12", { n: "1" }, [["a"], ["b"]]]],
])("beyond Nomad: %s", (expression, value) => {
  expect(evaluate(expression)).toEqual(value);
});

test("bcrypt gives a hash of its text", () => {
  expect(compareSync("secret", evaluate('bcrypt("secret", 4)'))).toBe(true);
});

test.each([
  ["1 / 0", "divides by zero"],
  ['"a" + 1', 'Expected a number, but got "a"'],
  ['"a${null}"', "Expected a string, but got null"],
  ["{name = 1}.nmae", 'no attribute "nmae". Did you mean "name"?'],
  ["[1][1]", "no element 1 in a list of 1"],
  ['uper("a")', 'no function "uper". Did you mean "upper"?'],
  ["constructor(1)", 'no function "constructor"'],
  ["upper()", "upper(): Expected 1 argument, but got 0"],
  ["{for n in [1, 1] : n => n}", 'Two elements have the key "1"'],
  ['meta[upper("a")]', "takes only constant keys"],
  ['"${HOME:-/root}"', 'To keep "${" as text, write "$${"'],
  ['"%{ if true }"', "no %{ endif }"],
  ['"%{ endfor }"', "no directive is open"],
  [String.raw`"\d"`, "not a valid escape"],
  ["'a'", "Put strings in double quotes"],
  ["<<E\na", 'no closing line that holds only "E"'],
  ['regex_replace("a", "(", "")', "not a valid pattern"],
  ['jsondecode("[1,]")', "jsondecode(): At line 1, column 4"],
  ['yamldecode("a: [")', "Invalid YAML"],
  ['format("%d", 1.5)', "Expected a whole number"],
  ['cidrhost("10.0.0.0/30", 4)', "has no host 4"],
  ['timeadd("2021-02-30T00:00:00Z", "1h")', "Expected a time"],
])("%j is refused", (expression, message) => {
  expect(() => evaluate(expression)).toThrow(message);
});

describe("file functions", () => {
  const disk = new Map<string, string | Uint8Array>([
    ["conf/a.txt", "é ${kept}\n"],
    ["/home/me/key", new Uint8Array([255, 0])],
  ]);
  const access = {
    readFile: (path) => {
      if (!disk.has(path)) throw new Error("no such file");
      return disk.get(path);
    },
    listFiles: () => ["b.yml", "a.txt", "a+txt", "deep/er/c.txt"],
    workingDirectory: "/srv/jobs",
    homeDirectory: "/home/me",
  };

  test.each([
    ['file("conf/a.txt")', "é ${kept}\n"],
    ['filebase64("~/key")', "/wA="],
    ['[fileexists("conf/a.txt"), fileexists("none")]', [true, false]],
    [
      '[fileset("conf", "*.{txt,yml}"), fileset("conf", "**/[a-c].txt")]',
      [
        ["a.txt", "b.yml"],
        ["a.txt", "deep/er/c.txt"],
      ],
    ],
    ['[abspath("../x"), pathexpand("~/x")]', ["/srv/x", "/home/me/x"]],
  ])("%s", (expression, value) => {
    expect(evaluate(expression, access)).toEqual(value);
    expect(() => evaluate(expression)).toThrow("No files can be read here");
  });

  test("a missing or binary file is named as such", () => {
    expect(() => evaluate('file("none")', access)).toThrow('Cannot read "none": no such file');
    expect(() => evaluate('file("~/key")', access)).toThrow("not UTF-8");
  });
});
