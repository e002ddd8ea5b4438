import fc from "fast-check";
import { expect, test } from "vitest";
import { compileFilter, filterParameter } from "../../src/model/filter/filter.ts";

const item = {
  Name: "web-1",
  Priority: 50,
  Stop: false,
  ParentID: "",
  Periodic: null,
  Tags: ["a", "b"],
  Meta: { rack: "r1", "os.name": "debian" },
  Groups: [{ Name: "main" }],
};

test.each([
  ['Name == "web-1"', true],
  ["Name == `web-1`", true],
  ["Name != web", true],
  ["Priority == 50 and Stop == false", true],
  ['Priority == "50.0"', true],
  ['"a" in Tags and "c" not in Tags', true],
  ["rack in Meta", true],
  ["constructor in Meta", false],
  ['Name contains "eb" and Tags not contains "ab"', true],
  ['ParentID == "" and Periodic is not nil', false],
  ["ParentID is empty and Tags is not empty and Periodic is nil", true],
  ["Name matches `^web-\\d$`", true],
  ['Name not matches "eb"', false],
  ['Meta["os.name"] == debian and "/Meta/os.name" == debian', true],
  ['Groups.0.Name == main and Groups["0"].Name == main', true],
  ['Meta.missing == ""', false],
  ["Meta.missing != x and Periodic.Enabled != true", true],
  ["Stop == true and Stop == true or Priority == 50", true],
  ["Stop == true and (Stop == true or Priority == 50)", false],
  ["not Stop == true and not (Priority == 1)", true],
  ['Name == "and"', false],
  ['any Tags as tag { tag == "b" }', true],
  ['all Tags as tag { tag == "b" }', false],
  ["any Tags as i, tag { i == 1 and tag == b and Priority == 50 }", true],
  ["any Meta as key { key == rack } and not any Meta as _, value { value == rack }", true],
  ["all Groups as g { any g as key, value { key == Name and value == main } }", true],
  ["any Periodic as p { p == x } or all in Tags", false],
])("%s is %s", (source, expected) => {
  expect(compileFilter(source).accepts(item)).toBe(expected);
});

test.each([
  ["Name = web", "unexpected ="],
  ["Name ==", "found the end"],
  ["(Name == a", 'expected ")"'],
  ["Name == a Stop", 'found "Stop"'],
  ["any Tags as a { a == b", 'expected "}"'],
  ["any Tags as a { any Tags as b { a == b } }", 'must go through a field of "a"'],
  ["Name is blue", '"empty" or "nil"'],
  ['Name matches "("', "missing closing )"],
  [`${"(".repeat(40)}A == b${")".repeat(40)}`, "levels deep"],
  ["x".repeat(5000), "at most 4096"],
])("refuses %.30s", (source, cause) => {
  expect(filterParameter.safeParse(source).error?.issues[0]?.message).toContain(cause);
});

test("a misspelt field is refused rather than matching nothing", () => {
  expect(() => compileFilter("Nmae == web").accepts(item)).toThrow('no field "Nmae"');
});

test("any run of tokens compiles or is refused, and never throws", () => {
  const words = [
    "Name",
    "==",
    "!=",
    "in",
    "not",
    "is",
    "nil",
    "matches",
    "and",
    "(",
    ")",
    "[",
    "]",
    '"',
    "`",
    "\\",
    "*",
  ];
  const sources = fc.array(fc.constantFrom(...words), { maxLength: 12 }).map((tokens) => tokens.join(" "));
  fc.assert(
    fc.property(sources, (source) => {
      expect(() => filterParameter.safeParse(source)).not.toThrow();
    }),
    { seed: 1, numRuns: 500 },
  );
});
