import { expect, test } from "vitest";
import { compileOperator } from "../../../src/model/job/operators.ts";

// Each result is what Nomad 1.11.3 gives for a node with the left side as its metadata.
test.each<[string | undefined, string, string | undefined, boolean]>([
  ["abc", "=", "abc", true],
  ["10", "==", "10.0", false],
  [undefined, "is", undefined, false],
  [undefined, "!=", "abc", true],
  ["", "!=", undefined, false],
  ["abc", "not", "abc", false],
  ["10", "<", "9", false],
  ["2.5", "<", "1e2", true],
  ["10", "<", "b", true],
  ["2.5", "<=", "2.50", true],
  ["9007199254740993", ">", "9007199254740992", true],
  [undefined, ">=", "9", false],
  ["abc", "regexp", "(?i)B", true],
  ["abc", "regexp", "^b", false],
  ["abc", "regexp", "(", false],
  ["1.5.0", "version", "~> 1.2", true],
  ["1.5.0", "version", "~> 1.4.0", false],
  ["10", "version", "~> 1", true],
  ["1.5.0", "version", "!= 1.5", false],
  ["1.2.3.4", "version", ">= 1.2.3.3, < 1.2.4", true],
  ["1.5.0-beta.2", "version", "< 2", false],
  ["1.5.0-beta.2", "version", "> 1.0.0-a", false],
  ["1.5.0-beta.2", "version", ">= 1.5.0-beta.10", false],
  ["1.5.0rc1", "version", "<= 1.5.0-rc2", true],
  ["abc", "version", "< 2", false],
  ["1.5.0-beta.2", "semver", "> 1.0.0", true],
  ["1.5.0-beta.2", "semver", "< 1.5.0", true],
  ["a, b,c", "set_contains", "a,b", true],
  ["a, b,c", "set_contains_all", "a,d", false],
  ["a, b,c", "set_contains_any", "d, c", true],
  ["", "is_set", "", true],
  [undefined, "is_set", "", false],
  [undefined, "is_not_set", "", true],
])("%j %s %j is %s", (left, operand, right, holds) => {
  expect(compileOperator(operand)(left, right)).toBe(holds);
});

test("a compiled operator follows a right side that differs from node to node", () => {
  const matches = compileOperator("regexp");
  expect([matches("a", "^a"), matches("a", "^b"), matches("b", "^b")]).toEqual([true, false, true]);
});

test("a pattern that would backtrack for ever still gets an answer", () => {
  expect(compileOperator("regexp")(`${"a".repeat(10_000)}!`, "^(a+)+$")).toBe(false);
});
