import {
  HOST_VOLUME_CAPABILITIES,
  NAMESPACE_CAPABILITIES,
  NAMESPACE_LEVELS,
  type NamedRule,
  type NamespaceRule,
  NODE_POOL_CAPABILITIES,
  OPERATOR_CAPABILITIES,
  PLUGIN_LEVELS,
  POLICY_LEVELS,
  type PolicyRules,
  VARIABLE_CAPABILITIES,
  type VariableRule,
} from "../../model/acl/policy-rules.ts";
import { HclError, quote } from "../error.ts";
import { readBody } from "../parse-document.ts";
import { SourceFile } from "../source-file.ts";
import { didYouMean } from "../suggestion.ts";
import { checkShape } from "../syntax/shape.ts";
import { type Block, type Expression, findArgument } from "../syntax/tree.ts";
import { asBlocks } from "./rule-blocks.ts";

const NAMED_RULES = ["namespace", "node_pool", "host_volume"];
const GLOBAL_RULES = ["node", "agent", "quota"] as const;
const RULE_TYPES = [...NAMED_RULES, ...GLOBAL_RULES, "operator", "plugin"];
const NAME_PATTERN = /^[\w*-]{1,128}$/;

/** Reads an ACL policy, in HCL or JSON. Anything it does not know is refused, since a skipped rule may be a "deny". */
export function parsePolicy(source: string, filename = "policy"): PolicyRules {
  const file = new SourceFile(filename, source);
  const at = { file, offset: 0 };
  const body = asBlocks(readBody(file, "hcl1"), NAMED_RULES);
  checkShape({ at, type: "policy", labels: [], body }, [], RULE_TYPES);
  if (body.blocks.length === 0) throw new HclError(at, "The policy has no rules.");

  const blocksOf = (wanted: string): Block[] => body.blocks.filter(({ type }) => type === wanted);
  const rules: PolicyRules = {
    namespaces: blocksOf("namespace").map(readNamespace),
    nodePools: blocksOf("node_pool").map((block) => readNamed(block, POLICY_LEVELS, NODE_POOL_CAPABILITIES)),
    hostVolumes: blocksOf("host_volume").map((block) => readNamed(block, POLICY_LEVELS, HOST_VOLUME_CAPABILITIES)),
  };
  for (const type of GLOBAL_RULES) {
    const level = readGlobal(blocksOf(type), POLICY_LEVELS);
    if (level) rules[type] = level;
  }
  const plugin = readGlobal(blocksOf("plugin"), PLUGIN_LEVELS);
  if (plugin) rules.plugin = plugin;
  return { ...rules, ...readOperator(blocksOf("operator")) };
}

function atMostOne([block, second]: Block[]): Block | undefined {
  if (second) throw new HclError(second.at, `A policy holds only one ${quote(second.type)} block.`);
  return block;
}

function readOperator(blocks: Block[]): Pick<PolicyRules, "operator" | "operatorCapabilities"> {
  const block = atMostOne(blocks);
  if (!block) return {};
  checkShape(block, ["policy", "capabilities"], []);
  const policy = findArgument(block, "policy");
  const operatorCapabilities = readCapabilities(block, OPERATOR_CAPABILITIES);
  if (!policy) return { operatorCapabilities };
  return { operator: readChoice(policy, POLICY_LEVELS, "policy"), operatorCapabilities };
}

function readGlobal<Level extends string>(blocks: Block[], levels: readonly Level[]): Level | undefined {
  const block = atMostOne(blocks);
  if (!block) return undefined;
  checkShape(block, ["policy"], []);
  const policy = findArgument(block, "policy");
  if (!policy) throw new HclError(block.at, `A ${quote(block.type)} block needs a "policy".`);
  return readChoice(policy, levels, "policy");
}

function readNamed<Level extends string, Capability extends string>(
  block: Block,
  levels: readonly Level[],
  capabilities: readonly Capability[],
  blockTypes: string[] = [],
): NamedRule<Level, Capability> {
  const name = readLabel(block);
  if (!NAME_PATTERN.test(name)) {
    throw new HclError(block.at, `${quote(name)} is not a valid name. Use letters, digits, "-", "_" and "*".`);
  }
  checkShape({ ...block, labels: [] }, ["policy", "capabilities"], blockTypes);
  const policy = findArgument(block, "policy");
  const rule = { name, capabilities: readCapabilities(block, capabilities) };
  return policy ? { ...rule, policy: readChoice(policy, levels, "policy") } : rule;
}

function readNamespace(written: Block): NamespaceRule {
  const labels = written.labels.length === 0 ? ["default"] : written.labels;
  const block = { ...written, labels, body: asBlocks(written.body, []) };
  const rule = readNamed(block, NAMESPACE_LEVELS, NAMESPACE_CAPABILITIES, ["variables"]);
  return { ...rule, variables: block.body.blocks.flatMap(readVariables) };
}

function readVariables(written: Block): VariableRule[] {
  const body = asBlocks(written.body, ["path"]);
  checkShape({ ...written, body }, [], ["path"]);
  if (body.blocks.length === 0) throw new HclError(written.at, 'A "variables" block needs a "path" block.');
  return body.blocks.map((block) => {
    const path = readLabel(block);
    if (path === "" || path.startsWith("/"))
      throw new HclError(block.at, 'A path is not empty, and has no leading "/".');
    checkShape({ ...block, labels: [] }, ["capabilities"], []);
    return { path, capabilities: readCapabilities(block, VARIABLE_CAPABILITIES) };
  });
}

function readLabel({ at, type, labels: [label, extra] }: Block): string {
  if (label !== undefined && extra === undefined) return label;
  throw new HclError(at, `A ${quote(type)} block takes one label, as in ${type} "name".`);
}

function readCapabilities<Capability extends string>(block: Block, known: readonly Capability[]): Capability[] {
  const list = findArgument(block, "capabilities");
  if (!list) return [];
  if (list.kind !== "tuple") throw new HclError(list.at, 'Expected a list, as in capabilities = ["deny"].');
  return list.items.map((item) => readChoice(item, known, "capability"));
}

function readChoice<Choice extends string>(expression: Expression, choices: readonly Choice[], noun: string): Choice {
  if (expression.kind !== "literal") throw new HclError(expression.at, `Expected a ${noun} in double quotes.`);
  const text = String(expression.value);
  const choice = choices.find((candidate) => candidate === text);
  if (choice) return choice;
  const hint = didYouMean(text, choices) || ` Use one of: ${choices.join(", ")}.`;
  throw new HclError(expression.at, `${quote(text)} is not a ${noun} here.${hint}`);
}
