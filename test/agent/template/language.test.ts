import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bytesOf, textOf } from "../../../src/agent/template/language/bytes.ts";
import { formatFloat } from "../../../src/agent/template/language/float-format.ts";
import recorded from "../../fixtures/templates-rendered-by-nomad.json" with { type: "json" };
import { failure, output } from "./world.ts";

describe("the output is what Nomad 1.11.3 gave for the same data", () => {
  const world = {
    variables: { "app/one": { b: "2", a: "x<y", json: '{"n":1,"l":[1.5,"s",null]}' }, "app/two": { k: "v" } },
    services: [{ tags: ["b", "a"] }, { tags: ["b", "a"] }],
    env: { "attr.kernel.name": "linux", "node.unique.name": "a" },
  };
  test.each(recorded)("case %#", ({ template, output: expected }) => {
    expect(output(template, world)).toBe(expected);
  });
});

test("custom delimiters leave the usual ones as text", () => {
  const settings = { LeftDelim: "[[", RightDelim: "]]" };
  expect(output('{{ x }} [[- "a" -]] [[/* c */]]b', { settings })).toBe("{{ x }}ab");
});

test("an action may span CRLF lines, and trimming takes them", () => {
  expect(output("a\r\n{{- print\r\n 1 -}}\r\nb\r\n")).toBe("a1b\r\n");
});

test("error_on_missing_key turns a missing key into an error", () => {
  const world = { variables: { app: { a: "1" } }, settings: { ErrMissingKey: true } };
  expect(output('{{ (nomadVar "app").a }}', world)).toBe("1");
  expect(failure('{{ with nomadVar "app" }}{{ .b }}{{ end }}', world)).toBe('line 1, column 29: no entry for key "b"');
});

test("executeTemplate gives a defined template's output as a value", () => {
  expect(output('{{ define "x" }}<{{ . }}>{{ end }}a{{ executeTemplate "x" "b" | toUpper }}c')).toBe("a<B>c");
});

test.each([
  ["a\n {{ nope 1 }}", 'line 2, column 5: function "nope" is not defined'],
  ["{{ if false }}{{ toUper 1 }}{{ end }}", 'did you mean "toUpper"?'],
  ['{{ default "a" "" }}', 'did you mean "sprig_default"?'],
  ["{{ constructor }}", 'function "constructor" is not defined'],
  ['{{ plugin "sh" }}', 'function "plugin" is not supported'],
  ["x{{ if 1 }}", "line 1, column 5: this if has no end"],
  ["{{ end }}", 'line 1, column 4: unexpected "end"'],
  ["{{ if 1 }}{{ else }}{{ else }}{{ end }}", 'unexpected "else"'],
  ["\n\n{{ 1 ", "line 3, column 1: unclosed action"],
  ['{{ "a }}', "unterminated quoted string"],
  ["{{/* a }}", "unclosed comment"],
  ["{{ (1 }}", "unclosed parenthesis"],
  ["{{ }}", "missing value"],
  ["{{ 09 }}", "bad number 09"],
  ["{{ 9223372036854775808 }}", "bad number"],
  ['{{ "\\q" }}', "unknown escape \\q"],
  ["{{ if 1 }}{{ $x := 1 }}{{ end }}{{ $x }}", "undefined variable $x"],
  ['{{ $x := 1 }}{{ define "a" }}{{ $x }}{{ end }}', "undefined variable $x"],
  ["{{ break }}", "break outside a range"],
  ["{{ 1 2 }}", "only a function can be given arguments"],
  ["{{ toUpper 1 }}", "line 1, column 4: toUpper: expected string, got int"],
  ["{{ toUpper }}", "wrong number of arguments: want 1, got 0"],
  ['{{ eq 1 "1" }}', "incompatible types for comparison: int and string"],
  ["{{ index (sprig_list 1) 1 }}", "index out of range: 1"],
  ['{{ range "a" }}{{ end }}', "range cannot iterate over string"],
  ['{{ template "no" }}', 'no template is named "no"'],
  ["{{ scratch.constructor }}", "Scratch has no field constructor"],
  ["{{ divide 0 1 }}", "division by zero"],
])("%j fails with %j", (source, reason) => {
  expect(failure(source)).toContain(reason);
});

test.each([
  ["a long loop", "{{ range 9000000000 }}{{ end }}", /rendering takes more than/],
  ["endless recursion", '{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', /more than 100 deep/],
  ["deep parentheses", `{{ ${"(".repeat(5000)}1${")".repeat(5000)} }}`, /nested more than 100 deep/],
  ["deep blocks", "{{ if 1 }}".repeat(5000), /nested more than 100 deep/],
  ["much output", '{{ $x := sprig_repeat 1000000 "a" }}{{ range 99 }}{{ $x }}{{ end }}', /limit of 16777216 bytes/],
  ["a doubling text", '{{ $x := "a" }}{{ range 99 }}{{ $x = print $x $x }}{{ end }}', /limit of 16777216 bytes/],
  ["a doubling list", "{{ $x := 1 }}{{ range 60 }}{{ $x = sprig_list $x $x }}{{ end }}{{ toJSON $x }}", /elements/],
  ["a map inside itself", '{{ $x := sprig_dict }}{{ sprig_set $x "x" $x }}', /nested more than 100 deep/],
  ["a huge list", "{{ loop 9000000000 }}", /limit of 1000000 elements/],
  ["a costly match", '{{ regexMatch "(a|b){1000}" (sprig_repeat 9000000 "a") }}', /too long for this pattern/],
  ["a huge width", '{{ printf "%999999999d" 1 }}', /width or precision/],
])("%s is stopped by a limit", (_, source, reason) => {
  expect(failure(source)).toMatch(reason);
});

test("any jumble of tokens gives an output, or an error with its position", () => {
  const tokens = "{{ }} {{- -}} if else end range with $x := = , ( ) | . .a 1 'a' \"s\" nil len and define block /* */";
  const jumbles = fc.array(fc.constantFrom(" ", ...tokens.split(" ")), { maxLength: 14 });
  const isExplained = (parts: string[]) => {
    const source = `{{ ${parts.join(" ")} }}`;
    return typeof output(source) === "string" || /^line 1, column \d+: /.test(failure(source));
  };
  fc.assert(fc.property(jumbles, isExplained), { seed: 1, numRuns: 300 });
});

test("any bytes survive as a template's text", () => {
  const survives = (bytes: Uint8Array) => bytesOf(textOf(Buffer.from(bytes))).equals(bytes);
  fc.assert(fc.property(fc.uint8Array(), survives), { seed: 1 });
  expect(bytesOf("\u{10080}").toString()).toBe("\u{10080}");
});

test("the shortest form of a float reads back as the same float", () => {
  const floats = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(floats, (value) => Object.is(Number(formatFloat(value, "g")), value)),
    { seed: 1 },
  );
});
