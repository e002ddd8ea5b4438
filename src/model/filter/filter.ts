import { RE2JS } from "re2js";
import * as z from "zod";
import { isMap } from "../job/blocks/fields.ts";
import { MAX_PATTERN_LENGTH } from "../job/limits.ts";
import { Refusal } from "../refusal.ts";
import { type Expression, FilterError, parseFilter, type Quantified, type Selector, type Test } from "./parse.ts";

const MAX_FILTER_LENGTH = 4096;

type Predicate = (value: unknown) => boolean;
/** The names that the enclosing `any` and `all` have given. */
type Bindings = ReadonlyMap<string, unknown>;
type Reader = (item: unknown, bound: Bindings) => unknown;
type Condition = (item: unknown, bound: Bindings) => boolean;

export interface Filter {
  /** Every field that it looks at. */
  readonly selectors: readonly Selector[];
  /** What it joins with `and`, or else all of it. Each holds of every item that it accepts. */
  readonly required: readonly Expression[];
  readonly accepts: Predicate;
}

export const filterParameter = z
  .string()
  .max(MAX_FILTER_LENGTH, `must be at most ${MAX_FILTER_LENGTH} characters`)
  .transform((source, context): Filter => {
    try {
      return compileFilter(source);
    } catch (error) {
      if (!(error instanceof FilterError)) throw error;
      context.addIssue({ code: "custom", message: error.message });
      return z.NEVER;
    }
  });

export function compileFilter(source: string): Filter {
  const selectors: Selector[] = [];
  const reader = (selector: Selector, enclosing: readonly Quantified[]): Reader => {
    const [name = "", ...rest] = selector;
    if (enclosing.some(({ names }) => names.includes(name))) return (_item, bound) => descend(bound.get(name), rest);
    selectors.push(selector);
    return (item) => select(item, selector);
  };
  const compile = (expression: Expression, enclosing: readonly Quantified[]): Condition => {
    switch (expression.kind) {
      case "and":
      case "or": {
        const operands = expression.operands.map((operand) => compile(operand, enclosing));
        const quantifier = expression.kind === "and" ? "every" : "some";
        return (item, bound) => operands[quantifier]((operand) => operand(item, bound));
      }
      case "not": {
        const operand = compile(expression.operand, enclosing);
        return (item, bound) => !operand(item, bound);
      }
      case "any":
      case "all": {
        checkNesting(expression, enclosing.at(-1));
        const read = reader(expression.selector, enclosing);
        const operand = compile(expression.operand, [...enclosing, expression]);
        const quantifier = expression.kind === "all" ? "every" : "some";
        return (item, bound) =>
          bindingsOf(read(item, bound), expression.names)[quantifier]((inner) =>
            operand(item, new Map([...bound, ...inner])),
          );
      }
      case "test": {
        const read = reader(expression.selector, enclosing);
        const passes = TESTS[expression.test](expression.value);
        return (item, bound) => passes(read(item, bound));
      }
    }
  };
  const whole = parseFilter(source);
  const condition = compile(whole, []);
  return { accepts: (item) => condition(item, new Map()), selectors, required: requiredBy(whole) };
}

function requiredBy(expression: Expression): Expression[] {
  return expression.kind === "and" ? expression.operands.flatMap(requiredBy) : [expression];
}

/** Loops that only go deeper visit each value once. Any others would multiply. */
function checkNesting(inner: Quantified, outer: Quantified | undefined): void {
  const element = outer?.names.at(-1);
  if (element === undefined || inner.selector[0] === element) return;
  throw new FilterError(`an "${inner.kind}" inside another must go through a field of ${JSON.stringify(element)}`);
}

function bindingsOf(collection: unknown, [first = "", second]: readonly string[]): Bindings[] {
  if (typeof collection !== "object" || collection === null) return [];
  return Object.entries(collection).map(([key, value]) => {
    if (second !== undefined) return new Map<string, unknown>().set(first, key).set(second, value);
    return new Map().set(first, Array.isArray(collection) ? value : key);
  });
}

/** A misspelt field is refused. Below the top level a missing key is just absent, as maps differ from item to item. */
function select(item: unknown, selector: Selector): unknown {
  const [field = ""] = selector;
  if (!isMap(item) || !Object.hasOwn(item, field)) {
    throw new Refusal(400, `invalid query: filter: the items of this list have no field ${JSON.stringify(field)}`);
  }
  return descend(item, selector);
}

function descend(start: unknown, keys: Selector): unknown {
  let value = start;
  for (const key of keys) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = Reflect.get(value, key);
  }
  return value;
}

const TESTS: Record<Test, (operand: string) => Predicate> = {
  equals: (operand) => (value) => equals(value, operand),
  contains: (operand) => (value) => {
    if (typeof value === "string") return value.includes(operand);
    if (Array.isArray(value)) return value.some((item) => equals(item, operand));
    return isMap(value) && Object.hasOwn(value, operand);
  },
  matches: (operand) => {
    const pattern = compilePattern(operand);
    return (value) => typeof value === "string" && pattern.matcher(value).find();
  },
  empty: () => (value) =>
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0),
  nil: () => (value) => value === undefined || value === null,
};

/** The operand is read as whatever type the field has. */
function equals(value: unknown, operand: string): boolean {
  if (typeof value === "number") return operand !== "" && value === Number(operand);
  if (typeof value === "boolean") return String(value) === operand.toLowerCase();
  return value === operand;
}

function compilePattern(source: string): RE2JS {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new FilterError(`a regular expression must be at most ${MAX_PATTERN_LENGTH} characters`);
  }
  try {
    return RE2JS.compile(source);
  } catch (error) {
    throw new FilterError((error as Error).message);
  }
}
