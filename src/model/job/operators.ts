import { RE2JS } from "re2js";
import { MAX_EXPANDED_REGEXP_LENGTH, MAX_PATTERN_LENGTH } from "./limits.ts";
import { compileVersionRange, ORDERINGS, type VersionDialect } from "./version-range.ts";

/** Compares the two sides of a constraint or an affinity. `undefined` is an attribute that the node does not have. */
export type Operator = (left: string | undefined, right: string | undefined) => boolean;

type Test = (left: string) => boolean;

/** Turns a right side into a test of left sides, or into the reason why it is malformed. */
type Compiler = (right: string) => Test | string;

const COMPILERS = new Map<string, Compiler>([
  ["=", equalTo],
  ["==", equalTo],
  ["is", equalTo],
  ...[...ORDERINGS].map(([operand, holds]): [string, Compiler] => [
    operand,
    (right) => (left) => holds(compareValues(left, right)),
  ]),
  ["regexp", matching],
  ["version", (right) => withinRange(right, "version")],
  ["semver", (right) => withinRange(right, "semver")],
  ["set_contains", (right) => containing(right, "every")],
  ["set_contains_all", (right) => containing(right, "every")],
  ["set_contains_any", (right) => containing(right, "some")],
]);

/** The operators that can hold for an attribute that is not set. */
const ON_UNSET = new Map<string, Operator>([
  ["!=", (left = "", right = "") => left !== right],
  ["not", (left = "", right = "") => left !== right],
  ["is_set", (left) => left !== undefined],
  ["is_not_set", (left) => left === undefined],
]);

/** Every operator but `distinct_hosts` and `distinct_property`, which look at allocations and not at one node. */
export const OPERANDS: readonly string[] = [...COMPILERS.keys(), ...ON_UNSET.keys()];

/** The result remembers its last right side in parsed form, so keep one for each constraint. */
export function compileOperator(operand: string): Operator {
  const direct = ON_UNSET.get(operand);
  if (direct) return direct;
  const compile = COMPILERS.get(operand);
  if (!compile) throw new Error(`"${operand}" is not an operator that compares two values`);

  let last: { right: string; test: Test | string } | undefined;
  return (left, right) => {
    if (left === undefined || right === undefined) return false;
    if (last?.right !== right) last = { right, test: compile(right) };
    return typeof last.test === "function" && last.test(left);
  };
}

/** Why `right` can match nothing under `operand`, or null if it is well formed. */
export function rightSideFault(operand: string, right: string): string | null {
  const test = COMPILERS.get(operand)?.(right);
  return typeof test === "string" ? test : null;
}

function equalTo(right: string): Test {
  return (left) => left === right;
}

const INTEGER = /^[+-]?\d{1,19}$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

function compareValues(left: string, right: string): number {
  // Sizes in bytes and times in nanoseconds can exceed what a double holds exactly.
  if (INTEGER.test(left) && INTEGER.test(right)) return Number(BigInt(left) - BigInt(right));
  if (DECIMAL.test(left) && DECIMAL.test(right)) return Number(left) - Number(right);
  if (left === right) return 0;
  return left < right ? -1 : 1;
}

const TOO_LONG = `is longer than the limit of ${MAX_PATTERN_LENGTH} characters`;

/** RE2 refuses a repetition, or a nest of them, with more copies than this. */
const MAX_RE2_COPIES = 1000;

/** An upper bound on a pattern's length with its counted repetitions written out, which is what compiling it costs. */
export function expandedLength(pattern: string): number {
  let length = pattern.length;
  let copies = 1;
  for (const [, repeatsGroup, min, max] of pattern.matchAll(/(\))?\{(\d{1,4})(?:,(\d{0,4}))?\}/g)) {
    const count = Math.max(1, Number(max || min));
    if (repeatsGroup) copies = Math.min(copies * count, MAX_RE2_COPIES);
    else length += count;
  }
  return length * copies;
}

function matching(right: string): Test | string {
  if (right.length > MAX_PATTERN_LENGTH) return TOO_LONG;
  if (expandedLength(right) > MAX_EXPANDED_REGEXP_LENGTH) return "repeats too much";
  try {
    const pattern = RE2JS.compile(right);
    return (left) => pattern.test(left);
  } catch (error) {
    return `is not a regular expression: ${(error as Error).message}`;
  }
}

function withinRange(right: string, dialect: VersionDialect): Test | string {
  if (right.length > MAX_PATTERN_LENGTH) return TOO_LONG;
  return compileVersionRange(right, dialect) ?? `is not a ${dialect} constraint, such as ">= 1.2.0, < 2.0.0"`;
}

function containing(right: string, quantifier: "every" | "some"): Test {
  const wanted = members(right);
  return (left) => {
    const held = new Set(members(left));
    return wanted[quantifier]((member) => held.has(member));
  };
}

function members(list: string): string[] {
  return list.split(",").map((member) => member.trim());
}
