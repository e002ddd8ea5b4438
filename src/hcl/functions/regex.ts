import { type Matcher, RE2JS, RE2JSException } from "re2js";
import { quote, ValueError, ValueLimitError } from "../error.ts";
import type { Budget } from "../evaluation/budget.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { MAX_PATTERN_LENGTH, SIZE_PER_STEP } from "../limits.ts";
import { checkSize } from "../values/size.ts";
import { asString, type Value } from "../values/value.ts";
import { type FunctionTable, fixed } from "./define.ts";

const STEPS_PER_COMPILE = 20;

export const REGEX_FUNCTIONS: FunctionTable = {
  regex: fixed([asString, asString], firstMatch),
  regexall: fixed([asString, asString], allMatches),
  regex_replace: fixed([asString, asString, asString], replaceMatches),
};

export function compilePattern(pattern: string, budget: Budget): RE2JS {
  if (pattern.length > MAX_PATTERN_LENGTH) {
    throw new ValueLimitError(`The pattern is longer than the limit of ${MAX_PATTERN_LENGTH} characters.`);
  }
  try {
    const compiled = RE2JS.compile(pattern);
    budget.spend(STEPS_PER_COMPILE + pattern.length + compiled.programSize() * 4);
    return compiled;
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    throw new ValueError(`${quote(pattern)} is not a valid pattern: ${quote(error.message)}.`);
  }
}

/** Yields the matcher at each match. Each search is paid for beforehand, at its worst-case cost. */
export function* findMatches(pattern: RE2JS, text: string, budget: Budget): Generator<Matcher> {
  const matcher = pattern.matcher(text);
  let previousEnd = -1;
  for (;;) {
    budget.spend(1 + ((text.length - previousEnd) * pattern.programSize()) / SIZE_PER_STEP);
    if (!matcher.find()) return;
    // Go skips an empty match that touches the one before it.
    if (matcher.end() !== previousEnd) yield matcher;
    previousEnd = matcher.end();
  }
}

function firstMatch(source: string, text: string, { budget }: CallContext): Value {
  const pattern = compilePattern(source, budget);
  for (const match of findMatches(pattern, text, budget)) return captures(pattern, match);
  throw new ValueError(`${quote(source)} matches no part of ${quote(text)}.`);
}

function allMatches(source: string, text: string, { budget }: CallContext): Value {
  const pattern = compilePattern(source, budget);
  return Array.from(findMatches(pattern, text, budget), (match) => captures(pattern, match));
}

function captures(pattern: RE2JS, match: Matcher): Value {
  const named = Object.entries(pattern.namedGroups());
  if (named.length > 0) return new Map(named.map(([name, index]) => [name, match.group(index)]));
  if (pattern.groupCount() === 0) return match.group();
  return Array.from({ length: pattern.groupCount() }, (_, index) => match.group(index + 1));
}

function replaceMatches(text: string, source: string, replacement: string, { budget }: CallContext): string {
  const pattern = compilePattern(source, budget);
  const groups = new Map(Object.entries(pattern.namedGroups()));
  for (let index = 0; index <= pattern.groupCount(); index++) groups.set(String(index), index);

  let result = "";
  let copied = 0;
  for (const match of findMatches(pattern, text, budget)) {
    budget.spend(replacement.length);
    result += text.slice(copied, match.start());
    let size = result.length;
    result += replacement.replace(/\$(?:\$|\{(\w+)\}|(\w+))/g, (written, braced?: string, bare?: string) => {
      const index = groups.get(braced ?? bare ?? "");
      const captured = index === undefined ? "" : (match.group(index) ?? "");
      size += captured.length;
      checkSize(size);
      return written === "$$" ? "$" : captured;
    });
    copied = match.end();
  }
  return result + text.slice(copied);
}
