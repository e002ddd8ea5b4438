import { expect, test } from "vitest";
import { parseEnvFile } from "../../../src/agent/template/env-file.ts";

test.each([
  ["A=a b  ", "a b"],
  [' export A = "x\\ny\\u00e9\\"" # c', 'x\nyé"'],
  ["A='a\\n\"b' ", 'a\\n"b'],
  ["A=a#b", "a"],
  ["A=a #b", "a"],
  ["A= # c", ""],
  ["A=a\"b c\"'d'", "ab cd"],
  ["A=$HOME\\n${B}", "$HOME\\n${B}"],
  ['A=  " a "  ', " a "],
  ['A=" a " b', " a  b"],
  ["A=a=b", "a=b"],
  ['A="\\ud83d\\ude00#"', "😀#"],
])("%s", (line, value) => {
  expect(parseEnvFile(line)).toEqual([["A", value]]);
});

test("a BOM, CRLF, blank lines and comments change nothing, and any name is ordinary", () => {
  expect(parseEnvFile('\ufeffa.b/c=1\r\n\r\n  # note\r\n__proto__="2"\r\n')).toEqual([
    ["a.b/c", "1"],
    ["__proto__", "2"],
  ]);
});

test.each([
  ["secret", "missing ="],
  ["1A=secret", "a name starts with"],
  ["A-B=secret", "a name starts with"],
  ["A=it's secret", "unmatched '"],
  ['A="secret\nb"', 'unmatched "'],
  ['A="secret\\q"', "an escape"],
])("%j is refused by line, without quoting it", (line, reason) => {
  const parse = () => parseEnvFile(`OK=1\n${line}`);
  expect(parse).toThrow(`line 2 of the output is not NAME=value: ${reason}`);
  expect(parse).not.toThrow("secret");
});
