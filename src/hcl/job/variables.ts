import { HclError, locate, quote } from "../error.ts";
import { dataScope } from "../evaluation/compute.ts";
import { evaluate, evaluateAs } from "../evaluation/evaluate.ts";
import type { Namespace, Scope } from "../evaluation/scope.ts";
import { evaluateType } from "../evaluation/type-expression.ts";
import { readAttributes } from "../parse-document.ts";
import { lineOf, type Position, SourceFile } from "../source-file.ts";
import { didYouMean } from "../suggestion.ts";
import { parseLoneExpression } from "../syntax/body-parser.ts";
import { checkShape } from "../syntax/shape.ts";
import { type Block, type Expression, findArgument } from "../syntax/tree.ts";
import { convert, type Type } from "../values/type.ts";
import { asBool, asString, isNumber, type Value } from "../values/value.ts";

/** Values for a job file's variables. `vars` wins over `varFiles`, a later file over an earlier, and all over `envVars`. */
export interface VariableInputs {
  vars?: Record<string, string>;
  /** Without the `NOMAD_VAR_` prefix. Those that the file does not declare are ignored. */
  envVars?: Record<string, string>;
  varFiles?: { filename: string; source: string }[];
}

interface Variable {
  at: Position;
  name: string;
  type: Type;
  /** Whether text from a flag or the environment is an expression, rather than the value itself. */
  takesExpression: boolean;
  value: Value | undefined;
  validations: Block[];
}

/** Declares the variables in `variable` and `variables` blocks, gives them their values, and validates those. */
export function resolveVariables(blocks: Block[], inputs: VariableInputs, scope: Scope): Namespace {
  const variables = new Map<string, Variable>();
  for (const variable of blocks.flatMap((block) => declare(block, scope))) {
    const earlier = variables.get(variable.name);
    if (earlier) {
      throw new HclError(
        variable.at,
        `The variable ${quote(variable.name)} is already declared on line ${lineOf(earlier.at)}.`,
      );
    }
    variables.set(variable.name, variable);
  }
  applyInputs(variables, inputs, scope);

  const members = new Map<string, () => Value>();
  for (const { at, name, value } of variables.values()) {
    if (value === undefined) {
      const ways = `--var ${name}=VALUE, a --var-file or NOMAD_VAR_${name}`;
      throw new HclError(at, `The variable ${quote(name)} has no value. Give it a default, or set it with ${ways}.`);
    }
    members.set(name, () => value);
  }
  const namespace = { noun: "variable", members };
  const validationScope = { ...scope, namespaces: new Map([["var", namespace]]) };
  for (const variable of variables.values()) validate(variable, validationScope);
  return namespace;
}

function declare(block: Block, scope: Scope): Variable[] {
  if (block.type === "variables") {
    checkShape(block, undefined, []);
    return block.body.attributes.map(({ at, name, expression }) => inferred(at, name, evaluate(expression, scope)));
  }
  const [name, extra] = block.labels;
  if (name === undefined || extra !== undefined) {
    throw new HclError(block.at, 'A "variable" block takes one label, as in variable "name".');
  }
  checkShape({ ...block, labels: [] }, ["type", "default", "description"], ["validation"]);
  const [typeExpression, fallback] = [findArgument(block, "type"), findArgument(block, "default")];
  const validations = block.body.blocks;
  if (!typeExpression) return [{ ...inferred(block.at, name, fallback && evaluate(fallback, scope)), validations }];

  const type = evaluateType(typeExpression, scope);
  const takesExpression = !["string", "number", "bool", "any"].includes(type.kind);
  const variable: Variable = { at: block.at, name, type, takesExpression, value: undefined, validations };
  if (fallback) assign(variable, fallback, scope);
  return [variable];
}

/** A variable with no type takes that of its default. */
function inferred(at: Position, name: string, value: Value | undefined): Variable {
  const variable: Variable = { at, name, value, type: { kind: "any" }, takesExpression: false, validations: [] };
  if (value === undefined || value === null) return variable;
  if (typeof value === "string") return { ...variable, type: { kind: "string" } };
  if (typeof value === "boolean") return { ...variable, type: { kind: "bool" } };
  return isNumber(value) ? { ...variable, type: { kind: "number" } } : { ...variable, takesExpression: true };
}

function applyInputs(variables: Map<string, Variable>, inputs: VariableInputs, scope: Scope): void {
  const undeclared = (name: string): string =>
    `The job file declares no variable ${quote(name)}.${didYouMean(name, variables.keys())}`;
  const plainScope = dataScope(scope.budget);

  for (const [name, text] of Object.entries(inputs.envVars ?? {})) {
    const variable = variables.get(name);
    if (variable) assignText(variable, new SourceFile(`NOMAD_VAR_${name}`, text), text, plainScope);
  }
  for (const { filename, source } of inputs.varFiles ?? []) {
    for (const { at, name, expression } of readAttributes(new SourceFile(filename, source))) {
      const variable = variables.get(name);
      if (!variable) throw new HclError(at, undeclared(name));
      assign(variable, expression, plainScope);
    }
  }
  for (const [name, text] of Object.entries(inputs.vars ?? {})) {
    const file = new SourceFile(`--var ${name}`, text);
    const variable = variables.get(name);
    if (!variable) throw new HclError({ file, offset: 0 }, undeclared(name));
    assignText(variable, file, text, plainScope);
  }
}

function assignText(variable: Variable, file: SourceFile, text: string, scope: Scope): void {
  const literal: Expression = { kind: "literal", at: { file, offset: 0 }, value: text.normalize("NFC") };
  assign(variable, variable.takesExpression ? parseLoneExpression(file) : literal, scope);
}

function assign(variable: Variable, expression: Expression, scope: Scope): void {
  const given = evaluate(expression, scope);
  const conform = (): Value => {
    const value = convert(given, variable.type);
    scope.budget.spendOn(value);
    return value;
  };
  variable.value = locate(expression.at, conform, `Wrong type for the variable ${quote(variable.name)}. `);
}

function validate({ name, validations }: Variable, scope: Scope): void {
  for (const validation of validations) {
    checkShape(validation, ["condition", "error_message"], []);
    const [condition, message] = [findArgument(validation, "condition"), findArgument(validation, "error_message")];
    if (!condition || !message) {
      throw new HclError(validation.at, 'A "validation" block needs "condition" and "error_message".');
    }
    if (!evaluateAs(condition, scope, asBool)) {
      throw new HclError(
        condition.at,
        `Invalid value for the variable ${quote(name)}: ${evaluateAs(message, scope, asString)}`,
      );
    }
  }
}
