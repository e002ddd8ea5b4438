import { boolYaml11Tag, CORE_SCHEMA, loadAll, mergeTag, realMapTag, timestampTag, YAMLException } from "js-yaml";
import { quote, ValueError } from "../error.ts";
import type { Budget } from "../evaluation/budget.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { finite } from "../values/number.ts";
import { checkDepth } from "../values/size.ts";
import { asString, type Value } from "../values/value.ts";
import { asIs, type FunctionTable, fixed } from "./define.ts";
import { PARSED_CHARACTERS_PER_STEP } from "./encodings.ts";
import { encodeYaml } from "./yaml-encoder.ts";

export const YAML_FUNCTIONS: FunctionTable = {
  yamldecode: fixed([asString], decodeYaml),
  yamlencode: fixed([asIs], encodeYaml),
};

function decodeYaml(text: string, { budget }: CallContext): Value {
  budget.spend(text.length / PARSED_CHARACTERS_PER_STEP);
  try {
    const schema = CORE_SCHEMA.withTags(boolYaml11Tag, mergeTag, realMapTag, timestampTag);
    const [document = null, ...others] = loadAll(text, { schema });
    if (others.length > 0) throw new ValueError("The text holds more than one YAML document.");
    return fromYaml(document, 0, budget);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new ValueError(`Invalid YAML at line ${(error.mark?.line ?? 0) + 1}: ${quote(error.reason)}.`);
  }
}

/** Aliases can repeat a node without end, so each visit is paid for. */
function fromYaml(node: unknown, depth: number, budget: Budget): Value {
  checkDepth(depth);
  budget.spend(1);
  const inner = (child: unknown): Value => fromYaml(child, depth + 1, budget);
  if (Array.isArray(node)) return node.map(inner);
  if (node instanceof Map) return new Map([...node].map(([key, child]) => [asString(inner(key)), inner(child)]));
  if (node instanceof Date) return `${node.toISOString().slice(0, 19)}Z`;
  if (typeof node === "number") return finite(node);
  return typeof node === "string" || typeof node === "boolean" ? node : null;
}
