import { type Matcher, RE2JS } from "re2js";
import { checkTextLength } from "../language/limits.ts";
import { type FunctionTable, fixed } from "../language/signature.ts";

const MAX_PATTERN_LENGTH = 4096;
/** Matching takes time in proportion to the compiled pattern's size times the text's, and cannot be interrupted. */
const MAX_MATCH_COST = 200_000_000;

function matcherOf(pattern: string, text: string): Matcher {
  if (pattern.length > MAX_PATTERN_LENGTH) throw new Error(`a pattern is limited to ${MAX_PATTERN_LENGTH} characters`);
  const compiled = RE2JS.compile(pattern);
  if (compiled.programSize() * text.length > MAX_MATCH_COST) throw new Error("the text is too long for this pattern");
  return compiled.matcher(text);
}

export function isMatch(pattern: string, text: string): boolean {
  return matcherOf(pattern, text).find();
}

/** As in Go, an empty match right after another match does not count. A negative limit is none. */
function* matchesOf(pattern: string, text: string, limit = -1): Generator<Matcher> {
  const matcher = matcherOf(pattern, text);
  for (let count = 0, previousEnd = -1; count !== limit && matcher.find(); previousEnd = matcher.end()) {
    if (matcher.end() === previousEnd) continue;
    count++;
    yield matcher;
  }
}

/** Fills in `$1`, `${name}` and `$$`. A group that does not exist is empty. */
function expand(replacement: string, match: Matcher): string {
  return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    if (/^\d+$/.test(name)) return Number(name) <= match.groupCount() ? (match.group(Number(name)) ?? "") : "";
    return Object.hasOwn(match.namedGroups, name) ? (match.group(name) ?? "") : "";
  });
}

function replace(pattern: string, text: string, replacementOf: (match: Matcher) => string): string {
  let [result, position] = ["", 0];
  for (const match of matchesOf(pattern, text)) {
    result += text.slice(position, match.start()) + replacementOf(match);
    position = match.end();
    checkTextLength(result.length);
  }
  return result + text.slice(position);
}

function findAll(pattern: string, text: string, limit: number): string[] {
  return Array.from(matchesOf(pattern, text, limit), (match) => match.group() ?? "");
}

function splitAround(pattern: string, text: string, limit: number): string[] {
  if (limit === 0) return [];
  const parts: string[] = [];
  let position = 0;
  for (const match of matchesOf(pattern, text)) {
    if (parts.length === limit - 1 || match.start() === text.length) break;
    if (match.end() > 0) parts.push(text.slice(position, match.start()));
    position = match.end();
  }
  return [...parts, text.slice(position)];
}

const regexMatch = fixed(["string", "string"], isMatch);

export const REGEX_FUNCTIONS: FunctionTable = {
  regexMatch,
  regexReplaceAll: fixed(["string", "string", "string"], (pattern, replacement, text) =>
    replace(pattern, text, (match) => expand(replacement, match)),
  ),
};

export const SPRIG_REGEX_FUNCTIONS: FunctionTable = {
  regexMatch,
  regexFind: fixed(["string", "string"], (pattern, text) => findAll(pattern, text, 1)[0] ?? ""),
  regexFindAll: fixed(["string", "string", "int"], findAll),
  regexSplit: fixed(["string", "string", "int"], splitAround),
  regexReplaceAll: fixed(["string", "string", "string"], (pattern, text, replacement) =>
    replace(pattern, text, (match) => expand(replacement, match)),
  ),
  regexReplaceAllLiteral: fixed(["string", "string", "string"], (pattern, text, replacement) =>
    replace(pattern, text, () => replacement),
  ),
  regexQuoteMeta: fixed(["string"], RE2JS.quote),
};
