// From the claims of someone who has logged in to what their token may do.
import { compileFilter } from "../filter/filter.ts";
import { type Expression, FilterError, parseFilter, type Selector, type Test } from "../filter/parse.ts";
import { Refusal } from "../refusal.ts";
import type { AuthMethod, AuthMethodConfig, BindingRule } from "./auth-method.ts";

const MAX_LABEL_LENGTH = 256;
const PLACEHOLDER = /\$\{\s*([^{}]*?)\s*\}/g;
const OF_METHOD = ["auth_method_type", "auth_method_name"];

export const DEFAULT_TOKEN_NAME_FORMAT = OF_METHOD.map((name) => `\${${name}}`).join("-");

export type Claims = Readonly<Record<string, unknown>>;
type Mappings = Pick<AuthMethodConfig, "ClaimMappings" | "ListClaimMappings">;
type Rule = Pick<BindingRule, "selector" | "bindType" | "bindName">;

/** What selectors and placeholders see. A claim that is absent is empty. */
export interface MappedClaims {
  readonly value: Readonly<Record<string, string>>;
  readonly list: Readonly<Record<string, readonly string[]>>;
}

/** By name. Whether such roles and policies exist is the region's to say. */
export interface Bindings {
  readonly isManagement: boolean;
  readonly roles: readonly string[];
  readonly policies: readonly string[];
}

function claimAt(claims: Claims, key: string): unknown {
  const unescaped = (part: string): string => part.replaceAll("~1", "/").replaceAll("~0", "~");
  let found: unknown = claims;
  for (const part of key.startsWith("/") ? key.slice(1).split("/").map(unescaped) : [key]) {
    if (typeof found !== "object" || found === null || !Object.hasOwn(found, part)) return undefined;
    found = Reflect.get(found, part);
  }
  return found ?? undefined;
}

function asText(claim: unknown, key: string): string {
  if (["string", "number", "boolean"].includes(typeof claim)) return String(claim);
  throw new Refusal(
    400,
    `the auth method maps the claim ${JSON.stringify(key)}, which holds a list or an object where it expects text`,
  );
}

function mapped<Value>(
  claims: Claims,
  mappings: Readonly<Record<string, string>>,
  convert: (claim: unknown, key: string) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(mappings).map(([key, name]) => [name, convert(claimAt(claims, key), key)]));
}

export function mapClaims(claims: Claims, { ClaimMappings, ListClaimMappings }: Mappings): MappedClaims {
  return {
    value: mapped(claims, ClaimMappings, (claim, key) => asText(claim ?? "", key)),
    list: mapped(claims, ListClaimMappings, (claim, key) => [claim ?? []].flat().map((item) => asText(item, key))),
  };
}

function placeholdersOf(template: string): string[] {
  return Array.from(template.matchAll(PLACEHOLDER), ([, name = ""]) => name);
}

function valuesOf({ value }: MappedClaims): Map<string, string> {
  return new Map(Object.entries(value).map(([name, text]) => [`value.${name}`, text]));
}

function filled(template: string, values: ReadonlyMap<string, string>): string {
  return template.replace(PLACEHOLDER, (_, name: string) => values.get(name) ?? "");
}

function mappedFields({ ClaimMappings, ListClaimMappings }: Mappings): string[] {
  return [
    ...Object.values(ClaimMappings).map((name) => `value.${name}`),
    ...Object.values(ListClaimMappings).map((name) => `list.${name}`),
  ];
}

/** The fields that a rule names and its auth method does not map. */
export function unmappedFields({ selector, bindName }: Omit<Rule, "bindType">, mappings: Mappings): string[] {
  const selected = selector === "" ? [] : compileFilter(selector).selectors.map((path) => path.join("."));
  const known = mappedFields(mappings);
  return [...selected, ...placeholdersOf(bindName)].filter((field) => !known.includes(field));
}

type Shape = keyof MappedClaims;

/** Any other never holds, and so its negation, such as `list.groups != guests`, would match everyone. */
const FITTING: Record<Shape, { readonly uses: readonly (Test | "loop")[]; readonly advice: string }> = {
  value: { uses: ["equals", "contains", "matches", "empty"], advice: 'is text; use ==, !=, in, matches or "is empty"' },
  list: { uses: ["contains", "empty", "loop"], advice: 'is a list; use in, "not in", any, all or "is empty"' },
};

