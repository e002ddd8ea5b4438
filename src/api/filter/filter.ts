import { RE2JS } from "re2js";
import { z } from "zod";
import { isMap } from "../../model/job/blocks/fields.ts";
import { MAX_PATTERN_LENGTH } from "../../model/job/limits.ts";
import { Refusal } from "../../model/refusal.ts";
import { MAX_FILTER_LENGTH } from "../limits.ts";
import { type Expression, FilterError, parseFilter, type Selector, type Test } from "./parse.ts";

type Predicate = (value: unknown) => boolean;

export interface Filter {
  /** Every field that it looks at. */
  readonly selectors: readonly Selector[];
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
  const compile = (expression: Expression): Predicate => {
    switch (expression.kind) {
      case "and":
      case "or": {
        const operands = expression.operands.map(compile);
        const quantifier = expression.kind === "and" ? "every" : "some";
        return (item) => operands[quantifier]((operand) => operand(item));
      }
      case "not": {
        const operand = compile(expression.operand);
        return (item) => !operand(item);
      }
      case "test": {
        selectors.push(expression.selector);
        const passes = TESTS[expression.test](expression.value);
        return (item) => passes(select(item, expression.selector));
      }
    }
  };
  return { accepts: compile(parseFilter(source)), selectors };
}

/** A misspelt field is refused. Below the top level a missing key is just absent, as maps differ from item to item. */
function select(item: unknown, selector: Selector): unknown {
  const [field = ""] = selector;
  if (!isMap(item) || !Object.hasOwn(item, field)) {
    throw new Refusal(400, `invalid query: filter: the items of this list have no field ${JSON.stringify(field)}`);
  }
  let value: unknown = item;
  for (const key of selector) {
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