/** `named` are the names that the enclosing loops have given, each of which stands for text. */
function misuses(selector: Selector, use: Test | "loop", named: readonly string[]): string[] {
  const [root = ""] = selector;
  const field = JSON.stringify(selector.join("."));
  const isNamed = named.includes(root);
  const isKnown = isNamed ? selector.length === 1 : selector.length === 2 && Object.hasOwn(FITTING, root);
  if (!isKnown) return [`${field} is neither value.NAME nor list.NAME`];
  const { uses, advice } = FITTING[isNamed ? "value" : (root as Shape)];
  return uses.includes(use) ? [] : [`${field} ${advice}`];
}

function faultsOf(expression: Expression, named: readonly string[]): string[] {
  switch (expression.kind) {
    case "and":
    case "or":
      return expression.operands.flatMap((operand) => faultsOf(operand, named));
    case "not":
      return faultsOf(expression.operand, named);
    case "any":
    case "all":
      return [
        ...misuses(expression.selector, "loop", named),
        ...faultsOf(expression.operand, [...named, ...expression.names]),
      ];
    case "test":
      return misuses(expression.selector, expression.test, named);
  }
}

export function selectorFault(selector: string): string | null {
  try {
    compileFilter(selector);
    return faultsOf(parseFilter(selector), [])[0] ?? null;
  } catch (error) {
    if (error instanceof FilterError) return error.message;
    throw error;
  }
}

export function bindNameFault(bindName: string): string | null {
  const stray = placeholdersOf(bindName).find((name) => !name.startsWith("value."));
  if (stray !== undefined) return `\${${stray}} is not \${value.NAME}`;
  const isName = /^[a-zA-Z0-9-]{1,128}$/.test(bindName.replace(PLACEHOLDER, "x"));
  return isName ? null : "must come to 1 to 128 letters, digits or -";
}

export function tokenNameFormatFault(format: string, mappings: Mappings): string | null {
  const known = [...OF_METHOD, ...mappedFields({ ...mappings, ListClaimMappings: {} })];
  const stray = placeholdersOf(format).find((name) => !known.includes(name));
  return stray === undefined ? null : `\${${stray}} is not one of ${known.join(", ")}`;
}

/** A rule that names a field which is not mapped matches nobody, or a misspelt `not in` would match everyone. */
function matches(rule: Rule, claims: MappedClaims, mappings: Mappings): boolean {
  if (unmappedFields(rule, mappings).length > 0) return false;
  const values = valuesOf(claims);
  if (placeholdersOf(rule.bindName).some((name) => !values.get(name))) return false;
  return rule.selector === "" || compileFilter(rule.selector).accepts(claims);
}

export function bind(rules: readonly Rule[], claims: MappedClaims, mappings: Mappings): Bindings {
  const matching = rules.filter((rule) => matches(rule, claims, mappings));
  // Only A to Z, as the lower case of some other letters is among a to z.
  const lower = (text: string): string => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const values = new Map(Array.from(valuesOf(claims), ([name, text]) => [name, lower(text)]));
  const namesOf = (type: Rule["bindType"]): string[] => {
    const ofType = matching.filter(({ bindType }) => bindType === type);
    return [...new Set(ofType.map(({ bindName }) => filled(bindName, values)))];
  };
  return { isManagement: namesOf("management").length > 0, roles: namesOf("role"), policies: namesOf("policy") };
}

function asLabel(text: string): string {
  return text.slice(0, MAX_LABEL_LENGTH).replace(/[\p{Cc}\p{Cs}]/gu, " ");
}

export function tokenNameOf({ tokenNameFormat, type, name }: AuthMethod, claims: MappedClaims): string {
  return asLabel(filled(tokenNameFormat, valuesOf(claims).set("auth_method_type", type).set("auth_method_name", name)));
}

/** Who has logged in. People can often choose their own `email`, so it counts only if the provider has checked it. */
export function subjectOf({ sub, email, email_verified: isVerified }: Claims): string {
  const subject = isVerified === true && typeof email === "string" ? email : sub;
  return typeof subject === "string" ? asLabel(subject) : "";
}
